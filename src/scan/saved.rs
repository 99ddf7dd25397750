//! Reads saved records and reports back. They may come from any release, or from nobody's vdiag.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    record::{LeftOut, Packed, Problem, Record},
    sniff, walk,
};
use crate::report::{Confidence, Outcome, Role, SCHEMA, clean, words::counted};

/// Far above any report, even one with a 1 MiB launch in each fix.
const LONGEST_RECORD: u64 = 32 << 20;
const RECORD_OPENING: &[u8] = b"{\"schema\":";
const MISSING_SHARDS_NAMED: usize = 20;

/// Joins saved records into those that one scan would have given.
#[derive(Debug, Default)]
struct Merge {
    seen: HashSet<u64>,
    /// How many different records each source has.
    sources: HashMap<u64, u32>,
    /// By the paths scanned and the number of shards, then by shard.
    left_out: BTreeMap<(String, u32), BTreeMap<u32, LeftOut>>,
    /// What is missing from the saved scans.
    gaps: Vec<String>,
}

/// What the user should know of a merge.
#[derive(Debug)]
pub struct Merged {
    pub warnings: Vec<String>,
    /// A shard is missing or was cut short.
    pub is_incomplete: bool,
}

type Writer<'a> = dyn FnMut(Record) -> io::Result<()> + 'a;

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Hands each distinct record to `write`, in path order if asked.
pub fn merge(paths: &[PathBuf], in_order: bool, write: &mut Writer<'_>) -> io::Result<Merged> {
    let mut merge = Merge::default();
    let mut waiting = Vec::new();
    for path in paths {
        merge.read(path, &mut |record| {
            if !in_order {
                return write(record);
            }
            waiting.push((record.report.source.clone(), Packed::new(&record)?));
            Ok(())
        })?;
    }
    waiting.sort();
    let last = waiting.pop().map(|(_, packed)| packed.open()).transpose()?;
    waiting.into_iter().try_for_each(|(_, packed)| write(packed.open()?))?;
    let left_out = merge.left_out();
    if let Some(last) = last.or_else(|| left_out.as_ref().map(|_| Record::without_incident("", Vec::new()))) {
        write(Record { left_out, ..last })?;
    }
    // A list of records may be merged again with the missing shard, so only a summary gets a row for it.
    if !in_order {
        merge.gaps.iter().try_for_each(|gap| write(unreadable("merge", &Problem::unreadable(gap))))?;
    }
    let (is_incomplete, mut warnings) = (!merge.gaps.is_empty(), if in_order { merge.gaps } else { Vec::new() });
    let repeated = merge.sources.values().filter(|&&records| records > 1).count() as u64;
    if repeated > 0 {
        let sources = counted(repeated, "source");
        warnings.push(format!("reports that differ were saved for {sources}; each counts as an incident"));
    }
    Ok(Merged { warnings, is_incomplete })
}

impl Merge {
    /// Fails only if writing does: what cannot be read becomes a record that says so.
    fn read(&mut self, path: &Path, write: &mut Writer<'_>) -> io::Result<()> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "stdin".to_owned() } else { walk::name_of(path) };
        let opened =
            if is_stdin { sniff::decompressed(io::stdin()) } else { File::open(path).and_then(sniff::decompressed) };
        let mut lines = match opened {
            Ok(reader) => Lines { reader: BufReader::new(reader), number: 0 },
            Err(error) => return self.take(unreadable(&name, &Problem::from(error)), write),
        };
        let (mut text, mut first_fault, mut faults) = (Vec::new(), None, 0);
        loop {
            let (line, read) = (lines.number + 1, lines.next(&mut text));
            let fault = match &read {
                Err(error) => error.to_string(),
                Ok(()) if text.is_empty() => break,
                Ok(()) if text.trim_ascii().is_empty() => continue,
                Ok(()) => match parse(&text) {
                    Ok(record) => {
                        self.take(record, write)?;
                        continue;
                    }
                    Err(error) if self.salvage(&text, write)? || is_cut_short(&text, &error) => {
                        self.gaps
                            .push(format!("{name}:{line} is cut short, as by an interrupted scan, and is left out"));
                        continue;
                    }
                    Err(error) => format!("{error:#}"),
                },
            };
            faults += 1;
            first_fault.get_or_insert(format!("line {line}: {fault}"));
            if read.is_err() {
                break;
            }
        }
        let Some(fault) = first_fault else { return Ok(()) };
        let problem = Problem::unreadable(format!("no report in {}, first on {fault}", counted(faults, "line")));
        self.take(unreadable(&name, &problem), write)
    }

    /// Where files were joined with `cat`, a whole record can follow a cut one on the same line.
    fn salvage(&mut self, text: &[u8], write: &mut Writer<'_>) -> io::Result<bool> {
        let start = memchr::memmem::rfind(text, RECORD_OPENING).filter(|&start| start > 0);
        let Some(record) = start.and_then(|start| parse(&text[start..]).ok()) else { return Ok(false) };
        self.take(record, write).map(|()| true)
    }

