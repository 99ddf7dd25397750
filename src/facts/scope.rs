//! The variables and functions that a rule sees.

use std::{
    borrow::Cow,
    sync::{Arc, Mutex, OnceLock},
};

use compact_str::CompactString;
use minijinja::{
    Error, ErrorKind, State, Value,
    value::{Object, Serde},
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Deployment, flags};
use crate::{
    launch::{Frontend, NimGeneration},
    observe::{Hit, Member, Run, Sighting},
    parse::{Frame, Level},
    rules::{
        Knowledge, Phase,
        script::{self, FUNCTIONS, borrowed_text_of, number, typed},
    },
    settings::{self, Support},
    thresholds::{AT_END, FAILED_HEALTH_CHECKS, NEAR_END},
};

/// Paths of code that the user did not write.
const INSTALLED: [&str; 4] = ["site-packages", "dist-packages", "/lib/python", "<frozen"];

/// One run, with the deployment that it shows.
#[derive(Debug)]
pub struct Context {
    pub run: Run,
    pub deployment: Deployment,
    /// The order of the stream's last line that this run owns.
    pub end: u64,
}

impl Context {
    pub fn knowledge(&self) -> &Knowledge {
        &self.deployment.catalogue.0
    }
}

/// The line that a rule is being tried on.
#[derive(Clone, Debug)]
pub struct Subject {
    pub sighting: Arc<Sighting>,
    pub member: usize,
    /// An index into the sighting's hits, unless the rule has no pattern.
    pub hit: Option<usize>,
}

impl Subject {
    pub fn hit(&self) -> Option<&Hit> {
        self.sighting.hits.get(self.hit?)
    }

    pub fn member(&self) -> &Member {
        &self.sighting.members[self.member]
    }

    /// The line that states it. An exception with no message is stated by the line that raised it.
    pub fn line(&self) -> Option<(u64, &str)> {
        let line = self.member().lines.get(self.hit().filter(|hit| !hit.covers).map_or(0, |hit| hit.line))?;
        Some((line.number, &line.text))
    }

    /// The exception's own innermost frame; a quoted error has only those of the one that quotes it.
    pub fn frame(&self) -> Option<&Frame> {
        self.sighting.members[self.member..].iter().find_map(|member| member.frames.last())
    }
}

/// How often one thing was seen in a run, in all its wordings.
#[derive(Debug)]
pub struct Tally {
    pub count: u64,
    pub processes: usize,
    pub latest: Arc<Sighting>,
    hit: Option<Hit>,
}

#[derive(Debug)]
pub struct Scope {
    pub context: Arc<Context>,
    pub subject: Option<Subject>,
    known: Mutex<FxHashMap<CompactString, Option<Value>>>,
    frame_texts: OnceLock<(String, String)>,
    phase_in_frames: OnceLock<Option<usize>>,
}

pub fn is_users_own(frame: &Frame) -> bool {
    frame.line.is_some() && !INSTALLED.iter().any(|root| frame.file.contains(root))
}

pub fn describe_frame(frame: &Frame) -> String {
    let after_root = INSTALLED.iter().find_map(|root| frame.file.split_once(root)?.1.split_once('/'));
    let file = after_root.map_or(frame.file.as_str(), |(_, within)| within);
    let place = frame.line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}"));
    match (frame.function.as_str(), place.as_str()) {
        ("", only) | (only, "") => only.to_owned(),
        (function, place) => format!("{function} ({place})"),
    }
}

impl Scope {
    pub fn new(context: &Arc<Context>, subject: Option<Subject>) -> Arc<Self> {
        let (known, frame_texts, phase_in_frames) = Default::default();
        Arc::new(Self { context: Arc::clone(context), subject, known, frame_texts, phase_in_frames })
    }

    /// The same scope with one more variable.
    pub fn with(&self, name: &str, value: Value) -> Arc<Self> {
        let scope = Self::new(&self.context, self.subject.clone());
        scope.known.lock().iter_mut().for_each(|known| _ = known.insert(name.into(), Some(value.clone())));
        scope
    }

