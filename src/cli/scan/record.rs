//! One line of `scan --format jsonl`. Users store these, so fields and values may only be added.

use std::{fmt::Display, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::shard::Shard;
use crate::{
    logs::input::{BinaryType, InputError},
    report::{Report, clean},
};

const MAX_PATH_CHARS: usize = 4000;
const MAX_REASON_CHARS: usize = 400;

/// A report and the files that it covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanRecord {
    #[serde(flatten)]
    pub report: Report,
    /// False if nothing could be read from the files. Only written when false.
    #[serde(default = "yes", skip_serializing_if = "bool::clone")]
    pub incident: bool,
    /// In the order read. Empty for a report from `vdiag --format json`.
    #[serde(default)]
    pub files: Vec<ScannedFile>,
    /// Set on the last record of a filtered scan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Filtered>,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScannedFile {
    pub path: String,
    pub state: FileState,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FileState {
    Read,
    /// Diagnosed from the part before the damage.
    Damaged,
    Unreadable,
    Binary,
    Empty,
    /// Deliberately not read. Also stands for any state that a later release adds.
    #[serde(other)]
    Skipped,
}

impl FileState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the unread part could hide a failure.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::Damaged | Self::Unreadable)
    }
}

/// Why a file was not read to its end.
#[derive(Clone, Debug)]
pub struct NotRead {
    pub state: FileState,
    pub reason: String,
}

impl NotRead {
    pub fn skipped(reason: &str) -> Self {
        Self { state: FileState::Skipped, reason: reason.to_owned() }
    }

    pub fn unreadable(reason: impl Display) -> Self {
        Self { state: FileState::Unreadable, reason: reason.to_string() }
    }
}

impl From<InputError> for NotRead {
    fn from(error: InputError) -> Self {
        match error {
            InputError::Binary(BinaryType::Archive(kind)) => {
                Self::unreadable(format!("a {kind} archive that a scan does not open here: unpack it first"))
            }
            InputError::Binary(BinaryType::Other(what)) => Self { state: FileState::Binary, reason: what.to_owned() },
            InputError::Binary(packed) => Self::unreadable(packed),
            other => Self::unreadable(other),
        }
    }
}

impl ScannedFile {
    pub fn new(path: &str, state: FileState, reason: &str) -> Self {
        Self { path: clean(path, MAX_PATH_CHARS), state, reason: clean(reason, MAX_REASON_CHARS) }
    }
}

/// Counts the files that filters left out, which get no record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filtered {
    pub excluded: u64,
    /// From before `--since`.
    pub older: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// A hash of the paths given, which the shards of one scan share.
    pub paths: String,
}

impl Filtered {
    pub fn add<'a>(&mut self, others: impl IntoIterator<Item = &'a Self>) {
        for other in others {
            self.excluded = self.excluded.saturating_add(other.excluded);
            self.older = self.older.saturating_add(other.older);
        }
    }

    /// For two scans of the same files, which must not be counted twice.
    pub fn keep_max(&mut self, other: &Self) {
        self.excluded = self.excluded.max(other.excluded);
        self.older = self.older.max(other.older);
    }
}

impl ScanRecord {
    pub fn without_incident(source: &str, files: Vec<ScannedFile>) -> Self {
        let summary =
            files.first().map_or("no file in this scan".to_owned(), |file| format!("not read: {}", file.reason));
        Self { report: Report::unknown(source, &summary), incident: false, files, left_out: None }
    }

    pub fn not_read(name: &str, problem: &NotRead) -> Self {
        Self::without_incident(name, vec![ScannedFile::new(name, problem.state, &problem.reason)])
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.report.time.as_deref()?.parse().ok()
    }
}

/// Saves memory while a record waits to be written in order.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CompressedRecord(Box<[u8]>);

impl CompressedRecord {
    pub fn new(record: &ScanRecord) -> io::Result<Self> {
        Ok(Self(zstd::bulk::compress(&serde_json::to_vec(record)?, 1)?.as_slice().into()))
    }

    pub fn decompress(&self) -> io::Result<ScanRecord> {
        Ok(serde_json::from_slice(&zstd::decode_all(&*self.0)?)?)
    }
}
