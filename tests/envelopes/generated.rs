//! Every log of the corpus keeps its verdict in forms that are made up at random, and so can have no name.

use std::fs;

use fastrand::Rng;
use jiff::Timestamp;
use rayon::prelude::*;
use serde_json::{Map, Value, json};
use vdiag::{Catalogue, Incident, Outcome};

const FORMS_OF_EACH_KIND: u64 = 3;
const DATES: &[&str] = &[
    "%Y-%m-%dT%H:%M:%S%.3fZ",
    "%Y-%m-%d %H:%M:%S +0000",
    "%m/%d/%Y, %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S",
    "%b %d, %Y @ %H:%M:%S%.3f",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%d/%b/%Y:%H:%M:%S",
    "%b %d %H:%M:%S",
    "%s",
];

/// A field's value on each line, given the line's index and text.
type Field = Box<dyn Fn(usize, &str) -> String>;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn word(rng: &mut Rng) -> String {
    (0..rng.usize(5..9)).map(|_| rng.lowercase()).collect()
}

/// Where times are coarse, lines tie, though not all of them.
fn time(rng: &mut Rng) -> Field {
    let (format, step) = (pick(rng, DATES), pick(rng, &[400, 1000, 61_000]));
    Box::new(move |index, _| {
        Timestamp::from_millisecond(1_778_486_400_900 + step * index as i64).unwrap().strftime(format).to_string()
    })
}

/// A time, and some of what else collectors add.
fn fields(rng: &mut Rng) -> Vec<Field> {
    let (pod, seed) = (format!("{}-{}", word(rng), rng.u32(..99_999)), rng.u64(..));
    let mut fields: Vec<Field> = vec![
        Box::new(move |_, _| pod.clone()),
        Box::new(|_, line| if line.contains("INFO") { "stdout" } else { "stderr" }.to_owned()),
        Box::new(move |index, _| format!("{:x}", Rng::with_seed(seed + index as u64).u64(..) | 1 << 60)),
        Box::new(|index, _| (index + 98).to_string()),
    ];
    fields.retain(|_| rng.bool());
    fields.push(time(rng));
    rng.shuffle(&mut fields);
    fields
}

fn listed<T>(rng: &mut Rng, lines: &[&str], each: impl Fn(usize, &str) -> T) -> Vec<T> {
    let mut entries: Vec<T> = lines.iter().enumerate().map(|(index, line)| each(index, line)).collect();
    if rng.bool() {
        entries.reverse();
    }
    entries
}

fn prefixed(rng: &mut Rng, lines: &[&str]) -> String {
    let (before, after) = pick(rng, &[("", " "), ("", "\t"), ("", " | "), ("[", "] ")]);
    let fields = fields(rng);
    let prefix = |index, line: &str| {
        fields.iter().fold(String::new(), |prefix, field| prefix + before + &field(index, line) + after)
    };
    listed(rng, lines, |index, line| format!("{}{line}\n", prefix(index, line))).concat()
}

fn with_text(rng: &mut Rng) -> Vec<(String, Field)> {
    let mut fields = fields(rng);
    fields.insert(rng.usize(..=fields.len()), Box::new(|_, line| line.to_owned()));
    fields.into_iter().map(|field| (word(rng), field)).collect()
}

fn nested(mut value: Value, keys: &[String]) -> Value {
    for key in keys {
        value = json!({key: value});
    }
    value
}

fn as_json(rng: &mut Rng, lines: &[&str]) -> String {
    let keys = |rng: &mut Rng| (0..rng.usize(..3)).map(|_| word(rng)).collect::<Vec<_>>();
    let fields: Vec<_> = with_text(rng).into_iter().map(|(name, field)| (name, keys(rng), field)).collect();
    let records = listed(rng, lines, |index, line| {
        let members = fields.iter().map(|(name, keys, field)| (name.clone(), nested(field(index, line).into(), keys)));
        Value::Object(members.collect::<Map<_, _>>())
    });
    match rng.u8(..3) {
        0 => records.iter().fold(String::new(), |text, record| text + &record.to_string() + "\n"),
        1 => nested(records.into(), &keys(rng)).to_string(),
        _ => format!("{:#}", nested(records.into(), &keys(rng))),
    }
}

fn as_csv(rng: &mut Rng, lines: &[&str]) -> String {
    let fields = with_text(rng);
    let title = pick(rng, &["", "\u{feff}", "Log export\r\n\r\n"]);
    let mut writer = csv::WriterBuilder::new();
    writer.delimiter(pick(rng, b",;\t")).terminator(csv::Terminator::CRLF);
    let mut writer = writer
        .quote_style(pick(rng, &[csv::QuoteStyle::Always, csv::QuoteStyle::Necessary]))
        .from_writer(Vec::from(title));
    writer.write_record(fields.iter().map(|(name, _)| name)).unwrap();
    for row in listed(rng, lines, |index, line| fields.iter().map(|(_, field)| field(index, line)).collect::<Vec<_>>())
    {
        writer.write_record(row).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

/// One break alone could be the end of the longest line, so the screen is narrow enough for several.
fn wrapped(rng: &mut Rng, lines: &[&str]) -> String {
    let mut widths: Vec<_> = lines.iter().map(|line| line.chars().count()).collect();
    widths.sort_unstable_by(|a, b| b.cmp(a));
    let widest = (widths[0] / 3).max(widths.get(5).map_or(0, |width| width.saturating_sub(1))).min(200);
    let width = if widest < 60 { 80 } else { rng.usize(60..=widest) };
    let rows = lines.iter().flat_map(|line| {
        line.chars()
            .enumerate()
            .flat_map(|(at, c)| (at > 0 && at % width == 0).then_some('\n').into_iter().chain([c]))
            .chain(['\n'])
    });
    rows.collect()
}

fn verdict(catalogue: &Catalogue, text: &str) -> (Outcome, Option<(String, String)>) {
    let mut incident = Incident::new(catalogue, "log");
    incident.read("log", text.as_bytes()).unwrap();
    let report = incident.report();
    (report.outcome, report.root().map(|root| (root.rule.clone(), root.kind.clone())))
}

#[test]
fn a_log_keeps_its_verdict_in_any_form() {
    type Form = fn(&mut Rng, &[&str]) -> String;
    const KINDS: [Form; 4] = [prefixed, as_json, as_csv, wrapped];
    let logs = super::corpus();
    let catalogue = Catalogue::builtin();
    let differences = logs.par_iter().flat_map_iter(|path| {
        let log = encoding_rs::UTF_8.decode(&fs::read(path).unwrap()).0.into_owned();
        let (plain, lines) = (verdict(&catalogue, &log), log.lines().collect::<Vec<_>>());
        // By its name, so that a new log changes no other's forms.
        let seed = path
            .file_name()
            .unwrap()
            .as_encoded_bytes()
            .iter()
            .fold(0_u64, |seed, &byte| seed.wrapping_mul(31) ^ u64::from(byte));
        let mut rng = Rng::with_seed(seed);
        let forms: Vec<_> = (0..FORMS_OF_EACH_KIND).flat_map(|_| KINDS).map(|form| form(&mut rng, &lines)).collect();
        let differing =
            forms.iter().map(|form| (verdict(&catalogue, form), form)).filter(|(verdict, _)| *verdict != plain);
        differing
            .map(|(verdict, form)| format!("{}: {verdict:?}, not {plain:?}, as\n{form:.400}\n\n", path.display()))
            .collect::<Vec<_>>()
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}
