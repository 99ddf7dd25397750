//! `vdiag events`: prints what the parser makes of a log, one JSON object to a line.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    fs::File,
    io::{self, BufWriter, IsTerminal, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use serde::Serialize;

use super::{Format, Options, Status, complain};
use crate::{
    input::{self, Block},
    parse::{self, Level, Link, Parser, PromptFilter},
    safe,
};

/// Beyond this many containers, all open tracebacks are ended, to bound memory.
const MOST_CONTAINERS: usize = 1024;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The log; standard input if none, or for `-`
    file: Option<PathBuf>,
}

pub fn run(args: &Args, options: &Options) -> anyhow::Result<Status> {
    options.require_format("events", &[Format::Human, Format::Json, Format::Jsonl])?;
    let (name, source): (String, Box<dyn Read>) = match args.file.as_deref() {
        None if io::stdin().is_terminal() => bail!("`vdiag events` needs a file, or a log on standard input"),
        Some(path) if path != Path::new("-") => {
            let name = path.display().to_string();
            let file = File::open(path).with_context(|| name.clone())?;
            (name, Box::new(file))
        }
        _ => ("stdin".to_owned(), Box::new(io::stdin().lock())),
    };
    let failure = OnceCell::new();
    let mut printer = Printer { out: BufWriter::new(io::stdout().lock()), failure: &failure, lines: BTreeMap::new() };
    let mut parsers = BTreeMap::new();
    let reading = input::read(Until { source, failure: &failure }, &mut |block| {
        if !parsers.contains_key(block.container) {
            if parsers.len() == MOST_CONTAINERS {
                printer.finish(std::mem::take(&mut parsers));
            }
            parsers.insert(block.container.to_owned(), (PromptFilter::default(), Parser::default()));
        }
        if let Some((prompts, parser)) = parsers.get_mut(block.container) {
            printer.block(parser, Block { text: &prompts.apply(block.text), ..block });
        }
    });
    printer.finish(parsers);
    drop(printer);
    if let Some(error) = failure.into_inner() {
        return Err(error).context("standard output");
    }
    for note in reading.with_context(|| name.clone())?.notes {
        complain(&format!("{name}: {note}"));
    }
    Ok(Status::Clean)
}

/// Ends the input once the output has failed, so that `| head` stops an endless log.
struct Until<'a> {
    source: Box<dyn Read>,
    failure: &'a OnceCell<io::Error>,
}

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.failure.get().is_some() { Ok(0) } else { self.source.read(buffer) }
    }
}

struct Printer<'a, W> {
    out: W,
    /// By container, since a secret's name or header may be on an earlier line than its value.
    lines: BTreeMap<String, safe::Lines>,
    failure: &'a OnceCell<io::Error>,
}

impl<W: Write> Printer<'_, W> {
    fn block(&mut self, parser: &mut Parser, block: Block<'_>) {
        let lines = block.text.strip_suffix(b"\n").unwrap_or(block.text).split(|&byte| byte == b'\n');
        for (offset, line) in (0..).zip(lines) {
            let number = block.first_line + if block.one_line { 0 } else { offset };
            let line = self.masked(block.container, line);
            parser.line(number, line.as_bytes(), &mut |event| self.event(block.container, &event));
        }
        self.attempt(W::flush);
    }

    fn finish(&mut self, parsers: BTreeMap<String, (PromptFilter, Parser)>) {
        for (container, (_, mut parser)) in parsers {
            parser.finish(&mut |event| self.event(&container, &event));
        }
        self.lines.clear();
        self.attempt(W::flush);
    }

    /// Lines are masked before they are parsed, since events do not come in the order of their lines.
    fn masked(&mut self, container: &str, line: &[u8]) -> String {
        let line = input::to_text(line);
        let (_, message) = parse::split_prefix(&line);
        let start = nom::Offset::offset(&*line, message);
        let spans = self.lines.entry(container.to_owned()).or_default().find(message);
        safe::masked(&line, spans.into_iter().map(|span| start + span.start..start + span.end)).into_owned()
    }

    fn event(&mut self, container: &str, event: &parse::Event<'_>) {
        let container = Some(Text(container)).filter(|_| !container.is_empty());
        let event = match event {
            parse::Event::Record(record) => Event::Record {
                line: record.line,
                container,
                writer: Writer::from(&record.prefix),
                message: Text(record.message),
            },
            parse::Event::Exception(exception) => {
                Event::Exception { container, exception: Exception::new(exception, None) }
            }
        };
        self.attempt(|out| {
            serde_json::to_writer(&mut *out, &event)?;
            out.write_all(b"\n")
        });
    }

    fn attempt(&mut self, write: impl FnOnce(&mut W) -> io::Result<()>) {
        if self.failure.get().is_none()
            && let Err(error) = write(&mut self.out)
        {
            self.failure.get_or_init(|| error);
        }
    }
}

