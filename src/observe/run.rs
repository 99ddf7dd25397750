//! One run of a program: how far it got, and what went wrong on the way.

use std::sync::Arc;

use super::{
    Shutdown, Sighting, Signs,
    clock::LogTime,
    process::{Lives, Process},
    retention,
};
use crate::{
    facts::Stated,
    parse::Level,
    rules::{Groups, Knowledge, Meaning},
    thresholds::{NEXT_RECORD_REACH, SUSTAINED_WORK},
};

/// Where a line stands in its stream, and who wrote it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub order: u64,
    pub process: Process,
    pub time: Option<LogTime>,
    /// A logger wrote it, where otherwise it was printed.
    pub is_logged: bool,
    pub is_exception: bool,
    /// The number of its block among those of all the incident's streams.
    pub block: u64,
}

/// Positions are orders of arrival; 0 is never.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub start: u64,
    /// The physical line of `start`.
    pub first_line: u64,
    pub end: u64,
    pub facts: Stated,
    pub sightings: Vec<Arc<Sighting>>,
    pub dropped_sightings: u64,
    pub counts: Vec<u64>,
    pub phase: Option<usize>,
    pub signs: Signs,
    pub shutdown: Option<Shutdown>,
    pub has_markers: bool,
    /// When the program, or an engine in it, last began to start.
    pub starting: u64,
    /// When it last said that it had exited cleanly.
    pub exited: u64,
    /// The block in which it last came up.
    pub came_up_in_block: u64,
    /// Health checks that have failed since one passed.
    pub failed_checks: u64,
    /// The part of `facts` that was stated after a request to stop.
    facts_since_shutdown: Stated,
    lives: Lives,
    was_ready: bool,
    /// When `was_ready` last became true, and the phase until then.
    ready_since: (u64, Option<usize>),
    is_listening: bool,
    starts: Vec<usize>,
    work_awaited: usize,
    /// Up to this line, the next routine line of a process that logged an error is looked for.
    next_record_awaited: u64,
}

impl Run {
    pub fn new(start: u64) -> Self {
        Self { start, work_awaited: SUSTAINED_WORK, ..Self::default() }
    }

    pub(super) fn awaits_work(&self) -> bool {
        self.work_awaited > 0
    }

    pub(super) fn awaits_next_record(&self, order: u64) -> bool {
        order <= self.next_record_awaited
    }

    pub(super) fn has_begun(&self) -> bool {
        self.is_server() || self.signs.progress > 0 || self.was_ready
    }

    /// It printed a server's banner.
    pub fn is_server(&self) -> bool {
        !self.starts.is_empty()
    }

    /// Its engine or job can take work.
    pub fn is_running(&self) -> bool {
        self.was_ready
    }

    /// As `is_running`, but a server must be listening too.
    pub fn is_up(&self) -> bool {
        self.was_ready && (self.is_listening || !self.is_server())
    }

    /// It began to start, and has neither come up nor finished since.
    pub fn is_starting(&self) -> bool {
        (self.starting > 0 || self.phase.is_some()) && !self.is_up() && !self.has_finished()
    }

    /// A server that exits without ever listening has not done its job, whatever its status.
    pub fn has_finished(&self) -> bool {
        self.signs.finished > self.starting || (self.exited > self.starting && !self.is_server())
    }

    /// The request to stop, unless the job has gone on since.
    pub fn final_shutdown(&self) -> Option<&Shutdown> {
        self.shutdown.as_ref().filter(|shutdown| !shutdown.was_resumed())
    }

    /// Launchers print several different banners for one start.
    pub(super) fn is_restarted_by(&self, knowledge: &Knowledge, marker: usize) -> bool {
        // A start script's complaints above the first banner are no run of their own.
        let is_preamble = !self.has_markers && !self.sightings.iter().any(|sighting| sighting.is_exception);
        self.starts.contains(&marker) || self.was_ready || (!is_preamble && self.has_ended(knowledge))
    }

    /// Workers that are still loading go on for a moment after Ctrl-C; otherwise a start-up line is a new start's.
    pub(super) fn is_stopped_before(&self, time: Option<LogTime>) -> bool {
        let is_past = |shutdown: &Shutdown| self.was_ready || shutdown.has_exited() || !shutdown.is_in_time(time);
        self.shutdown.as_ref().is_some_and(is_past)
    }

    /// It got under way, and then its lines just stop.
    pub fn stopped_dead(&self, knowledge: &Knowledge) -> bool {
        let Signs { progress, came_up, finished, .. } = self.signs;
        progress > 0 && came_up == 0 && !self.was_ready && finished == 0 && !self.has_ended(knowledge)
    }

    /// A server starts all its engines before it listens.
    pub(super) fn is_restarted_by_engine(&self, knowledge: &Knowledge) -> bool {
        (self.is_server() && self.is_up()) || self.has_ended(knowledge)
    }

    fn has_ended(&self, knowledge: &Knowledge) -> bool {
        self.shutdown.is_some() || self.looks_failed(knowledge)
    }

