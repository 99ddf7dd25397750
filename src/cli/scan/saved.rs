//! Reads saved records for `vdiag merge`. They may come from another release, and are untrusted input.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    format::{LISTS_RECORDS, ScanOutput},
    record::{CompressedRecord, Filtered, NotRead, ScanRecord},
    sniff,
};
use crate::{
    cli::options::{Options, Status, is_stdin, print_message, source_name},
    report::{Confidence, Outcome, Role, SCHEMA, clean, words::counted},
};

/// Far above any report, even one with a 1 MiB launch in each fix.
const MAX_RECORD_BYTES: u64 = 32 << 20;
const RECORD_PREFIX: &[u8] = b"{\"schema\":";
const MISSING_SHARDS_NAMED: usize = 20;

type RecordSink<'a> = dyn FnMut(ScanRecord) -> io::Result<()> + 'a;

/// Joins saved records into those that one scan would have given.
#[derive(Default)]
struct Merge {
    hasher: RandomState,
    /// The hash of each record so far.
    seen: HashSet<u64>,
    /// How many different records each source has.
    sources: HashMap<u64, u32>,
    /// By the paths scanned and the number of shards, then by shard.
    left_out: BTreeMap<(String, u32), BTreeMap<u32, Filtered>>,
    /// What is missing from the saved scans.
    gaps: Vec<String>,
}

/// Prints each distinct record, sorted by path, or else their summary.
pub fn merge(paths: &[PathBuf], options: &Options) -> anyhow::Result<Status> {
    let (mut merge, mut output) = (Merge::default(), ScanOutput::start(options)?);
    let in_order = LISTS_RECORDS.contains(&options.format);
    let mut waiting = Vec::new();
    for path in paths {
        merge.read(path, &mut |record| {
            if !in_order {
                return output.write(record);
            }
            waiting.push((record.report.source.clone(), CompressedRecord::new(&record)?));
            Ok(())
        })?;
    }
    waiting.sort();
    let last = waiting.pop().map(|(_, compressed)| compressed.decompress()).transpose()?;
    waiting.into_iter().try_for_each(|(_, compressed)| output.write(compressed.decompress()?))?;
    let left_out = merge.left_out();
    if let Some(last) = last.or_else(|| left_out.as_ref().map(|_| ScanRecord::without_incident("", Vec::new()))) {
        output.write(ScanRecord { left_out, ..last })?;
    }
    // Records may be merged again later with the missing shard, so only a summary lists the gap.
    if !in_order {
        merge.gaps.iter().try_for_each(|gap| output.write(ScanRecord::not_read("merge", &NotRead::unreadable(gap))))?;
    }
    let status = output.finish(!merge.gaps.is_empty())?;
    merge.gaps.iter().filter(|_| in_order).for_each(|gap| print_message(gap));
    let repeated = merge.sources.values().filter(|&&records| records > 1).count() as u64;
    if repeated > 0 {
        let sources = counted(repeated, "source");
        print_message(&format!("reports that differ were saved for {sources}; each counts as an incident"));
    }
    Ok(status)
}

impl Merge {
    /// Fails only if `write` does. A read error becomes an `unreadable` record.
    fn read(&mut self, path: &Path, write: &mut RecordSink<'_>) -> io::Result<()> {
        let name = source_name(path);
        let opened = if is_stdin(path) {
            sniff::decompressed(io::stdin())
        } else {
            File::open(path).and_then(sniff::decompressed)
        };
        let mut reader = match opened {
            Ok(reader) => BufReader::new(reader),
            Err(error) => return self.add(ScanRecord::not_read(&name, &NotRead::unreadable(error)), write),
        };
        let (mut line, mut first_fault, mut faults) = (1, None, 0);
        let mut note_fault = |line: usize, error: anyhow::Error| {
            faults += 1;
            first_fault.get_or_insert(format!("line {line}: {error:#}"));
        };
        while let Some(text) = read_record(&mut reader).map_err(|error| note_fault(line, error)).ok().flatten() {
            match parse(&text) {
                Ok(record) => self.add(record, write)?,
                Err(_) if text.trim_ascii().is_empty() => {}
                Err(error) if self.recover_last(&text, write)? || is_cut_short(&text, &error) => {
                    self.gaps.push(format!("{name}:{line} is cut short, as by an interrupted scan, and is left out"));
                }
                Err(error) => note_fault(line, error),
            }
            line += memchr::memchr_iter(b'\n', &text).count();
        }
        let Some(fault) = first_fault else { return Ok(()) };
        let problem = NotRead::unreadable(format!("no report in {}, first on {fault}", counted(faults, "line")));
        self.add(ScanRecord::not_read(&name, &problem), write)
    }

    /// Where files were joined with `cat`, a whole record can follow a truncated one on the same line.
    fn recover_last(&mut self, text: &[u8], write: &mut RecordSink<'_>) -> io::Result<bool> {
        let start = memchr::memmem::rfind(text, RECORD_PREFIX).filter(|&start| start > 0);
        let Some(record) = start.and_then(|start| parse(&text[start..]).ok()) else { return Ok(false) };
        self.add(record, write).map(|()| true)
    }

