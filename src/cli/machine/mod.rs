//! Reads the machine's facts. Nothing is written, and nothing waits past a time limit: a driver or a network file
//! system may hang, so each reading has a thread of its own.

mod cgroup;
mod disks;
mod gpus;
mod network;
mod packages;

use std::{
    io::{self, Read},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

pub use cgroup::oom_kills;

use super::{invocation::Invocation, model_files::ModelFiles};
use crate::{
    deploy::{LocalModel, MachineFacts},
    launch::Launch,
    logs::input::{Feed, to_text},
    report::clean,
};

const TIME_LIMIT: Duration = Duration::from_secs(6);
/// A program is killed just before vdiag stops waiting for its reading.
const PROGRAM_LIMIT: Duration = Duration::from_secs(5);
const MOST_OUTPUT: usize = 1 << 20;
const LONGEST_NAME: usize = 300;

/// What one reading adds to the facts.
type Answer = Box<dyn FnOnce(&mut MachineFacts) + Send>;

#[derive(Default)]
struct Readings(Vec<(String, mpsc::Receiver<Answer>)>);

impl Readings {
    fn start<T: Send + 'static>(
        &mut self,
        name: &str,
        read: impl FnOnce() -> T + Send + 'static,
        add: impl FnOnce(&mut MachineFacts, T) + Send + 'static,
    ) {
        let (sender, receiver) = mpsc::channel::<Answer>();
        // A thread that cannot start drops its sender, which counts as no answer.
        _ = thread::Builder::new().spawn(move || {
            let value = read();
            _ = sender.send(Box::new(|facts| add(facts, value)));
        });
        self.0.push((name.to_owned(), receiver));
    }

    fn finish(self, limit: Duration) -> MachineFacts {
        let (mut facts, deadline) = (MachineFacts::default(), Instant::now() + limit);
        for (name, receiver) in self.0 {
            match receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(add) => add(&mut facts),
                Err(_) => facts.unread.push(shown(&name)),
            }
        }
        facts
    }
}

/// The machine as `command` sees it. `model` is the model that a log named, for a launch that names none.
pub fn read(command: &Invocation, model: Option<String>) -> MachineFacts {
    let launch = Launch::parse(&command.text());
    let setting = |name: &str| launch.get(name).and_then(|setting| setting.value.clone());
    let mut readings = Readings::default();
    readings.start("memory", cgroup::ram, |facts, ram| facts.memory = ram);
    readings.start("ports", network::listeners, |facts, listeners| facts.listeners = listeners);
    readings.start("interfaces", network::interfaces, |facts, (all, default)| {
        (facts.interfaces, facts.default_interface) = (all, default);
    });
    gpus::start(&mut readings, command);
    packages::start(&mut readings, command);
    disks::start(&mut readings, |name| setting(name).or_else(|| command.variable(name)));
    if let Some(name) = setting("--model").or(model) {
        let revision = setting("--revision").unwrap_or_else(|| "main".to_owned());
        let find = move || {
            let ModelFiles { config, place, .. } = ModelFiles::find(&name, &revision)?.ok()?;
            Some(LocalModel { name: shown(&name), place: shown(&place), config })
        };
        readings.start("the model's config", find, |facts, model| facts.model = model);
    }
    MachineFacts { platform: platform(command).map(str::to_owned), ..readings.finish(TIME_LIMIT) }
}

fn platform(command: &Invocation) -> Option<&'static str> {
    let is_set = |name| command.variable(name).is_some();
    let signs = [
        ("slurm", is_set("SLURM_JOB_ID")),
        ("kubernetes", is_set("KUBERNETES_SERVICE_HOST")),
        ("docker", Path::new("/.dockerenv").exists() || Path::new("/run/.containerenv").exists()),
    ];
    signs.into_iter().find_map(|(name, holds)| holds.then_some(name))
}

/// Names of processes and files are chosen by others, so they are treated like log text.
fn shown(text: &str) -> String {
    clean(text.trim(), LONGEST_NAME).replace('\n', " ")
}

/// What a program prints, with its errors, in the command's environment. Its status is not used, since the supervisor
/// reaps every child.
fn output_of(program: &Path, arguments: &[&str], command: &Invocation) -> io::Result<String> {
    let (reader, writer) = io::pipe()?;
    let mut child = Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(command.environment().iter().cloned())
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let (mut feed, deadline) = (Feed::spawn(reader.take(MOST_OUTPUT as u64))?, Instant::now() + PROGRAM_LIMIT);
    let (mut output, mut buffer) = (Vec::new(), [0; 4096]);
    let result = loop {
        match feed.read_within(&mut buffer, deadline.saturating_duration_since(Instant::now())) {
            Some(Ok(0)) => break Ok(to_text(&output).into_owned()),
            Some(Ok(count)) => output.extend_from_slice(&buffer[..count]),
            Some(Err(error)) => break Err(error),
            None => break Err(io::ErrorKind::TimedOut.into()),
        }
    };
    if matches!(child.try_wait(), Ok(None)) {
        _ = child.kill();
        // A process that hangs in the driver outlives SIGKILL.
        _ = thread::Builder::new().spawn(move || child.wait());
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_that_hangs_or_panics_is_named_and_loses_no_other() {
        let (_release, held) = mpsc::channel::<()>();
        let mut readings = Readings::default();
        readings.start("hangs", move || held.recv(), |_, _| {});
        readings.start("panics", || panic!("on purpose"), |_, ()| {});
        readings.start("answers", || "docker".to_owned(), |facts, name| facts.platform = Some(name));
        let facts = readings.finish(Duration::from_secs(2));
        assert_eq!(facts.unread, ["hangs", "panics"]);
        assert_eq!(facts.platform.as_deref(), Some("docker"));
    }
}
