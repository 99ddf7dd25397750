//! Gives each run the facts and the launch that hold for it.

use std::{cmp::Reverse, sync::Arc};

use compact_str::CompactString;

use crate::{
    facts::{Context, Deployment, Stated},
    input::to_text,
    launch::{self, Launch},
    observe::{Log, Run},
    rules::Catalogue,
};

/// A Ray session has thousands of logs, and nearly all of them repeat a few facts.
const MOST_INFORMATIVE: usize = 32;

/// What the inputs of an incident offer to all its runs.
#[derive(Debug)]
pub struct Surroundings<'a> {
    catalogue: &'a Catalogue,
    logs: &'a [Log],
    given: Option<Arc<Launch>>,
    assumed: &'a Stated,
    /// Launches pasted among the logs: the log's index, the line's order, and the launch.
    pasted: Vec<(usize, u64, Arc<Launch>)>,
    model_config: Option<Arc<str>>,
    /// The logs whose facts fill the gaps of the others.
    informative: Vec<usize>,
}

impl<'a> Surroundings<'a> {
    pub fn new(catalogue: &'a Catalogue, logs: &'a [Log], given: Option<Arc<Launch>>, assumed: &'a Stated) -> Self {
        let ends: Vec<_> = logs
            .iter()
            .enumerate()
            .flat_map(|(index, log)| log.ends.iter().map(move |(first, text)| (index, *first, to_text(text))))
            .collect();
        let pasted = ends
            .iter()
            .filter(|_| given.is_none())
            .flat_map(|(index, first, text)| {
                launch::find_in(text)
                    .into_iter()
                    .map(move |(line, launch)| (*index, first + line - 1, Arc::new(launch)))
            })
            .collect();
        let is_config = |text: &&str| text.trim_start().starts_with('{') && text.contains("\"num_attention_heads\"");
        let model_config = ends.iter().map(|(.., text)| &**text).find(is_config).map(Arc::from);
        let mut informative: Vec<usize> = (0..logs.len()).collect();
        informative.sort_by_key(|&index| Reverse(logs[index].runs.iter().map(|run| run.facts.facts.len()).max()));
        informative.truncate(MOST_INFORMATIVE);
        informative.sort_unstable();
        Self { catalogue, logs, given, assumed, pasted, model_config, informative }
    }

    pub fn context(&self, log: usize, run: &Run) -> Arc<Context> {
        let facts = self.facts(log, run);
        let launch = self
            .given
            .clone()
            .or_else(|| self.nearest_launch(log, run))
            .or_else(|| facts.get("command").and_then(Launch::recover).map(Arc::new));
        let mut deployment = Deployment::new(self.catalogue, facts, None);
        deployment.launch = launch.map(|launch| Self::as_logged(launch, &self.logs[log], &deployment));
        deployment.model_config.clone_from(&self.model_config);
        Arc::new(Context { run: run.clone(), deployment, end: run.end })
    }

    /// The launch as the engine that wrote the log sees it. `logged` has no launch yet.
    fn as_logged(launch: Arc<Launch>, log: &Log, logged: &Deployment) -> Arc<Launch> {
        if launch.engines < 2 {
            return launch;
        }
        let setting = |name: &str| match name {
            "--model" => logged.model(),
            _ => logged
                .setting(name)
                .filter(|found| !found.assumed || logged.knows_every_argument())
                .map(|found| found.value),
        };
        Arc::new(launch.for_log(&launch::Clues { container: &log.container, source: &log.source, setting: &setting }))
    }

    fn facts(&self, index: usize, run: &Run) -> Stated {
        let (knowledge, log) = (&*self.catalogue.0, &self.logs[index]);
        let is_lasting = |name: &str| knowledge.lasting.iter().any(|lasting| lasting == name);
        let mut facts = run.facts.clone();
        let mut others: Vec<&Run> = log.runs.iter().filter(|other| other.start != run.start).collect();
        others.sort_by_key(|other| other.start.abs_diff(run.start));
        for other in others {
            facts.fill_from(knowledge, &other.facts, |name| log.is_prose || is_lasting(name));
        }
        for other in self.informative.iter().filter(|&&other| other != index).map(|&other| &self.logs[other]) {
            // Two files are halves of one job's output; two containers may run different things.
            let is_other_program =
                other.container != log.container && run.facts.get("stack").is_some() && !other.container.is_empty();
            for other_run in other.runs.iter().rev() {
                let is_current = other_run.end == other.lines;
                facts.fill_from(knowledge, &other_run.facts, |name| {
                    is_lasting(name) || (is_current && !is_other_program)
                });
            }
        }
        let before = log.runs.iter().rev().filter(|other| other.start < run.start && !log.is_prose);
        let silent = before.take_while(|other| other.stopped_dead(knowledge)).count();
        let (stack, silent) = (self.stack_by_format(log, run), (silent > 0).then(|| silent.to_string()));
        facts.fill_from(
            knowledge,
            &Stated::of([("stack", stack.as_deref()), ("silent_restarts", silent.as_deref())]),
            |_| true,
        );
        facts.fill_from(knowledge, self.assumed, |_| true);
        facts
    }

    /// A fragment may show its stack by nothing but the format of its lines.
    fn stack_by_format(&self, log: &Log, run: &Run) -> Option<CompactString> {
        let stacks = self.catalogue.0.prefer.get("stack")?;
        let is_stack = |component: &CompactString| stacks.iter().any(|stack| stack == component);
        let of_errors = run.sightings.iter().find_map(|sighting| sighting.component.clone().filter(is_stack));
        of_errors.or_else(|| log.last_lines().next()?.component.filter(is_stack))
    }

    /// A launch in the same text beats one in another file, and one that starts an engine any other.
    fn nearest_launch(&self, log: usize, run: &Run) -> Option<Arc<Launch>> {
        let error =
            run.sightings.iter().find(|sighting| sighting.is_exception).map_or(run.start, |sighting| sighting.first);
        let is_usable = |(index, order, _): &&(usize, u64, Arc<Launch>)| {
            *index != log
                || self.logs[log].is_prose
                || *order <= run.end
                || run.end < self.logs[log].lines && self.pasted.len() == 1
        };
        let distance = |(index, order, launch): &&(usize, u64, Arc<Launch>)| {
            (!launch.starts_engine(), *index != log, order.abs_diff(error))
        };
        self.pasted.iter().filter(is_usable).min_by_key(distance).map(|(.., launch)| Arc::clone(launch))
    }
}