    fn take(&mut self, mut record: Record, write: &mut Writer<'_>) -> io::Result<()> {
        if let Some(left_out) = record.left_out.take() {
            let (number, of) = left_out.shard.map_or((1, 1), |shard| (shard.number, shard.of));
            let known = self.left_out.entry((left_out.paths.clone(), of)).or_default().entry(number).or_default();
            (known.excluded, known.older) = (known.excluded.max(left_out.excluded), known.older.max(left_out.older));
        }
        let says_nothing = !record.incident && record.files.is_empty();
        if says_nothing || !self.seen.insert(hash_of(serde_json::to_vec(&record)?)) {
            return Ok(());
        }
        if record.incident && !record.files.is_empty() {
            *self.sources.entry(hash_of(&record.report.source)).or_default() += 1;
        }
        write(record)
    }

    /// The shards of a scan add up, but the same paths scanned twice over do not.
    fn left_out(&mut self) -> Option<LeftOut> {
        let mut by_paths: BTreeMap<&str, LeftOut> = BTreeMap::new();
        let mut by_count: BTreeMap<u32, HashSet<u32>> = BTreeMap::new();
        for ((paths, of), shards) in &self.left_out {
            let mut sum = LeftOut::default();
            shards.values().for_each(|shard| sum.add(shard));
            let known = by_paths.entry(paths).or_default();
            (known.excluded, known.older) = (known.excluded.max(sum.excluded), known.older.max(sum.older));
            by_count.entry(*of).or_default().extend(shards.keys());
        }
        for (of, ended) in by_count.into_iter().filter(|(of, ended)| ended.len() < *of as usize) {
            let missing = (1..=of).filter(|number| !ended.contains(number)).take(MISSING_SHARDS_NAMED);
            let missing: Vec<String> = missing.map(|number| format!("{number}/{of}")).collect();
            let count = counted(u64::from(of) - ended.len() as u64, "shard");
            self.gaps
                .push(format!("the summary is incomplete: {count} missing or interrupted ({})", missing.join(", ")));
        }
        let mut total = LeftOut { paths: by_paths.keys().copied().collect::<Vec<_>>().join("+"), ..LeftOut::default() };
        by_paths.values().for_each(|scan| total.add(scan));
        (total.excluded > 0 || total.older > 0).then_some(total)
    }
}

fn unreadable(name: &str, problem: &Problem) -> Record {
    Record::without_incident(name, vec![problem.of(name)])
}

fn is_cut_short(text: &[u8], error: &anyhow::Error) -> bool {
    text.starts_with(b"{") && error.downcast_ref().is_some_and(serde_json::Error::is_eof)
}

struct Lines<R> {
    reader: R,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    /// One line, or all the lines of an indented object. `text` is left empty at the end.
    fn next(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        text.clear();
        self.append(text)?;
        if let Some(rest) = text.strip_prefix("\u{feff}".as_bytes()) {
            *text = rest.to_vec();
        }
        if text.trim_ascii_end() == b"{" {
            while self.append(text)? > 0 && !text.trim_ascii_end().ends_with(b"\n}") {}
        }
        Ok(())
    }

    fn append(&mut self, text: &mut Vec<u8>) -> io::Result<usize> {
        let room = LONGEST_RECORD - text.len() as u64;
        let count = self.reader.by_ref().take(room).read_until(b'\n', text)?;
        self.number += 1;
        if count as u64 == room {
            return Err(io::Error::other(format!("longer than {} MiB, which is the limit", LONGEST_RECORD >> 20)));
        }
        Ok(count)
    }
}

fn parse(text: &[u8]) -> anyhow::Result<Record> {
    let mut value: Value = serde_json::from_slice(text.trim_ascii_end())?;
    ensure!(value.get("causes").is_none(), "it is a summary; merge takes the output of `--format jsonl`");
    let schema = value.get("schema").and_then(Value::as_u64).context("it has no `schema`")?;
    ensure!(schema <= u64::from(SCHEMA), "its schema is {schema}, which needs a later vdiag");
    settle::<Outcome>(&mut value, "outcome", "unknown");
    for diagnosis in value.get_mut("diagnoses").and_then(Value::as_array_mut).into_iter().flatten() {
        settle::<Role>(diagnosis, "role", "warning");
        settle::<Confidence>(diagnosis, "confidence", "low");
    }
    disarm(&mut value);
    let mut record: Record = serde_json::from_value(value)?;
    record.report.sanitize();
    record.report.time = record.report.time.take().filter(|time| time.parse::<jiff::Timestamp>().is_ok());
    Ok(record)
}

/// Replaces a value that a later release has added.
fn settle<T: DeserializeOwned>(object: &mut Value, field: &str, instead: &str) {
    if let Some(value) = object.get_mut(field).filter(|value| value.is_string() && T::deserialize(&**value).is_err()) {
        *value = json!(instead);
    }
}

/// Cleans every string, also those that in a fresh report come from the rules alone.
fn disarm(value: &mut Value) {
    match value {
        Value::String(text) => *text = clean(text, usize::MAX),
        Value::Array(items) => items.iter_mut().for_each(disarm),
        Value::Object(fields) => {
            // A launch keeps its tabs, and is cleaned with its report.
            let is_launch = fields.contains_key("language") && !fields.contains_key("line");
            fields.iter_mut().filter(|(name, _)| !is_launch || *name != "text").for_each(|(_, field)| disarm(field));
        }
        _ => {}
    }
}
