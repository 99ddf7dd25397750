//! The way in: give an incident its sources, then ask for its report.

mod splice;

use std::{io::Read, sync::Arc};

use splice::Splice;

use crate::{
    cause::{self, Detail, Judgement},
    check,
    facts::Stated,
    input::{self, Block, InputError, Reading},
    launch::Launch,
    observe::{Log, Observations},
    report::Report,
    rules::Catalogue,
    thread,
};

/// Logs and other evidence that together are one failure, such as `job.out`, `job.err` and a
/// pod's description. Memory stays bounded however much is read.
///
/// ```
/// let log = "ValueError: The model's max seq len (4096) is larger than the maximum number of \
///            tokens that can be stored in KV cache (3664).";
/// let mut incident = vdiag::Incident::new(&vdiag::Catalogue::builtin(), "example");
/// incident.read("example", log.as_bytes())?;
/// assert_eq!(incident.report().root().unwrap().kind, "kv-cache");
/// # Ok::<(), vdiag::ReadError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Incident {
    catalogue: Catalogue,
    name: String,
    launch: Option<Arc<Launch>>,
    assumed: Stated,
    observations: Observations,
    splice: Splice,
    notes: Vec<String>,
    has_text: bool,
    pub(crate) detail: Detail,
    /// Nothing else keeps the other cores busy, so a long piece may be read and searched at once.
    pub(crate) may_take_a_thread: bool,
}

/// Why a source could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{name}: {cause}")]
pub struct ReadError {
    name: String,
    pub(crate) cause: InputError,
}

impl Incident {
    /// `name` becomes the report's `source`.
    #[must_use]
    pub fn new(catalogue: &Catalogue, name: &str) -> Self {
        let (catalogue, name) = (catalogue.clone(), name.to_owned());
        Self {
            catalogue,
            name,
            launch: None,
            assumed: Stated::default(),
            observations: Observations::default(),
            splice: Splice::default(),
            notes: Vec::new(),
            has_text: false,
            detail: Detail::Full,
            may_take_a_thread: false,
        }
    }

    /// Says how it was started: a command, a script, a manifest or Python. Nothing is executed.
    pub fn set_launch(&mut self, text: &str) {
        self.launch = Some(Arc::new(Launch::parse(text)));
    }

    /// Reads a source to its end. Sources read under one name are successive pieces of one log.
    ///
    /// # Errors
    /// When reading fails, or the data is not text. What was read until then still counts.
    pub fn read(&mut self, source: &str, reader: impl Read) -> Result<(), ReadError> {
        let reading = input::read(reader, &mut |block| self.feed(source, block));
        let notes = reading.map_err(|cause| ReadError { name: source.to_owned(), cause })?.notes;
        notes.iter().for_each(|note| self.note_on(source, note));
        Ok(())
    }

    /// Reads `file` as the next of the rotated pieces of `log`, and says too whether it held any text.
    pub(crate) fn read_piece(
        &mut self,
        log: &str,
        file: &str,
        reader: impl Read,
    ) -> (Result<Reading, ReadError>, bool) {
        let mut splice = std::mem::take(&mut self.splice);
        let had_text = std::mem::take(&mut self.has_text);
        let reading = if self.may_take_a_thread {
            input::relayed(|sink| splice.read(log, file, reader, sink), &mut |block| self.feed(log, block))
        } else {
            splice.read(log, file, reader, &mut |block| self.feed(log, block))
        };
        let has_text = self.has_text;
        (self.splice, self.has_text) = (splice, had_text || has_text);
        reading.iter().flat_map(|reading| &reading.notes).for_each(|note| self.note_on(file, note));
        (reading.map_err(|cause| ReadError { name: file.to_owned(), cause }), has_text)
    }

    /// Facts that hold wherever the logs do not state them.
    pub(crate) fn assume<'a>(&mut self, facts: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) {
        self.assumed = Stated::of(facts);
    }

    pub(crate) fn feed(&mut self, source: &str, block: Block<'_>) {
        self.has_text = self.has_text || !block.text.trim_ascii_start().is_empty();
        self.observations.observe(&self.catalogue.0, source, block);
    }

    pub(crate) fn note_on(&mut self, source: &str, note: &str) {
        self.notes.push(if source == self.name { note.to_owned() } else { format!("{source}: {note}") });
    }

    /// Nothing but white space has been read.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        !self.has_text
    }

    /// The diagnosis of all that has been read so far.
    #[must_use]
    pub fn report(&self) -> Report {
        self.clone().judge().report
    }

    pub(crate) fn judge(self) -> Judgement {
        let logs = self.observations.finish(&self.catalogue.0);
        let judge = |logs: &[Log], launch, assumed: &Stated| {
            cause::judge(&self.catalogue, &self.name, logs, launch, assumed, self.detail)
        };
        let mut judgement = judge(&logs, self.launch.clone(), &self.assumed);
        let threads = thread::Reader {
            catalogue: &self.catalogue,
            given: self.launch.clone(),
            assumed: &self.assumed,
            judge: &judge,
        };
        let is_thread = threads.revise(&logs, &mut judgement);
        if let ([log], false) = (logs.as_slice(), judgement.holds_log || is_thread)
            && let [(_, whole_text)] = log.ends.as_slice()
        {
            judgement.report =
                check::piped(&self.catalogue, &self.name, &input::to_text(whole_text)).unwrap_or(judgement.report);
        }
        self.splice.locate(&mut judgement.report);
        judgement.report.notes.extend(self.notes);
        let first_fix = judgement.report.root().and_then(|root| root.fixes.first());
        judgement.report.notes.extend(first_fix.and_then(|fix| fix.not_applied.clone()));
        let launch = self.launch.or_else(|| judgement.context.as_ref()?.deployment.launch.clone());
        judgement.report.sanitize_with(launch.map(|launch| launch.secrets()).unwrap_or_default());
        judgement
    }

    /// Turns off the skipping of routine lines: slower, and the reference for tests of it.
    #[doc(hidden)]
    pub fn parse_every_line(&mut self) {
        self.observations.parse_every_line = true;
    }
}