    /// A first impression while streaming; the rules' conditions are not weighed.
    pub(super) fn looks_failed(&self, knowledge: &Knowledge) -> bool {
        let went_on = |sighting: &Sighting| {
            self.outlived(sighting) || (!sighting.looks_final && self.signs.process_went_on_after(sighting))
        };
        self.sightings.iter().any(|sighting| sighting.looks_fatal(knowledge) && !went_on(sighting))
    }

    pub(super) fn outlived(&self, sighting: &Sighting) -> bool {
        if sighting.looks_final { self.signs.logged_ready > sighting.last } else { self.signs.outlived(sighting) }
    }

    pub(super) fn state(&mut self, knowledge: &Knowledge, fact: usize, groups: &Groups) {
        self.facts.state(knowledge, fact, groups);
        if self.shutdown.is_some() {
            self.facts_since_shutdown.state(knowledge, fact, groups);
        }
    }

    /// What followed its shutdown, as a run of its own: a start that died before its banner may
    /// have had another release and other settings.
    pub fn after_shutdown(&self, knowledge: &Knowledge) -> Option<Self> {
        let first = self.shutdown.as_ref()?.first;
        let mut facts = self.facts_since_shutdown.clone();
        facts.fill_from(knowledge, &self.facts, |name| knowledge.lasting.iter().any(|lasting| lasting == name));
        let sightings = self.sightings.iter().filter(|sighting| sighting.first >= first).cloned().collect();
        Some(Self { facts, sightings, counts: Vec::new(), phase: None, ..self.clone() })
    }

    pub(super) fn mark(&mut self, knowledge: &Knowledge, index: usize, origin: Origin) {
        let (marker, order) = (&knowledge.markers[index], origin.order);
        let phase = marker.phase.as_deref().and_then(|name| knowledge.phase(name));
        let is_work = phase.is_some_and(|phase| knowledge.phases[phase].running);
        if marker.means == Meaning::Start && !self.has_markers {
            self.signs.preamble_end = order;
        }
        self.has_markers |= !matches!(marker.means, Meaning::Prose | Meaning::Thread);
        if !self.was_ready {
            self.ready_since = (order, self.phase);
        }
        let is_unbuffered = match marker.means {
            Meaning::EngineReady | Meaning::Ready => true,
            Meaning::Progress | Meaning::Finished => origin.time.is_some() || origin.process.is_tagged,
            Meaning::Serving | Meaning::Healthy => origin.time.is_some(),
            _ => false,
        };
        if is_unbuffered {
            self.signs.unbuffered = order;
        }
        match marker.means {
            Meaning::Start | Meaning::Engine => {
                if marker.means == Meaning::Start && !self.starts.contains(&index) {
                    self.starts.push(index);
                }
                if self.was_ready {
                    self.signs.fresh_start = order;
                }
                (self.starting, self.was_ready, self.work_awaited) = (order, false, SUSTAINED_WORK);
            }
            Meaning::Progress => {
                self.signs.progressed(order, origin.process.id, is_work);
                // A line or two that only look like steps do not make a job that is still loading one that runs.
                self.was_ready &=
                    is_work || phase.is_none() || self.signs.came_up > 0 || self.signs.has_worked_steadily();
                if is_work && !self.was_ready {
                    self.come_up(origin);
                }
                if is_work {
                    self.worked(order);
                }
            }
            Meaning::EngineReady | Meaning::Ready => {
                self.come_up(origin);
                self.is_listening |= marker.means == Meaning::Ready;
                if origin.is_logged && marker.means == Meaning::Ready {
                    self.signs.logged_ready = order;
                }
            }
            Meaning::Serving => self.worked(order),
            // A proxy in front of a server answers before its engine is ready.
            Meaning::Alive if self.is_server() && self.signs.came_up == 0 && !self.was_ready => return,
            Meaning::Alive => (self.was_ready, self.is_listening) = (true, true),
            Meaning::Healthy => {
                (self.was_ready, self.is_listening, self.failed_checks) = (true, true, 0);
                self.signs.passed_check(order);
            }
            Meaning::Unhealthy => (self.failed_checks, self.work_awaited) = (self.failed_checks + 1, SUSTAINED_WORK),
            Meaning::Finished => self.signs.finished = order,
            Meaning::Shutdown => self.ask_to_stop(knowledge, origin),
            Meaning::Exited => {
                self.exited = order;
                self.shutdown.iter_mut().for_each(|shutdown| shutdown.exit(order));
            }
            Meaning::Thread | Meaning::Prose => {}
        }
        if let Some(phase) = phase {
            if is_work && !knowledge.serves_requests(phase) {
                self.shutdown.iter_mut().for_each(|shutdown| shutdown.note_steps(1));
            }
            self.lives.enter(origin.process, order, phase, !is_work);
            // A server compiles kernels and loads adapters long after it has come up.
            if is_work || !self.was_ready {
                self.phase = Some(phase);
            }
        }
    }

