//! Reads a thread's sentences for symptoms, facts, and cues that say whether the code below failed or worked.

use std::{collections::BTreeMap, ops::Range};

use itertools::Itertools;

use super::{
    lines::ThreadLine,
    vocabulary::{CodeStatus, LINE_WORDS, Phrase, Symptom, WORDS, is_among},
};

/// How many words before a statement a negation can stand.
const NEGATION_REACH: usize = 5;
/// The most words in a caption, such as "This is how I start it:".
const LONGEST_CAPTION: usize = 7;
/// How the name of a fact that states a setting begins.
pub const SETTING: &str = "setting_";
/// The most matches read of one pattern in one sentence.
const MOST_MATCHES: usize = 8;

/// A sentence that reports a symptom.
#[derive(Debug)]
pub struct SymptomReport {
    pub symptom: &'static Symptom,
    pub lines: Range<usize>,
    pub text: String,
    /// It is in a reply, where it may be a guess.
    pub is_in_reply: bool,
}

#[derive(Debug, Default)]
pub struct Prose {
    pub statements: Vec<SymptomReport>,
    /// Lines that name a symptom only to deny it or to ask about it.
    pub denials: Vec<usize>,
    pub facts: BTreeMap<String, String>,
    /// Each cue with its line, in order.
    cues: Vec<(usize, CodeStatus)>,
    /// People wrote it, so loose patterns count too.
    is_written: bool,
    /// A sentence says something that the vocabulary has no words for.
    says_more: bool,
}

