//! `vdiag events`: prints a log's parsed records and exceptions as JSON lines.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufWriter, IsTerminal, Read, Write},
    path::Path,
    process,
};

use anyhow::{Context, ensure};
use serde::Serialize;

use super::options::{Format, Options, Status, is_stdin, print_message, report_error, source_name};
use crate::{
    logs::{
        input::{self, Block},
        parse::{self, Level, Link, Parser, PromptFilter},
    },
    report::redact,
};

/// Beyond this many containers, all open tracebacks are ended, to bound memory.
const MAX_CONTAINERS: usize = 1024;

pub fn run(file: Option<&Path>, options: &Options) -> anyhow::Result<Status> {
    options.require_format("events", &[Format::Human, Format::Json, Format::Jsonl])?;
    ensure!(file.is_some() || !io::stdin().is_terminal(), "`vdiag events` needs a file, or a log on standard input");
    let path = file.unwrap_or(Path::new("-"));
    let name = source_name(path);
    let source: Box<dyn Read> =
        if is_stdin(path) { Box::new(io::stdin().lock()) } else { Box::new(File::open(path).context(name.clone())?) };
    let mut out = BufWriter::new(io::stdout().lock());
    let mut parsers: BTreeMap<String, ContainerParser> = BTreeMap::new();
    let mut prompts = PromptFilter::default();
    let reading = input::read(source, &mut |block| {
        if parsers.len() == MAX_CONTAINERS && !parsers.contains_key(block.container) {
            finish(std::mem::take(&mut parsers), &mut out);
        }
        let parser = parsers.entry(block.container.to_owned()).or_default();
        prompts.pass(&name, block, &mut |block| print_block(parser, block, &mut out));
    });
    finish(parsers, &mut out);
    for note in reading.with_context(|| name.clone())?.notes {
        print_message(&format!("{name}: {note}"));
    }
    Ok(Status::Clean)
}

#[derive(Default)]
struct ContainerParser {
    /// A secret's name or header may be on an earlier line than its value.
    secrets: redact::LineScanner,
    parser: Parser,
}

fn print_block(ContainerParser { secrets, parser }: &mut ContainerParser, block: Block<'_>, out: &mut impl Write) {
    let text = block.text;
    for (offset, line) in (0..).zip(text.strip_suffix(b"\n").unwrap_or(text).split(|&byte| byte == b'\n')) {
        let number = block.first_line + if block.one_line { 0 } else { offset };
        // Secrets are masked before parsing, since events do not come in the order of their lines.
        let line = input::to_text(line);
        let (_, message) = parse::split_prefix(&line);
        let start = nom::Offset::offset(&*line, message);
        let spans = secrets.find(message).into_iter().map(|span| start + span.start..start + span.end);
        let line = redact::masked(&line, spans);
        let fields = block.fields.map(AsRef::as_ref);
        parser.line(number, &line, fields, &mut |event| print_event(block.container, &event, out));
    }
    exit_on_error(out.flush());
}

fn finish(parsers: BTreeMap<String, ContainerParser>, out: &mut impl Write) {
    for (container, ContainerParser { mut parser, .. }) in parsers {
        parser.finish(&mut |event| print_event(&container, &event, out));
    }
    exit_on_error(out.flush());
}

fn print_event(container: &str, event: &parse::Event<'_>, out: &mut impl Write) {
    let container = Some(Masked(container)).filter(|_| !container.is_empty());
    let event = match event {
        parse::Event::Record(record) => EventJson::Record {
            line: record.line,
            container,
            prefix: PrefixJson::from(&record.prefix),
            message: Masked(record.message),
        },
        parse::Event::Exception(exception) => {
            EventJson::Exception { container, exception: ExceptionJson::new(exception, None) }
        }
    };
    exit_on_error(serde_json::to_writer(&mut *out, &event).map_err(io::Error::from).and_then(|()| writeln!(out)));
}

/// The parsers' callbacks cannot return an error, and `| head` has to stop an endless log.
fn exit_on_error(written: io::Result<()>) {
    if let Err(error) = written.context("standard output") {
        process::exit(report_error(&error) as i32);
    }
}

/// Log text, which is written with its secrets masked and its control characters dropped.
struct Masked<'a>(&'a str);

impl Serialize for Masked<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&redact::mask(&redact::printable(self.0)))
    }
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum EventJson<'a> {
    Record {
        line: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        container: Option<Masked<'a>>,
        #[serde(flatten)]
        prefix: PrefixJson<'a>,
        message: Masked<'a>,
    },
    Exception {
        #[serde(skip_serializing_if = "Option::is_none")]
        container: Option<Masked<'a>>,
        #[serde(flatten)]
        exception: ExceptionJson<'a>,
    },
}

/// The fields of a line's prefixes; null where absent.
#[derive(Serialize)]
struct PrefixJson<'a> {
    time: Option<Masked<'a>>,
    level: Option<Level>,
    component: Option<Masked<'a>>,
    process: Option<Masked<'a>>,
    pid: Option<u32>,
    rank: Option<u32>,
    host: Option<Masked<'a>>,
    location: Option<Masked<'a>>,
}

impl<'a> From<&parse::Prefix<'a>> for PrefixJson<'a> {
    fn from(prefix: &parse::Prefix<'a>) -> Self {
        Self {
            time: prefix.time.map(|time| Masked(time.0)),
            level: prefix.level,
            component: prefix.component.map(Masked),
            process: prefix.process.map(Masked),
            pid: prefix.pid,
            rank: prefix.rank,
            host: prefix.host.map(Masked),
            location: prefix.location.map(Masked),
        }
    }
}

#[derive(Serialize)]
struct ExceptionJson<'a> {
    /// In a chain: how this exception led to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<Link>,
    /// The line of its message, or else its first line.
    line: u64,
    first_line: u64,
    #[serde(flatten)]
    prefix: PrefixJson<'a>,
    r#type: Option<Masked<'a>>,
    message: Option<Masked<'a>>,
    detail: Vec<Masked<'a>>,
    frames: Vec<FrameJson<'a>>,
    chain: Vec<ExceptionJson<'a>>,
}

#[derive(Serialize)]
struct FrameJson<'a> {
    file: Masked<'a>,
    line: Option<u32>,
    function: Masked<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<Masked<'a>>,
}

impl<'a> ExceptionJson<'a> {
    fn new(exception: &'a parse::Exception, link: Option<Link>) -> Self {
        let frame = |frame: &'a parse::Frame| FrameJson {
            file: Masked(&frame.file),
            line: frame.line,
            function: Masked(&frame.function),
            code: frame.code.as_deref().map(Masked),
        };
        let stated = exception.lines.first();
        Self {
            link,
            line: stated.map_or(exception.first_line, |line| line.number),
            first_line: exception.first_line,
            prefix: PrefixJson::from(&exception.prefix.convert()),
            r#type: Some(Masked(&exception.type_name)).filter(|name| !name.0.is_empty()),
            message: stated.map(|line| Masked(&line.text)),
            detail: exception.lines.iter().skip(1).map(|line| Masked(&line.text)).collect(),
            frames: exception.frames.iter().map(frame).collect(),
            chain: exception.chain.iter().map(|(link, member)| Self::new(member, Some(*link))).collect(),
        }
    }
}
