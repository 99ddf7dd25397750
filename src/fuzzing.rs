//! The bodies of the targets in `fuzz/`, which need the crate's private parts. Each takes any bytes,
//! and panics where a promise is broken.

use std::{
    io::{self, Read},
    sync::LazyLock,
};

use crate::{
    Catalogue, Incident, Report,
    engine::{cause::Detail, check},
    launch::{self, Edit, Launch},
    logs::{
        input,
        parse::{Event, Parser, repr},
    },
    report::{html, human, markdown},
};

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::builtin);

/// Where reads happen to cut the bytes changes neither the lines nor the notes.
pub fn input(data: &[u8]) {
    let whole = lines_of(data);
    // How much a decompressor hands over before a fault does depend on the reads.
    if input::Compression::of(data).is_some() {
        return;
    }
    for size in [1, 2 + data.len() % 61] {
        let cut = lines_of(Dribble { data, size });
        match (&whole, &cut) {
            (Ok(whole), Ok(cut)) => assert_eq!(whole, cut, "in reads of {size}"),
            (whole, cut) => assert_eq!(whole.as_ref().err(), cut.as_ref().err(), "in reads of {size}"),
        }
    }
}

/// Any text can be read as a launch, searched for launches, edited and checked.
pub fn launch(data: &[u8]) {
    let text = input::to_text(data);
    let last_line = text.matches('\n').count() as u64 + 1;
    let given = Launch::parse(&text);
    let settings = given.settings.iter().map(|setting| setting.line);
    let flaws = given.flaws.iter().map(|flaw| flaw.line);
    let found = launch::find_in(&text);
    for line in settings.chain(flaws).chain(found.iter().map(|(line, _)| *line)) {
        assert!((1..=last_line).contains(&line), "line {line} of {last_line}");
    }
    let others = found.into_iter().map(|(_, launch)| launch).take(2).chain(Launch::recover(&text));
    for launch in others.chain([given]) {
        edit(&launch, data.len());
    }
    let release = [None, Some("0.6.3"), Some("0.11.0")][data.len() % 3];
    let gpu = data.len().is_multiple_of(2).then_some("T4");
    render(&check::check(&CATALOGUE, "fuzz", &text, release, gpu));
}

/// Any log comes to a report, and skipping its routine lines does not change that report, nor a scan its verdict.
pub fn log(data: &[u8]) {
    parse(data);
    let report = diagnose(data, Incident::keep_background);
    let reference = diagnose(data, Incident::parse_every_line);
    assert_eq!(render(&report), json(&reference), "skipping changed the report");
    let headline = diagnose(data, |incident| incident.detail = Detail::Headline);
    let verdict = |report: &Report| (report.outcome, report.root().map(|root| (root.rule.clone(), root.title.clone())));
    assert_eq!(verdict(&headline), verdict(&report), "a scan's verdict differs");
}

/// Gives out its data in reads of one size.
struct Dribble<'a> {
    data: &'a [u8],
    size: usize,
}

impl Read for Dribble<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.data.by_ref().take(self.size as u64).read(buffer)
    }
}

/// Each line as `NUMBER CONTAINER|TEXT`, then the last time and the reading.
fn lines_of(reader: impl Read) -> Result<Vec<String>, String> {
    // A few compressed bytes can hold gigabytes.
    const MOST_LINES: usize = 10_000;
    let (mut lines, mut time) = (Vec::new(), None);
    let reading = input::read(reader, &mut |block| {
        let text = block.text.strip_suffix(b"\n").expect("a block ends in a newline");
        time = block.time.or(time);
        for (line, index) in text.split(|&byte| byte == b'\n').zip(0..).take(MOST_LINES - lines.len()) {
            let number = block.first_line + if block.one_line { 0 } else { index };
            assert!(number > 0);
            lines.push(format!("{number} {}|{}", block.container, input::to_text(line)));
        }
    });
    let reading = reading.map_err(|error| error.to_string())?;
    lines.push(format!("{time:?} {reading:?}"));
    Ok(lines)
}

/// Adds a setting, then changes and removes one of the launch's own. `choice` picks them.
fn edit(launch: &Launch, choice: usize) {
    const ADDED: [(&str, &str); 7] = [
        ("--max-model-len", "4096"),
        ("--enforce-eager", "true"),
        ("--enable-prefix-caching", "false"),
        ("--compilation-config.cudagraph_mode", "NONE"),
        ("HF_HOME", "/a b/'é\""),
        ("--shm-size", "8g"),
        ("--gpus", "2"),
    ];
    let (added, value) = ADDED[choice % ADDED.len()];
    let own = launch.settings.get(choice % launch.settings.len().max(1)).map_or(added, |setting| &setting.name);
    for (setting, to) in [(added, Some(value)), (own, Some("1")), (own, None)] {
        let edit = Edit { setting: setting.to_owned(), to: to.map(str::to_owned) };
        if let Some(edited) = launch.apply(&[edit], launch.dialect) {
            Launch::parse(&edited.after);
            _ = (edited.whole(), edited.correction());
        }
    }
}

fn parse(log: &[u8]) {
    let mut inspect = |event: Event<'_>| match event {
        Event::Record(record) => {
            assert!(!record.message.is_empty() && record.message == record.message.trim_ascii());
            assert!(repr::pairs(record.message).iter().all(|(key, _)| !key.is_empty()));
        }
        Event::Exception(exception) => assert!(exception.first_line > 0),
    };
    let mut parser = Parser::default();
    for (number, line) in (1..).zip(log.split(|&byte| byte == b'\n')) {
        parser.line(number, &input::to_text(line), None, &mut inspect);
    }
    parser.finish(&mut inspect);
    assert!(parser.is_idle());
}

fn diagnose(log: &[u8], prepare: fn(&mut Incident)) -> Report {
    let mut incident = Incident::new(&CATALOGUE, "fuzz");
    prepare(&mut incident);
    // What was read before a refusal still counts.
    _ = incident.read("fuzz", log);
    incident.report()
}

/// Writes the report for a terminal, as Markdown and as a page, with no control character in any. Gives the JSON.
fn render(report: &Report) -> String {
    let style = human::Style { width: 60, color: false, verbose: true };
    let page = html::render(report).expect("the template takes any report");
    for text in [human::render(report, style), markdown::render(report), page] {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "a control character in {text:?}");
    }
    json(report)
}

fn json(report: &Report) -> String {
    serde_json::to_string(report).expect("a report is plain data")
}