    pub fn as_value(self: &Arc<Self>) -> Value {
        Value::from_dyn_object(Arc::clone(self))
    }

    pub fn lookup(self: &Arc<Self>, name: &str) -> Option<Value> {
        if FUNCTIONS.contains(&name) {
            return Some(Value::from_object(Function { scope: Arc::clone(self), name: name.into() }));
        }
        if let Some(value) = self.known.lock().ok()?.get(name) {
            return value.clone();
        }
        let value = self.group(name).or_else(|| self.of_subject(name)).or_else(|| self.of_run(name)).or_else(|| {
            let choices = self.context.knowledge().values.get(name)?;
            // A value that refers to itself, however indirectly, finds itself unknown.
            self.known.lock().ok()?.insert(name.into(), None);
            choices
                .iter()
                .find_map(|choice| script::evaluate(choice, &self.as_value()).filter(|value| !value.is_none()))
        });
        self.known.lock().ok()?.insert(name.into(), value.clone());
        value
    }

    fn group(&self, name: &str) -> Option<Value> {
        Some(typed(name, self.subject.as_ref()?.hit()?.group(name)?))
    }

    /// The sightings of this run in which the same rule's pattern matched.
    fn kin(&self) -> impl Iterator<Item = (&Arc<Sighting>, &Hit)> {
        let own = self.subject.as_ref().and_then(|subject| Some((&subject.sighting, subject.hit()?)));
        self.context.run.sightings.iter().filter_map(move |other| {
            let (sighting, own_hit) = own?;
            let hit = other.hits.iter().find(|hit| hit.rule == own_hit.rule)?;
            let is_same_value = |per: &str| hit.group(per) == own_hit.group(per);
            let per = self.context.knowledge().rules[hit.rule].per.as_deref();
            (other.shutdown == sighting.shutdown && per.is_none_or(is_same_value)).then_some((other, hit))
        })
    }

    pub fn tally(&self) -> Option<Tally> {
        let subject = self.subject.as_ref()?;
        let own = &subject.sighting;
        // One refused request is often logged twice, as a record and as a traceback.
        let mut alike: Vec<_> = self
            .kin()
            .filter(|(other, _)| (other.is_exception, other.level) == (own.is_exception, own.level))
            .collect();
        alike.sort_by_key(|(sighting, _)| sighting.last);
        let Some((latest, _)) = alike.last() else {
            return Some(Tally {
                count: own.count,
                processes: own.processes.len(),
                latest: Arc::clone(own),
                hit: None,
            });
        };
        let mut processes: Vec<_> = alike.iter().flat_map(|(sighting, _)| &sighting.processes).collect();
        processes.sort_unstable();
        processes.dedup();
        let mut hit = subject.hit()?.clone();
        alike.iter().for_each(|(_, other)| hit.absorb(other));
        let count = alike.iter().map(|(sighting, _)| sighting.count).sum();
        Some(Tally { count, processes: processes.len(), latest: Arc::clone(latest), hit: Some(hit) })
    }

    /// A worker's error often reaches the log twice, and only one copy has the worker's frames.
    fn frames(&self) -> impl Iterator<Item = &Frame> {
        let own = self.subject.as_ref().map(|subject| &subject.sighting);
        let is_quoted = self.subject.as_ref().is_some_and(|subject| subject.member().frames.is_empty());
        let original = self.kin().filter(|(other, hit)| {
            is_quoted
                && !other.members[hit.member].frames.is_empty()
                && own.is_some_and(|own| own.was_running == other.was_running)
        });
        own.into_iter().chain(original.map(|(other, _)| other).next()).flat_map(|sighting| sighting.frames())
    }