impl Prose {
    pub fn read(lines: &[ThreadLine<'_>]) -> Self {
        let starts_engine = |code: &str| LINE_WORDS.engine_starts.iter().any(|sign| code.contains(sign));
        let is_written = lines.iter().any(|line| line.is_personal || line.may_be_code() && starts_engine(line.text));
        let mut prose = Self { is_written, ..Self::default() };
        for (range, paragraph) in paragraphs(lines) {
            let (stated, mut names_a_symptom) = (prose.statements.len(), false);
            for sentence in sentences(&paragraph) {
                names_a_symptom |= prose.read_sentence(sentence, &range, lines[range.start].is_personal);
            }
            if names_a_symptom && prose.statements.len() == stated {
                prose.denials.extend(range);
            }
        }
        // A model's name is often set apart, on a line of its own.
        for (above, line) in lines.iter().filter(|line| !line.is_blank()).tuple_windows() {
            if above.prose.is_some() && line.may_be_code() && !line.text.trim().contains(' ') {
                prose.read_facts(line.text);
            }
        }
        if prose.statements.iter().any(|statement| !statement.is_in_reply) {
            prose.statements.retain(|statement| !statement.is_in_reply);
        }
        prose
    }

    /// Returns whether it names a symptom, even to deny it.
    fn read_sentence(&mut self, sentence: &str, lines: &Range<usize>, is_personal: bool) -> bool {
        let text = normalised(sentence);
        let (reported, names_a_symptom) = symptoms_in(&text, self.is_written);
        let is_cue = |&(code, pattern): &(&CodeStatus, &Phrase)| {
            pattern.find(&text).is_some_and(|cue| *code != CodeStatus::Worked || is_asserted(&text, cue.range(), ""))
        };
        let cue = WORDS.cues.iter().rfind(is_cue).map(|(code, _)| *code);
        let is_instruction = || !self.statements.is_empty() && WORDS.instruction.is_match(&text);
        let cue = cue.or_else(|| is_instruction().then_some(CodeStatus::Advised));
        let is_caption = text.ends_with(':') && text.split(' ').count() <= LONGEST_CAPTION;
        self.says_more |= !(names_a_symptom || is_caption || cue == Some(CodeStatus::Worked));
        let is_complaint = !reported.is_empty() && cue != Some(CodeStatus::Advised);
        let is_in_reply = self.code_at(lines.start) != CodeStatus::Failed;
        match cue {
            _ if is_complaint && (is_personal || self.statements.is_empty()) => {
                self.cues.push((lines.start, CodeStatus::Failed));
            }
            // In a reply, "I run it like this" introduces advice, not code that failed.
            Some(CodeStatus::Failed) if is_in_reply && !self.statements.is_empty() && text.contains(' ') => {}
            Some(code) => self.cues.push((lines.start, code)),
            None => {}
        }
        let is_in_reply = self.code_at(lines.start) == CodeStatus::Advised;
        let statement =
            |symptom| SymptomReport { symptom, lines: lines.clone(), text: sentence.to_owned(), is_in_reply };
        self.statements.extend(reported.into_iter().map(statement));
        if !is_in_reply {
            self.read_facts(sentence);
        }
        names_a_symptom
    }

    fn read_facts(&mut self, sentence: &str) {
        for pattern in &WORDS.facts {
            for found in pattern.captures_iter(sentence).take(MOST_MATCHES) {
                if let (Some(flag), Some(value)) = (found.name("flag"), found.name("value")) {
                    self.state(&flag.as_str().replacen("--", SETTING, 1).replace('-', "_"), value.as_str());
                    continue;
                }
                let groups = pattern.capture_names().flatten().filter_map(|name| Some((name, found.name(name)?)));
                groups.for_each(|(name, value)| self.state(name, value.as_str()));
            }
        }
    }

    /// The first value holds, but a repository's name says more than a title's "Llama 70B".
    fn state(&mut self, name: &str, value: &str) {
        let known = self.facts.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        if value.contains('/') && !known.contains('/') {
            value.clone_into(known);
        }
    }

    /// It only says that all is well, or asks whether it will be.
    pub fn reports_no_trouble(&self) -> bool {
        self.statements.is_empty() && !self.says_more
    }

    pub fn code_at(&self, line: usize) -> CodeStatus {
        self.cues.iter().rfind(|(at, _)| *at <= line).map(|(_, code)| *code).unwrap_or_default()
    }
}

/// The symptoms that a sentence reports, and whether it names any at all.
fn symptoms_in(sentence: &str, with_loose: bool) -> (Vec<&'static Symptom>, bool) {
    let (mut reported, mut denied) = (Vec::<&Symptom>::new(), Vec::new());
    for symptom in &WORDS.symptoms {
        let patterns = symptom.patterns.iter().chain(symptom.loosely.iter().filter(|_| with_loose));
        let (mut holds, denied_before) = (false, denied.len());
        for found in patterns.flat_map(|pattern| pattern.captures_iter(sentence).take(MOST_MATCHES)) {
            let (range, gap) = (found.get_match().range(), found.name("gap").map_or("", |gap| gap.as_str()));
            // "It no longer runs" is no failure if "out of RAM" follows.
            if is_asserted(sentence, range.clone(), gap) && !denied[..denied_before].contains(&(range.end + 1)) {
                holds = true;
            } else {
                denied.push(range.start);
            }
        }
        if holds && !reported.iter().any(|earlier| earlier.covers.contains(&symptom.name)) {
            reported.push(symptom);
        }
    }
    let names_a_symptom = !(reported.is_empty() && denied.is_empty());
    (reported, names_a_symptom)
}

/// Each line of prose, joined to those over which its last sentence was wrapped.
fn paragraphs(lines: &[ThreadLine<'_>]) -> Vec<(Range<usize>, String)> {
    let mut paragraphs: Vec<(Range<usize>, String)> = Vec::new();
    for (index, text) in lines.iter().enumerate().filter_map(|(index, line)| Some((index, line.prose?))) {
        match paragraphs.last_mut() {
            Some((range, above)) if range.end == index && is_wrapped(lines[index - 1].text, text) => {
                range.end += 1;
                above.extend([" ", text]);
            }
            _ => paragraphs.push((index..index + 1, text.to_owned())),
        }
    }
    paragraphs
}

fn is_wrapped(above: &str, below: &str) -> bool {
    const WRAPPED_WIDTHS: Range<usize> = 50..125;
    let opens_sentence =
        below.chars().next().is_some_and(char::is_uppercase) && !below.chars().nth(1).is_some_and(char::is_uppercase);
    WRAPPED_WIDTHS.contains(&above.len()) && !above.trim_end().ends_with(['.', '!', '?', ':']) && !opens_sentence
}

fn sentences(paragraph: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = paragraph.match_indices(' ').map(|(at, _)| at).filter(|&at| paragraph[..at].ends_with(['.', '!', '?']));
    ends.chain([paragraph.len()]).map(move |end| paragraph[std::mem::replace(&mut start, end)..end].trim())
}

/// In lower case, with single spaces, no apostrophes or backticks, and one word for each of its synonyms.
fn normalised(sentence: &str) -> String {
    let text = sentence.split_whitespace().filter(|word| !word.contains("://")).join(" ");
    let text = text.to_lowercase().replace(['\'', '’', '´', '`', '*', '"', '“', '”'], "");
    WORDS.synonyms.iter().fold(text, |text, (word, pattern)| pattern.replace_all(&text, word).into_owned())
}

/// Whether the sentence says that what was `found` happened: it is not denied, supposed or asked about.
fn is_asserted(sentence: &str, found: Range<usize>, gap: &str) -> bool {
    /// Bounds the work for each match in a sentence that never ends.
    const LONGEST_CLAUSE: usize = 400;
    let before = &sentence[sentence.ceil_char_boundary(found.start.saturating_sub(LONGEST_CLAUSE))..found.start];
    let clause = before.rsplit([',', ';', ':', '(', '—']).next().unwrap_or_default();
    let own: Vec<&str> = clause.split(' ').chain(gap.split(' ')).filter(|word| !word.is_empty()).collect();
    let near = || own.iter().rev().take_while(|word| !is_among(&WORDS.boundaries, word));
    let is_denied = near().take(NEGATION_REACH).filter(|word| is_among(&WORDS.negations, word)).count() % 2 == 1;

    let main_clause = own.rsplit(|word| is_among(&WORDS.conjunctions, word)).next().unwrap_or_default();
    let is_supposed = main_clause.iter().any(|word| is_among(&WORDS.possibilities, word));
    // "If I run it twice I get an OOM" is a report; "if I get an OOM" and "if you run it twice, …" are none.
    let subjects = |words: &[&str]| words.iter().filter(|word| is_among(&WORDS.subjects, word)).count();
    let condition = own.iter().rposition(|word| is_among(&WORDS.conditions, word));
    let opens_with_subject = subjects(&[sentence[found.start..].split(' ').next().unwrap_or_default()]);
    let is_condition =
        condition.is_some_and(|at| subjects(&own[at..]) + opens_with_subject < 2) || before.contains("if you");

    let opens_question =
        |text: &str| text.split_whitespace().next().is_some_and(|word| is_among(&WORDS.auxiliaries, word));
    let asks_for_help = WORDS.asks_for_help.iter().any(|word| before.contains(word));
    let last_clause = if clause.trim().is_empty() { &sentence[found.start..] } else { clause };
    let is_question =
        sentence.ends_with('?') && (opens_question(sentence) || opens_question(last_clause)) && !asks_for_help;

    let is_over = WORDS.over.is_match(&sentence[found.end..]) && !sentence[found.start..found.end].contains("start");
    !(is_denied || is_supposed || is_condition || is_question || is_over)
}