    fn come_up(&mut self, origin: Origin) {
        (self.signs.came_up, self.came_up_in_block) = (origin.order, origin.block);
        (self.was_ready, self.shutdown, self.failed_checks) = (true, None, 0);
    }

    fn worked(&mut self, order: u64) {
        (self.was_ready, self.is_listening) = (true, true);
        self.signs.worked(order);
        self.work_awaited = self.work_awaited.saturating_sub(1);
    }

    fn ask_to_stop(&mut self, knowledge: &Knowledge, origin: Origin) {
        let shutdown = self.shutdown.get_or_insert_with(|| Shutdown::new(origin));
        shutdown.ask(origin);
        self.work_awaited = SUSTAINED_WORK;
        // An interrupt is known only once its traceback is complete, and others may have written since.
        if self.phase.is_some_and(|phase| !knowledge.serves_requests(phase)) {
            shutdown.note_steps(self.signs.work_after(origin.order));
        }
        for sighting in self.sightings.iter_mut().filter(|sighting| sighting.first >= origin.order) {
            shutdown.relate(Arc::make_mut(sighting));
        }
    }

    /// Notes that a process which logged an error has gone back to routine lines.
    pub(super) fn note_routine_record(&mut self, origin: Origin) {
        for sighting in &mut self.sightings {
            let is_due = sighting.last < origin.order && origin.order <= sighting.last + NEXT_RECORD_REACH;
            if is_due && sighting.last_by.id == origin.process.id && sighting.next_routine_record < sighting.last {
                Arc::make_mut(sighting).next_routine_record = origin.order;
            }
        }
    }

    /// Where the program died after this line, if it did, else the run's last line.
    pub fn end_after(&self, order: u64) -> u64 {
        let deaths = self.sightings.iter().filter(|sighting| sighting.looks_final && !self.outlived(sighting));
        deaths.map(|death| death.first).filter(|&first| first > order).min().unwrap_or(self.end)
    }

    pub(super) fn is_new(&self, sighting: &Sighting) -> bool {
        !self.sightings.iter().any(|known| known.signature == sighting.signature)
    }

    /// Gives a sighting the state that its process was in.
    pub fn place(&self, sighting: &mut Sighting) {
        let (process, (ready_since, phase_before)) = (sighting.last_by, self.ready_since);
        (sighting.was_running, sighting.phase) = match self.lives.phase_of_newcomer(process, ready_since) {
            _ if !self.was_ready => (false, self.lives.phase_of(process)),
            // A traceback is known only some lines after it ends.
            _ if sighting.first < ready_since => (false, phase_before),
            Some(own) => (false, Some(own)),
            None => (true, self.phase),
        };
    }

    pub(super) fn sight(&mut self, knowledge: &Knowledge, mut sighting: Sighting) {
        self.work_awaited = SUSTAINED_WORK;
        self.place(&mut sighting);
        if let Some(shutdown) = &mut self.shutdown {
            shutdown.relate(&mut sighting);
            // Only a program's main process runs a module; its ranks are each their own.
            if sighting.is_uncaught() && sighting.last_by.has_role() && sighting.first >= shutdown.first {
                shutdown.exit(sighting.first);
            }
        }
        // What follows a stopped server and is no part of its shutdown is a new start's.
        if sighting.shutdown.is_past() {
            (sighting.was_running, sighting.phase) = (false, None);
        }
        if sighting.level >= Some(Level::Error) || sighting.is_exception {
            self.next_record_awaited = self.next_record_awaited.max(sighting.last + NEXT_RECORD_REACH);
        }
        sighting.looks_final = sighting.is_uncaught() || sighting.has_fatal_hit(knowledge);
        let mut alike = (0..self.sightings.len()).filter(|&index| self.sightings[index].is_repeated_by(&sighting));
        if let Some(original) = alike.next() {
            let latest = alike.next().unwrap_or(original);
            if !self.outlived(&self.sightings[latest]) {
                return Arc::make_mut(&mut self.sightings[latest]).repeat(&sighting);
            }
            // An error that returns after it was outlived may be fatal this time, so it is kept apart.
            if latest != original {
                let outlived = self.sightings.remove(latest);
                Arc::make_mut(&mut self.sightings[original]).repeat(&outlived);
            }
        }
        if sighting.is_uncaught() || sighting.hits.iter().any(|hit| knowledge.rules[hit.rule].fatal) {
            sighting.signs_before = Some(Arc::new(self.signs.until(sighting.first)));
        }
        sighting.trim();
        self.sightings.push(Arc::new(sighting));
        retention::limit(self, knowledge, retention::MOST_SIGHTINGS);
    }

    pub(super) fn close(&mut self, knowledge: &Knowledge, end: u64) {
        self.end = end;
        let dropped = self.dropped_sightings;
        retention::limit(self, knowledge, retention::SIGHTINGS_OF_A_PAST_RUN);
        self.dropped_sightings = dropped;
    }
}
