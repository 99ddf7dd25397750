//! Writes the library's warnings, and with `--debug` its reasons, to standard error.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use log::{Level, LevelFilter, Log, Metadata, Record};

const MOST_REMEMBERED: usize = 10_000;

/// Holds the lines written so far, since a rule may be loaded twice, or tried on one line several times.
struct Logger(Mutex<BTreeSet<String>>);

pub fn install(debug: bool) {
    static LOGGER: Logger = Logger(Mutex::new(BTreeSet::new()));
    // This fails only if there is a logger already.
    _ = log::set_logger(&LOGGER);
    log::set_max_level(if debug { LevelFilter::Debug } else { LevelFilter::Warn });
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let label = if record.level() > Level::Warn { "debug" } else { "warning" };
        let line = format!("{label}: {}", record.args()).replace('\n', " ");
        let mut written = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if written.len() == MOST_REMEMBERED {
            written.clear();
        }
        if written.insert(line.clone()) {
            super::print_message(&line);
        }
    }

    fn flush(&self) {}
}
