//! The report for a person at a terminal: one screen, or everything with `-v`.

use colored::{Color, ColoredString, Colorize};
use textwrap::core::display_width;

use super::{
    Change, Confidence, Correction, Deployment, Diagnosis, EditedLaunch, Evidence, Fix, Outcome, Report, Role,
    words::{counted, shorten, summary_of},
};

const FIXES_SHOWN: usize = 3;
const FALLOUT_SHOWN: usize = 3;
const WARNINGS_SHOWN: usize = 3;
const EVIDENCE_ROWS: usize = 3;
const BAR_FILLS: [char; 7] = ['█', '▓', '▒', '░', '#', '+', '·'];

/// How to lay a report out.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub width: usize,
    pub color: bool,
    pub verbose: bool,
}

/// Text being written for a terminal.
#[derive(Debug)]
pub struct Page {
    pub style: Style,
    pub text: String,
}

impl Page {
    pub fn new(style: Style) -> Self {
        Self { style, text: String::new() }
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.push_str(line.as_ref().trim_end());
        self.text.push('\n');
    }

    /// One blank line, however often it is asked for.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Wraps at spaces only, so that flags and paths stay whole and can be copied.
    pub fn wrapped(&mut self, first_indent: &str, indent: &str, text: &str) {
        let options = textwrap::Options::new(self.style.width)
            .initial_indent(first_indent)
            .subsequent_indent(indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        textwrap::wrap(text, options).iter().for_each(|line| self.line(line));
    }

    pub fn paint(&self, text: &str, paint: impl Fn(&str) -> ColoredString) -> String {
        if self.style.color { paint(text).to_string() } else { text.to_owned() }
    }

    pub fn dim(&self, text: &str) -> String {
        self.paint(text, |text| text.dimmed())
    }

    pub fn strong(&self, text: &str, color: Color) -> String {
        self.paint(text, |text| text.color(color).bold())
    }

    fn signed(&mut self, margin: &str, sign: char, text: &str) {
        let color = if sign == '+' { Color::Green } else { Color::Red };
        self.line(format!("{margin}{}", self.paint(&format!("{sign} {text}"), |text| text.color(color))));
    }

    pub fn correction(&mut self, title: &str, correction: &Correction, launch: Option<&EditedLaunch>) {
        if correction.diff.is_empty() {
            return;
        }
        self.gap();
        for further in &correction.further {
            self.wrapped("", "  ", &format!("{} {}", self.strong("also needed:", Color::Cyan), further.title));
            further.changes.iter().flat_map(Change::diff).for_each(|(sign, text)| self.signed("  ", sign, &text));
        }
        for note in &correction.notes {
            self.wrapped("", "  ", &format!("{} {note}", self.strong("note:", Color::Blue)));
        }
        self.gap();
        self.line(self.strong(&format!("{title}{}:", correction.reminder(launch)), Color::Cyan));
        if let Some(command) = correction.command(launch) {
            // Neither wrapped nor indented, so that it can be pasted.
            return command.text.trim_matches('\n').lines().for_each(|line| self.line(line));
        }
        let lines = || correction.diff.iter().flat_map(|hunk| hunk.lines());
        let gutter = lines().map(|(number, ..)| number.to_string().len()).max().unwrap_or(0) + 2;
        for hunks in correction.diff.chunk_by(|one, other| one.file == other.file) {
            hunks[0].file.iter().for_each(|file| self.line(self.dim(&format!("{:gutter$}--> {file}", ""))));
            for (number, sign, line) in hunks.iter().flat_map(|hunk| hunk.lines()) {
                self.signed(&self.dim(&format!("{number:>gutter$} ")), sign, line);
            }
        }
    }
}

pub fn render(report: &Report, style: Style) -> String {
    let mut page = Page::new(style);
    let several_sources = {
        let mut sources =
            report.diagnoses.iter().flat_map(|diagnosis| &diagnosis.evidence).map(|evidence| &evidence.source);
        sources.any(|source| *source != report.source)
    };
    let is_crowded = !style.verbose && report.with_role(Role::Root).count() > 1;
    let mut writer = Writer { page: &mut page, several_sources, is_crowded, one_launch: report.correction.is_some() };
    writer.verdict(report);
    writer.rest(report);
    if style.verbose {
        writer.background(report);
    }
    page.text
}

pub fn color_of(outcome: Outcome) -> Color {
    match outcome {
        Outcome::Failed | Outcome::Stalled => Color::Red,
        Outcome::Degraded | Outcome::Unknown => Color::Yellow,
        Outcome::Ok => Color::Green,
    }
}

struct Writer<'a> {
    page: &'a mut Page,
    several_sources: bool,
    /// The report ends with one launch that holds every fix.
    one_launch: bool,
    /// Several people's errors leave no room on the screen for their launches.
    is_crowded: bool,
}

