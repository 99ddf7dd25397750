//! One incident of a scan, from its first file to its record.

use std::{
    io::Read,
    panic::{AssertUnwindSafe, catch_unwind},
};

use jiff::Timestamp;

use super::{
    Item, Scan,
    pieces::Piece,
    record::{FileState, LeftOut, Problem, Record, ScannedFile},
    sniff,
};
use crate::{Incident, input::InputError};

/// One log that trips vdiag must not cost the rest of a long scan.
const PANICKED: &str = "vdiag failed on it, which is a bug: please report it";

pub struct Draft {
    name: String,
    incident: Incident,
    files: Vec<ScannedFile>,
    /// When the newest of the files that hold text was written.
    modified: Option<Timestamp>,
    since: Option<Timestamp>,
}

impl Draft {
    pub fn new(scan: &Scan, name: &str) -> Self {
        let mut incident = Incident::new(&scan.catalogue, name);
        incident.detail = scan.detail;
        if let Some(launch) = &scan.launch {
            incident.set_launch(launch);
        }
        Self { name: name.to_owned(), incident, files: Vec::new(), modified: None, since: scan.selection.since }
    }

    /// How many of its pieces have had their turn.
    pub fn pieces_done(&self) -> usize {
        self.files.len()
    }

    pub fn refuse<T>(&mut self, piece: &Piece<T>, problem: Problem) {
        let note = if problem.state.is_loss() { Incident::note_loss } else { Incident::note_on };
        note(&mut self.incident, &piece.name, &format!("not read: {}", problem.reason));
        self.files.push(problem.of(&piece.name));
    }

    pub fn read<T>(&mut self, piece: &Piece<T>, modified: Option<Timestamp>, reader: impl Read) {
        let read = AssertUnwindSafe(|| self.incident.read_piece(&piece.log, &piece.name, reader));
        let Ok((reading, has_text)) = catch_unwind(read) else {
            return self.refuse(piece, Problem::unreadable(PANICKED));
        };
        let reading = reading.map_err(|error| match error.cause {
            InputError::Binary(_) if sniff::is_named_as_package(piece.name.as_ref()) => {
                InputError::Binary("a checkpoint, package or document")
            }
            cause => cause,
        });
        let (state, reason) = match reading.map_err(Problem::from) {
            Err(problem) if !has_text || problem.state == FileState::Binary => return self.refuse(piece, problem),
            Err(problem) => {
                self.incident.note_on(&piece.name, &format!("not read to its end: {}", problem.reason));
                (FileState::Damaged, problem.reason)
            }
            Ok(mut reading) => match reading.notes.pop() {
                Some(damage) if reading.damaged => (FileState::Damaged, damage),
                _ if has_text => (FileState::Read, String::new()),
                _ => (FileState::Empty, "no text".to_owned()),
            },
        };
        self.modified = self.modified.max(modified.filter(|_| has_text));
        self.files.push(ScannedFile::new(&piece.name, state, &reason));
    }

    pub fn finish(self) -> Item {
        let Self { name, incident, files, modified, since } = self;
        let no_incident = |files| Item::Record(Box::new(Record::without_incident(&name, files)));
        if !files.iter().any(|file| matches!(file.state, FileState::Read | FileState::Damaged)) {
            return no_incident(files);
        }
        let Ok(mut report) = catch_unwind(AssertUnwindSafe(|| incident.judge().report)) else {
            return no_incident(files.iter().map(|file| Problem::unreadable(PANICKED).of(&file.path)).collect());
        };
        report.time = report.time.or_else(|| modified.map(|time| time.to_string()));
        let record = Record { report, incident: true, files, left_out: None };
        // What could not be read may be later than what could.
        let is_whole = !record.files.iter().any(|file| file.state.is_loss());
        if is_whole && record.time().zip(since).is_some_and(|(time, since)| time < since) {
            return Item::LeftOut(LeftOut { older: record.files.len() as u64, ..LeftOut::default() });
        }
        Item::Record(Box::new(record))
    }
}