/// Log text, which is written with its secrets masked and its control characters dropped.
struct Text<'a>(&'a str);

impl Serialize for Text<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&safe::mask(&safe::printable(self.0)))
    }
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Event<'a> {
    Record {
        line: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        container: Option<Text<'a>>,
        #[serde(flatten)]
        writer: Writer<'a>,
        message: Text<'a>,
    },
    Exception {
        #[serde(skip_serializing_if = "Option::is_none")]
        container: Option<Text<'a>>,
        #[serde(flatten)]
        exception: Exception<'a>,
    },
}

/// What the prefixes say; null where they do not.
#[derive(Serialize)]
struct Writer<'a> {
    time: Option<Text<'a>>,
    level: Option<&'static str>,
    component: Option<Text<'a>>,
    process: Option<Text<'a>>,
    pid: Option<u32>,
    rank: Option<u32>,
    host: Option<Text<'a>>,
    location: Option<Text<'a>>,
}

impl<'a> From<&parse::Prefix<'a>> for Writer<'a> {
    fn from(prefix: &parse::Prefix<'a>) -> Self {
        Self {
            time: prefix.time.map(Text),
            level: prefix.level.map(|level| match level {
                Level::Debug => "debug",
                Level::Info => "info",
                Level::Warning => "warning",
                Level::Error => "error",
                Level::Fatal => "fatal",
            }),
            component: prefix.component.map(Text),
            process: prefix.process.map(Text),
            pid: prefix.pid,
            rank: prefix.rank,
            host: prefix.host.map(Text),
            location: prefix.location.map(Text),
        }
    }
}

#[derive(Serialize)]
struct Exception<'a> {
    /// In a chain: how this exception led to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<&'static str>,
    /// The line that states it, or failing that the first.
    line: u64,
    first_line: u64,
    #[serde(flatten)]
    writer: Writer<'a>,
    r#type: Option<Text<'a>>,
    message: Option<Text<'a>>,
    detail: Vec<Text<'a>>,
    frames: Vec<Frame<'a>>,
    chain: Vec<Exception<'a>>,
}

#[derive(Serialize)]
struct Frame<'a> {
    file: Text<'a>,
    line: Option<u32>,
    function: Text<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<Text<'a>>,
}

impl<'a> Exception<'a> {
    fn new(exception: &'a parse::Exception, link: Option<Link>) -> Self {
        let frame = |frame: &'a parse::Frame| Frame {
            file: Text(&frame.file),
            line: frame.line,
            function: Text(&frame.function),
            code: frame.code.as_deref().map(Text),
        };
        let stated = exception.lines.first();
        Self {
            link: link.map(|link| match link {
                Link::Cause => "cause",
                Link::Context => "context",
                Link::Member => "member",
                Link::Remote => "remote",
            }),
            line: stated.map_or(exception.first_line, |line| line.number),
            first_line: exception.first_line,
            writer: Writer::from(&exception.prefix()),
            r#type: Some(Text(&exception.type_name)).filter(|name| !name.0.is_empty()),
            message: stated.map(|line| Text(&line.text)),
            detail: exception.lines.iter().skip(1).map(|line| Text(&line.text)).collect(),
            frames: exception.frames.iter().map(frame).collect(),
            chain: exception.chain.iter().map(|(link, member)| Self::new(member, Some(*link))).collect(),
        }
    }
}