impl Writer<'_> {
    fn verdict(&mut self, report: &Report) {
        let (label, color) = (report.outcome.as_str(), color_of(report.outcome));
        let deployment = report.deployment.describe();
        let Some(root) = report.root().or(report.doubt()) else {
            let about = if deployment.is_empty() { deployment } else { self.page.dim(&format!(" ({deployment})")) };
            let label = self.page.strong(&format!("{label}:"), color);
            return self.page.wrapped("", "  ", &format!("{label} {}{about}", report.summary));
        };
        let doubt = (root.confidence != Confidence::High).then(|| format!("{} confidence", root.confidence.as_str()));
        let about: Vec<String> =
            [Some(deployment), doubt].into_iter().flatten().filter(|part| !part.is_empty()).collect();
        self.headline(label, color, root, &about.join(" · "));
        self.body_with(if report.root().is_some() { "fix:" } else { "to find out:" }, root);
    }

    /// The rule's id goes at the right of the title, or of `about` if only that has room.
    fn headline(&mut self, label: &str, color: Color, diagnosis: &Diagnosis, about: &str) {
        let (id, width) = (format!("[{}]", diagnosis.rule), self.page.style.width);
        let room_after = |text: &str| width.checked_sub(display_width(text) + id.len()).filter(|&room| room > 0);
        let title = self.page.paint(&diagnosis.title, |text| text.bold());
        let title = format!("{} {title}", self.page.strong(&format!("{label}:"), color));
        let about = match room_after(&title) {
            Some(room) => {
                self.page.line(format!("{title}{:room$}{}", "", self.page.dim(&id)));
                about.to_owned()
            }
            None => {
                self.page.wrapped("", "  ", &title);
                format!("{about}{:room$}{id}", "", room = room_after(about).unwrap_or(1))
            }
        };
        if !about.is_empty() {
            self.page.wrapped("", "", &self.page.dim(&about));
        }
    }

    fn body(&mut self, diagnosis: &Diagnosis) {
        self.body_with("fix:", diagnosis);
    }

    fn body_with(&mut self, first_label: &str, diagnosis: &Diagnosis) {
        self.page.gap();
        self.evidence(diagnosis);
        for paragraph in diagnosis.explanation.split("\n\n").filter(|paragraph| !paragraph.is_empty()) {
            self.page.gap();
            for line in paragraph.lines() {
                self.page.wrapped("", if line.starts_with("- ") { "  " } else { "" }, line);
            }
        }
        self.page.gap();
        let shown = if self.page.style.verbose { usize::MAX } else { FIXES_SHOWN };
        for (index, fix) in diagnosis.fixes.iter().take(shown).enumerate() {
            self.fix(if index == 0 { first_label } else { "or:" }, fix);
        }
        if let Some(more) = diagnosis.fixes.len().checked_sub(shown).filter(|&more| more > 0) {
            self.page.line(self.page.dim(&format!("(-v shows {more} more)")));
        }
        if let Some(Fix { correction: Some(correction), launch, .. }) =
            diagnosis.fixes.first().filter(|_| !self.one_launch)
        {
            if self.is_crowded {
                return self.page.line(self.page.dim("(-v shows the launch with the fix)"));
            }
            let title = format!("your launch, with {}", correction.made(diagnosis.fixes.len()));
            self.page.correction(&title, correction, launch.as_ref());
        }
    }

    fn place(&self, evidence: &Evidence) -> String {
        if self.several_sources { format!("{}:{}", evidence.source, evidence.line) } else { evidence.line.to_string() }
    }

    fn evidence(&mut self, diagnosis: &Diagnosis) {
        let mut source = None;
        let gutter = diagnosis.evidence.iter().map(|evidence| evidence.line.to_string().len()).max().unwrap_or(0) + 2;
        let blank = self.page.dim(&format!("{:gutter$} | ", ""));
        let room = self.page.style.width.saturating_sub(gutter + 3).max(20);
        for (index, evidence) in diagnosis.evidence.iter().enumerate() {
            if self.several_sources && source.replace(&evidence.source) != Some(&evidence.source) {
                self.page.line(self.page.dim(&format!("{:gutter$}--> {}", "", evidence.source)));
            }
            let rows = textwrap::wrap(
                &evidence.text,
                textwrap::Options::new(room).word_splitter(textwrap::WordSplitter::NoHyphenation),
            );
            let shown = if self.page.style.verbose { rows.len() } else { EVIDENCE_ROWS.min(rows.len()) };
            for (row, text) in rows[..shown].iter().enumerate() {
                let number = self.page.dim(&format!("{:>gutter$} | ", evidence.line));
                let cut = row + 1 == shown && shown < rows.len();
                let text = if cut {
                    format!("{} …", text.chars().take(room - 2).collect::<String>())
                } else {
                    text.to_string()
                };
                self.page.line(format!("{}{text}", if row == 0 { &number } else { &blank }));
            }
            let witnesses = diagnosis.witnesses();
            if index == 0 && !witnesses.is_empty() {
                self.page.wrapped(&blank, &blank, &self.page.dim(&format!("({witnesses})")));
            }
        }
    }

    fn fix(&mut self, label: &str, fix: &Fix) {
        let summary = if fix.summary == summary_of(&fix.changes) { "" } else { &fix.summary };
        self.page.wrapped("", "  ", &format!("{} {summary}", self.page.strong(label, Color::Cyan)));
        fix.diff().for_each(|(sign, text)| self.page.signed("  ", sign, &text));
        for (index, line) in fix.command.iter().flat_map(|command| command.lines()).enumerate() {
            let prompt = if index == 0 && !line.starts_with(">>> ") {
                "$ "
            } else if line.starts_with(">>> ") {
                ""
            } else {
                "  "
            };
            self.page.line(format!("  {}{line}", self.page.dim(prompt)));
        }
        if !fix.tradeoff.is_empty() {
            self.page.wrapped("  ", "  ", &fix.tradeoff);
        }
    }

    fn rest(&mut self, report: &Report) {
        for other in report.with_role(Role::Root).skip(1) {
            self.page.gap();
            self.headline("also", color_of(report.outcome), other, "");
            self.body(other);
        }
        let mut is_first = report.root().or(report.doubt()).is_some();
        let gap_once = |page: &mut Page, is_first: &mut bool| {
            if std::mem::take(is_first) {
                page.gap();
            }
        };
        for (label, role) in [("caused:", Role::Fallout), ("earlier:", Role::Earlier)] {
            let list: Vec<&Diagnosis> = report.with_role(role).collect();
            if !list.is_empty() {
                gap_once(self.page, &mut is_first);
                self.list(label, &list);
            }
        }
        let warnings: Vec<&Diagnosis> = report.warnings().collect();
        // A launch has no timeline, and its warnings are what was asked for.
        if self.page.style.verbose || report.timeline.is_empty() {
            for warning in warnings {
                self.page.gap();
                self.headline("warning", Color::Yellow, warning, "");
                self.body(warning);
                is_first = true;
            }
        } else if !warnings.is_empty() {
            gap_once(self.page, &mut is_first);
            self.brief_warnings(&warnings);
        }
        for note in &report.notes {
            gap_once(self.page, &mut is_first);
            self.page.wrapped("", "  ", &format!("{} {note}", self.page.strong("note:", Color::Blue)));
        }
        if let Some(correction) = &report.correction {
            self.page.correction("your launch, corrected", correction, report.launch.as_ref());
        }
    }

    fn titled(&self, diagnosis: &Diagnosis) -> String {
        let place = diagnosis.evidence.first().map(|evidence| self.place(evidence));
        let place = place.map(|place| format!(" ({}{place})", if self.several_sources { "" } else { "line " }));
        format!("{}{}", shorten(&diagnosis.title, 110), place.unwrap_or_default())
    }

    fn list(&mut self, label: &str, diagnoses: &[&Diagnosis]) {
        let shown = if self.page.style.verbose { usize::MAX } else { FALLOUT_SHOWN };
        let mut items: Vec<String> = diagnoses.iter().take(shown).map(|diagnosis| self.titled(diagnosis)).collect();
        if diagnoses.len() > items.len() {
            items.push(format!("and {} more", diagnoses.len() - items.len()));
        }
        self.page.wrapped("", "  ", &format!("{} {}", self.page.strong(label, Color::Blue), items.join("; ")));
    }

    fn brief_warnings(&mut self, warnings: &[&Diagnosis]) {
        let label = self.page.strong("warning:", Color::Yellow);
        for warning in warnings.iter().take(WARNINGS_SHOWN) {
            self.page.wrapped("", "  ", &format!("{label} {}", self.titled(warning)));
        }
        let hint = match warnings.len().saturating_sub(WARNINGS_SHOWN) {
            0 => "(-v explains the warnings)".to_owned(),
            more => format!("(-v explains these and {})", counted(more as u64, "more warning")),
        };
        self.page.line(self.page.dim(&hint));
    }

    fn section(&mut self, title: &str) {
        self.page.gap();
        self.page.line(self.page.strong(title, Color::Blue));
    }

    fn background(&mut self, report: &Report) {
        self.memory(&report.deployment);
        if let Some(root) = report.root().filter(|root| !root.frames.is_empty()) {
            self.section("frames, innermost last:");
            root.frames.iter().for_each(|frame| self.page.line(format!("  {frame}")));
        }
        if !report.deployment.settings.is_empty() {
            self.section("settings:");
            let settings =
                report.deployment.settings.iter().map(|(name, value)| format!("{name}={}", shorten(value, 60)));
            self.page.wrapped("  ", "  ", &settings.collect::<Vec<_>>().join("  "));
        }
        if !report.timeline.is_empty() {
            self.section("timeline:");
        }
        for step in &report.timeline {
            let place = if step.source == report.source {
                step.line.to_string()
            } else {
                format!("{}:{}", step.source, step.line)
            };
            self.page.line(shorten(&format!("{place:>8}  {}", step.text), self.page.style.width));
            let rule = step.rule.as_ref().map(|rule| format!(" [{rule}]")).unwrap_or_default();
            self.page.wrapped("          ", "          ", &self.page.dim(&format!("{}{rule}", step.verdict)));
        }
    }

    fn memory(&mut self, deployment: &Deployment) {
        let total: f64 = deployment.memory.iter().map(|share| share.gib).sum();
        if total <= 0.0 {
            return;
        }
        self.section(
            &deployment
                .gpu_gib
                .map_or("memory of one GPU:".to_owned(), |gib| format!("memory of one GPU, {gib:.2} GiB:")),
        );
        let cells = self.page.style.width.saturating_sub(4).min(72) as f64;
        let (mut bar, mut drawn, mut sum) = (String::new(), 0, 0.0);
        for (share, fill) in deployment.memory.iter().zip(BAR_FILLS.iter().cycle()) {
            sum += share.gib;
            let upto = (sum / total * cells).round() as usize;
            bar.extend(std::iter::repeat_n(fill, upto.saturating_sub(drawn)));
            drawn = upto;
        }
        self.page.line(format!("  [{bar}]"));
        for (share, fill) in deployment.memory.iter().zip(BAR_FILLS.iter().cycle()) {
            self.page.line(format!("  {fill} {:>7.2} GiB  {}", share.gib, share.name));
        }
    }
}