    /// The frames' functions, and their files, each as one text to search.
    fn frame_texts(&self) -> &(String, String) {
        self.frame_texts.get_or_init(|| {
            let sizes = self.frames().map(|frame| (frame.function.len() + 1, frame.file.len() + 1));
            let (functions, files) = sizes.fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1));
            let (mut functions, mut files) = (String::with_capacity(functions), String::with_capacity(files));
            for frame in self.frames() {
                functions.extend([frame.function.as_str(), "\n"]);
                files.extend([&frame.file, "\n"]);
            }
            (functions, files)
        })
    }

    fn in_frames(&self, text: &str) -> bool {
        let (functions, files) = self.frame_texts();
        holds(functions, text) || holds(files, text)
    }

    pub fn phase_in_frames(&self) -> Option<&Phase> {
        let phases = &self.context.knowledge().phases;
        let found = self.phase_in_frames.get_or_init(|| {
            let (functions, files) = Some(self.frame_texts()).filter(|(functions, _)| !functions.is_empty())?;
            let is_named =
                |name: &String| if name.contains(['/', '.']) { files.contains(name) } else { functions.contains(name) };
            phases.iter().position(|phase| phase.frames.iter().any(is_named))
        });
        found.map(|index| &phases[index])
    }

    pub fn phase(&self) -> Option<&Phase> {
        let marked = self.subject.as_ref().map_or(self.context.run.phase, |subject| subject.sighting.phase);
        let phases = &self.context.knowledge().phases;
        let marked = marked.map(|index| &phases[index]);
        self.phase_in_frames().or(marked)
    }

    fn lines_after(&self) -> Option<u64> {
        Some(self.context.end.saturating_sub(self.tally()?.latest.last))
    }

    fn of_subject(&self, name: &str) -> Option<Value> {
        let subject = self.subject.as_ref()?;
        let (sighting, run) = (&subject.sighting, &self.context.run);
        let type_name =
            || sighting.members[subject.member..].iter().map(|member| &member.type_name).find(|name| !name.is_empty());
        Some(match name {
            "message" => subject.line().map_or("", |(_, text)| text).into(),
            "detail" => {
                let lines = sighting.members.iter().flat_map(|member| &member.lines);
                lines.map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n").into()
            }
            "exception" => type_name().and_then(|name| name.split('(').next()?.rsplit('.').next()).unwrap_or("").into(),
            "frame" => describe_frame(subject.frame()?).into(),
            "code" => subject.frame()?.code.clone()?.into(),
            "user_frame" => describe_frame(sighting.frames().rev().find(|frame| is_users_own(frame))?).into(),
            "level" => sighting.level.map_or("", level_name).into(),
            "process" => sighting.process_name.as_deref()?.into(),
            "count" => self.tally()?.count.into(),
            "processes" => self.tally()?.processes.into(),
            "last" => {
                Value::from_pairs(self.tally()?.hit?.last.iter().map(|(name, text)| (name.as_str(), typed(name, text))))
            }
            "peak" => {
                Value::from_pairs(self.tally()?.hit?.peak.iter().map(|(name, peak)| (name.as_str(), number(*peak))))
            }
            "went_on" => run.signs.moved_after(&self.tally()?.latest).into(),
            "lines_after" => self.lines_after()?.into(),
            "at_end" => (self.lines_after()? <= AT_END).into(),
            "near_end" => {
                let latest = self.tally()?.latest;
                let ends_start_up = run.is_starting() && !run.signs.moved_after(&latest);
                (run.end_after(latest.last) <= latest.last + NEAR_END || ends_start_up).into()
            }
            "in_thread" => sighting.in_thread.into(),
            "verbatim" => sighting.is_verbatim.into(),
            "was_ready" => sighting.was_running.into(),
            _ => return None,
        })
    }

    fn of_run(&self, name: &str) -> Option<Value> {
        let Context { run, deployment, .. } = &*self.context;
        let launch = deployment.launch.as_deref();
        Some(match name {
            "message" | "detail" | "exception" | "level" => "".into(),
            "phase" => self.phase().map_or("unknown", |phase| &phase.name).into(),
            "doing" => self.phase()?.doing.as_str().into(),
            "phase_from_frames" => self.phase_in_frames().is_some().into(),
            "was_ready" => run.is_running().into(),
            "health_checks_fail" => (run.failed_checks >= FAILED_HEALTH_CHECKS).into(),
            "is_starting" => run.is_starting().into(),
            "stack" => deployment.stack()?.into(),
            "version" => deployment.version_text()?.into(),
            "model" => deployment.model()?.into(),
            "shape" => without_nones(&Value::from(Serde(deployment.shape().unwrap_or_default()))),
            "card" => deployment.card().map_or_else(
                || Value::from_pairs::<_, &str, Value>([]),
                |card| without_nones(&Value::from(Serde(card))),
            ),
            "gpu_count" => deployment.gpu_count()?.into(),
            "frontend" => deployment.dialect().frontend.as_str().into(),
            "platform" => deployment.dialect().platform.as_str().into(),
            "nim_generation" => match deployment.dialect().frontend {
                Frontend::Nim(generation) if generation != NimGeneration::Unknown => generation.as_str().into(),
                _ => deployment.facts.get(name)?.into(),
            },
            "launch" => launch.map_or("", |launch| &launch.text).into(),
            "image" => launch?.image.clone()?.into(),
            "engines" => launch.map_or(0, |launch| launch.engines).into(),
            "launch_settings" => {
                launch.iter().flat_map(|launch| &launch.settings).map(flags::describe_setting).collect()
            }
            _ => match self.context.knowledge().counters.iter().position(|counter| counter.name == name) {
                Some(counter) => run.counts.get(counter).copied().unwrap_or(0).into(),
                None => typed(name, deployment.facts.get(name)?),
            },
        })
    }

    fn answer(&self, function: &str, arguments: &[Cow<'_, str>]) -> Option<Value> {
        let Context { run, deployment, .. } = &*self.context;
        let (first, second) = (&**arguments.first()?, arguments.get(1).map(|second| &**second));
        let setting_value = |text: String| match text.as_str() {
            "true" | "false" => Value::from(text == "true"),
            _ => typed("", &text),
        };
        Some(match function {
            "setting" => setting_value(deployment.setting(first)?.value),
            "given" => setting_value(deployment.given(first)?),
            "version_is" => deployment.version()?.satisfies(first).ok()?.into(),
            "supports" => (!matches!(settings::support(first, second, deployment.version()), Support::No)).into(),
            "in_frames" => arguments.iter().any(|text| self.in_frames(text)).into(),
            "seen" => {
                let mut hits = run.sightings.iter().flat_map(|sighting| &sighting.hits);
                hits.any(|hit| self.context.knowledge().rules[hit.rule].is_among(arguments)).into()
            }
            "times" => deployment.facts.facts.get(first).map_or(0, |statement| statement.times).into(),
            "judge_flags" => flags::judge_rejected(first, deployment.version()),
            "repair_flags" => flags::repair_rejected(first, deployment.version()),
            "judge_setting" => flags::judge(first, second, deployment.version()),
            _ => return None,
        })
    }
}

