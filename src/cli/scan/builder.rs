//! Reads the files of one incident, and builds its record.

use std::{
    io::Read,
    panic::{AssertUnwindSafe, catch_unwind},
};

use jiff::Timestamp;

use super::{
    config::ScanConfig,
    group::LogFile,
    names::has_package_extension,
    record::{CompressedRecord, FileState, Filtered, NotRead, ScanRecord, ScannedFile},
};
use crate::{
    Incident,
    engine::incident::FileRead,
    logs::input::{BinaryType, InputError},
};

/// A panic on one log must not end a long scan.
const PANICKED: &str = "vdiag failed on it, which is a bug: please report it";

pub enum WorkerOutput {
    Record(Box<ScanRecord>),
    Compressed(CompressedRecord),
    Filtered(Filtered),
}

impl WorkerOutput {
    /// For an archive, which can queue any number of records while earlier paths are still being read.
    pub fn compressed(self) -> Self {
        match self {
            Self::Record(record) => CompressedRecord::new(&record).map_or(Self::Record(record), Self::Compressed),
            other => other,
        }
    }
}

pub struct RecordBuilder {
    name: String,
    incident: Incident,
    pub files: Vec<ScannedFile>,
    /// The latest modification time among the files that hold text.
    modified: Option<Timestamp>,
    since: Option<Timestamp>,
}

impl RecordBuilder {
    pub fn new(scan: &ScanConfig, name: &str) -> Self {
        let mut incident = Incident::new(&scan.catalogue, name);
        incident.detail = scan.detail;
        if let Some(launch) = &scan.launch {
            incident.set_launch(launch);
        }
        Self { name: name.to_owned(), incident, files: Vec::new(), modified: None, since: scan.since }
    }

    pub fn skip<T>(&mut self, file: &LogFile<T>, problem: &NotRead) {
        let note = if problem.state.is_loss() { Incident::note_loss } else { Incident::note_on };
        note(&mut self.incident, &file.name, &format!("not read: {}", problem.reason));
        self.files.push(ScannedFile::new(&file.name, problem.state, &problem.reason));
    }

    pub fn read<T>(&mut self, file: &LogFile<T>, modified: Option<Timestamp>, reader: impl Read) {
        let read = AssertUnwindSafe(|| self.incident.read_file(&file.log, &file.name, reader));
        let Ok(FileRead { result, has_text }) = catch_unwind(read) else {
            return self.skip(file, &NotRead::unreadable(PANICKED));
        };
        let reading = result.map_err(|error| match error.cause {
            InputError::Binary(_) if has_package_extension(file.name.as_ref()) => {
                InputError::Binary(BinaryType::Other("a checkpoint, package or document"))
            }
            cause => cause,
        });
        let (state, reason) = match reading.map_err(NotRead::from) {
            Err(problem) if !has_text || problem.state == FileState::Binary => return self.skip(file, &problem),
            Err(problem) => {
                self.incident.note_on(&file.name, &format!("not read to its end: {}", problem.reason));
                (FileState::Damaged, problem.reason)
            }
            Ok(reading) => match reading.damage {
                Some(damage) => (FileState::Damaged, damage),
                None if has_text => (FileState::Read, String::new()),
                None => (FileState::Empty, "no text".to_owned()),
            },
        };
        self.modified = self.modified.max(modified.filter(|_| has_text));
        self.files.push(ScannedFile::new(&file.name, state, &reason));
    }

    pub fn finish(self) -> WorkerOutput {
        let Self { name, incident, files, modified, since } = self;
        let no_incident = |files| WorkerOutput::Record(Box::new(ScanRecord::without_incident(&name, files)));
        if !files.iter().any(|file| matches!(file.state, FileState::Read | FileState::Damaged)) {
            return no_incident(files);
        }
        let Ok(judgement) = catch_unwind(AssertUnwindSafe(|| incident.judge())) else {
            let unreadable = |file: &ScannedFile| ScannedFile::new(&file.path, FileState::Unreadable, PANICKED);
            return no_incident(files.iter().map(unreadable).collect());
        };
        let (stamped, mut report) = (judgement.date(modified), judgement.report);
        let written = |time: Timestamp| time.to_string();
        report.time = stamped.map(written).or(report.time).or_else(|| modified.map(written));
        let record = ScanRecord { report, incident: true, files, left_out: None };
        // `--since` cannot rule out a partly read incident: the unread part may be newer.
        let is_whole = !record.files.iter().any(|file| file.state.is_loss());
        if is_whole && record.time().zip(since).is_some_and(|(time, since)| time < since) {
            return WorkerOutput::Filtered(Filtered { older: record.files.len() as u64, ..Filtered::default() });
        }
        WorkerOutput::Record(Box::new(record))
    }
}