    fn add(&mut self, mut record: ScanRecord, write: &mut RecordSink<'_>) -> io::Result<()> {
        if let Some(left_out) = record.left_out.take() {
            let (number, of) = left_out.shard.map_or((1, 1), |shard| (shard.number, shard.of));
            let known = self.left_out.entry((left_out.paths.clone(), of)).or_default().entry(number).or_default();
            known.keep_max(&left_out);
        }
        let says_nothing = !record.incident && record.files.is_empty();
        if says_nothing || !self.seen.insert(self.hasher.hash_one(serde_json::to_vec(&record)?)) {
            return Ok(());
        }
        if record.incident && !record.files.is_empty() {
            *self.sources.entry(self.hasher.hash_one(&record.report.source)).or_default() += 1;
        }
        write(record)
    }

    /// Sums the filters' counts over shards, counting repeated scans of the same paths once, and notes missing shards.
    fn left_out(&mut self) -> Option<Filtered> {
        let mut by_paths: BTreeMap<&str, Filtered> = BTreeMap::new();
        let mut by_count: BTreeMap<u32, HashSet<u32>> = BTreeMap::new();
        for ((paths, of), shards) in &self.left_out {
            let mut sum = Filtered::default();
            sum.add(shards.values());
            by_paths.entry(paths).or_default().keep_max(&sum);
            by_count.entry(*of).or_default().extend(shards.keys());
        }
        for (of, ended) in by_count.into_iter().filter(|(of, ended)| ended.len() < *of as usize) {
            let missing = (1..=of).filter(|number| !ended.contains(number)).take(MISSING_SHARDS_NAMED);
            let missing = missing.map(|number| format!("{number}/{of}")).join(", ");
            let count = counted(u64::from(of) - ended.len() as u64, "shard");
            self.gaps.push(format!("the summary is incomplete: {count} missing or interrupted ({missing})"));
        }
        let mut total = Filtered { paths: by_paths.keys().join("+"), ..Filtered::default() };
        total.add(by_paths.values());
        (total.excluded > 0 || total.older > 0).then_some(total)
    }
}

fn is_cut_short(text: &[u8], error: &anyhow::Error) -> bool {
    text.starts_with(b"{") && error.downcast_ref().is_some_and(serde_json::Error::is_eof)
}

/// Reads one line, or all the lines of an indented object. `None` at the end.
fn read_record(reader: impl BufRead) -> anyhow::Result<Option<Vec<u8>>> {
    let (mut reader, mut text) = (reader.take(MAX_RECORD_BYTES), Vec::new());
    reader.read_until(b'\n', &mut text)?;
    if let Some(rest) = text.strip_prefix("\u{feff}".as_bytes()) {
        text = rest.to_vec();
    }
    if text.trim_ascii_end() == b"{" {
        while reader.read_until(b'\n', &mut text)? > 0 && !text.trim_ascii_end().ends_with(b"\n}") {}
    }
    ensure!(reader.limit() > 0, "longer than {} MiB, which is the limit", MAX_RECORD_BYTES >> 20);
    Ok((!text.is_empty()).then_some(text))
}

fn parse(text: &[u8]) -> anyhow::Result<ScanRecord> {
    let mut value: Value = serde_json::from_slice(text.trim_ascii_end())?;
    ensure!(value.get("causes").is_none(), "it is a summary; merge takes the output of `--format jsonl`");
    let schema = value.get("schema").and_then(Value::as_u64).context("it has no `schema`")?;
    ensure!(schema <= u64::from(SCHEMA), "its schema is {schema}, which needs a later vdiag");
    replace_unknown::<Outcome>(&mut value, "outcome", "unknown");
    for diagnosis in value.get_mut("diagnoses").and_then(Value::as_array_mut).into_iter().flatten() {
        replace_unknown::<Role>(diagnosis, "role", "warning");
        replace_unknown::<Confidence>(diagnosis, "confidence", "low");
    }
    clean_strings(&mut value);
    let mut record: ScanRecord = serde_json::from_value(value)?;
    record.report.sanitize();
    record.report.time = record.report.time.take().filter(|time| time.parse::<jiff::Timestamp>().is_ok());
    Ok(record)
}

/// Replaces an enum value that only a later release knows.
fn replace_unknown<T: DeserializeOwned>(object: &mut Value, field: &str, instead: &str) {
    if let Some(value) = object.get_mut(field).filter(|value| value.is_string() && T::deserialize(&**value).is_err()) {
        *value = json!(instead);
    }
}

/// Masks secrets and drops control characters in every string, since any of them may have been edited.
fn clean_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = clean(text, usize::MAX),
        Value::Array(items) => items.iter_mut().for_each(clean_strings),
        Value::Object(fields) => {
            // A launch keeps its tabs, and is cleaned with its report.
            let is_launch = fields.contains_key("language") && !fields.contains_key("line");
            let others = fields.iter_mut().filter(|(name, _)| !is_launch || *name != "text");
            others.for_each(|(_, field)| clean_strings(field));
        }
        _ => {}
    }
}