/// `str::contains` is quick only for a short text.
fn holds(within: &str, text: &str) -> bool {
    within.contains(&text[..text.floor_char_boundary(32)]) && (text.len() <= 32 || within.contains(text))
}

fn level_name(level: Level) -> &'static str {
    match level {
        Level::Debug => "debug",
        Level::Info => "info",
        Level::Warning => "warning",
        Level::Error => "error",
        Level::Fatal => "fatal",
    }
}

/// `none` compares and prints like any value, whereas a missing key is unknown.
pub(super) fn without_nones(map: &Value) -> Value {
    let pairs = map.try_iter().into_iter().flatten().filter_map(|key| Some((key.clone(), map.get_item(&key).ok()?)));
    Value::from_pairs(pairs.filter(|(_, value)| !value.is_none()))
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.lookup(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        self.lookup(key)
    }
}

#[derive(Debug)]
struct Function {
    scope: Arc<Scope>,
    name: CompactString,
}

impl Object for Function {
    fn call(self: &Arc<Self>, _: &mut State<'_, '_>, arguments: &[Value]) -> Result<Value, Error> {
        let given = arguments.iter().filter(|argument| !argument.is_none());
        let texts: Option<SmallVec<[_; 4]>> = given.map(borrowed_text_of).collect();
        let texts = texts.ok_or_else(|| Error::from(ErrorKind::UndefinedError))?;
        Ok(self.scope.answer(&self.name, &texts).unwrap_or_default())
    }
}
