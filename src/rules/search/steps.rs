//! A pattern as a list of steps, each of which takes a whole literal or a whole run of bytes.
//!
//! A line that has a pattern's literal nearly always matches at the first try, and an automaton would
//! go through it a byte at a time. Backtracking can take long, so it has a budget, and the caller
//! asks the regex engine when that runs out.

use memchr::memmem::Finder;
use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

const MOST_STEPS: usize = 1024;
const DEEPEST: usize = 200;
const WORK_AT_LEAST: usize = 4096;
const WORK_FOR_A_BYTE: usize = 4;

/// Where each group starts and ends; group 0 is the whole match.
pub type Slots = [Option<NonMaxUsize>];

/// The search would take too much time or memory.
#[derive(Debug, PartialEq, Eq)]
pub struct GaveUp;

#[derive(Clone, Copy, Debug, Default)]
struct Bytes([u64; 4]);

impl Bytes {
    const ALL: Self = Self([u64::MAX; 4]);

    fn of(bytes: impl IntoIterator<Item = u8>) -> Self {
        let mut set = Self::default();
        bytes.into_iter().for_each(|byte| set.0[usize::from(byte / 64)] |= 1 << (byte % 64));
        set
    }

    /// The bytes that `hir` matches, if it matches exactly one.
    fn matched_by(hir: &Hir) -> Option<Self> {
        let class = match hir.kind() {
            HirKind::Literal(text) => return (text.0.len() == 1).then(|| Self::of([text.0[0]])),
            HirKind::Class(Class::Bytes(class)) => class,
            HirKind::Class(Class::Unicode(class)) => &class.to_byte_class()?,
            _ => return None,
        };
        Some(Self::of(class.iter().flat_map(|range| range.start()..=range.end())))
    }

    fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }

    fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }
}

#[derive(Debug)]
enum Step {
    Text(Box<[u8]>),
    Run {
        bytes: Bytes,
        least: usize,
        most: usize,
        is_greedy: bool,
    },
    Start,
    End,
    /// Whether a word has to begin or end here, or must not.
    WordEdge(bool),
    Save(usize),
    /// Goes on at the first step, and if that fails at the second.
    Either(usize, usize),
    Jump(usize),
    Done,
}

#[derive(Debug)]
pub struct Steps {
    /// Each with the bytes at which it is worth trying.
    steps: Vec<(Step, Bytes)>,
    is_anchored: bool,
    /// The text with which every match begins.
    opening: Option<Box<Finder<'static>>>,
}

fn compile(hir: &Hir, steps: &mut Vec<Step>) -> Option<()> {
    match hir.kind() {
        _ if steps.len() > MOST_STEPS => return None,
        HirKind::Empty => {}
        HirKind::Literal(text) => steps.push(Step::Text(text.0.clone())),
        HirKind::Class(_) => {
            steps.push(Step::Run { bytes: Bytes::matched_by(hir)?, least: 1, most: 1, is_greedy: true })
        }
        HirKind::Look(Look::Start) => steps.push(Step::Start),
        HirKind::Look(Look::End) => steps.push(Step::End),
        HirKind::Look(Look::WordAscii) => steps.push(Step::WordEdge(true)),
        HirKind::Look(Look::WordAsciiNegate) => steps.push(Step::WordEdge(false)),
        HirKind::Look(_) => return None,
        HirKind::Capture(group) => {
            steps.push(Step::Save(2 * group.index as usize));
            compile(&group.sub, steps)?;
            steps.push(Step::Save(2 * group.index as usize + 1));
        }
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| compile(part, steps))?,
        HirKind::Alternation(choices) => compile_choices(choices, steps)?,
        HirKind::Repetition(repeat) => compile_repetition(repeat, steps)?,
    }
    Some(())
}

/// Adds a step that is filled in once it is known where it leads.
fn reserve(steps: &mut Vec<Step>) -> usize {
    steps.push(Step::Done);
    steps.len() - 1
}

fn compile_choices(choices: &[Hir], steps: &mut Vec<Step>) -> Option<()> {
    let (last, others) = choices.split_last()?;
    let mut exits = Vec::new();
    for choice in others {
        let fork = reserve(steps);
        compile(choice, steps)?;
        exits.push(reserve(steps));
        steps[fork] = Step::Either(fork + 1, steps.len());
    }
    compile(last, steps)?;
    let end = steps.len();
    exits.into_iter().for_each(|exit| steps[exit] = Step::Jump(end));
    Some(())
}

fn compile_repetition(repeat: &Repetition, steps: &mut Vec<Step>) -> Option<()> {
    if let Some(bytes) = Bytes::matched_by(&repeat.sub) {
        let most = repeat.max.map_or(usize::MAX, |most| most as usize);
        steps.push(Step::Run { bytes, least: repeat.min as usize, most, is_greedy: repeat.greedy });
        return Some(());
    }
    // Engines differ on how often an empty match repeats.
    if repeat.sub.properties().minimum_len()? == 0 && repeat.max != Some(1) {
        return None;
    }
    (0..repeat.min).try_for_each(|_| compile(&repeat.sub, steps))?;
    let mut forks = Vec::new();
    for _ in 0..repeat.max.map_or(1, |most| most - repeat.min) {
        forks.push(reserve(steps));
        compile(&repeat.sub, steps)?;
    }
    if repeat.max.is_none() {
        steps.push(Step::Jump(forks[0]));
    }
    let end = steps.len();
    for fork in forks {
        steps[fork] = if repeat.greedy { Step::Either(fork + 1, end) } else { Step::Either(end, fork + 1) };
    }
    Some(())
}

/// For each step, the bytes at which a match can go on from it.
fn first_bytes(steps: &[Step]) -> Vec<Bytes> {
    // A jump backwards finds its target not yet narrowed, which is safe.
    let mut first = vec![Bytes::ALL; steps.len()];
    for (index, step) in steps.iter().enumerate().rev() {
        first[index] = match *step {
            Step::Text(ref text) => Bytes::of(text.first().copied()),
            Step::Run { bytes, least: 0, .. } => bytes.or(first[index + 1]),
            Step::Run { bytes, .. } => bytes,
            Step::End => Bytes::default(),
            Step::Start | Step::WordEdge(_) | Step::Save(_) => first[index + 1],
            Step::Either(one, other) => first[one].or(first[other]),
            Step::Jump(to) => first[to],
            Step::Done => Bytes::ALL,
        };
    }
    first
}

impl Steps {
    /// None for a pattern that needs the regex engine.
    pub fn new(hir: &Hir) -> Option<Self> {
        let mut steps = Vec::new();
        compile(hir, &mut steps)?;
        steps.push(Step::Done);
        let (is_anchored, opening) = match steps.iter().find(|step| !matches!(step, Step::Save(_))) {
            Some(Step::Text(text)) => (false, Some(Box::new(Finder::new(text).into_owned()))),
            first => (matches!(first, Some(Step::Start)), None),
        };
        let first = first_bytes(&steps);
        Some(Self { steps: steps.into_iter().zip(first).collect(), is_anchored, opening })
    }

    /// Whether the pattern matches; if so, `slots`, which start empty, hold its leftmost-first match.
    pub fn find(&self, text: &[u8], slots: &mut Slots) -> Result<bool, GaveUp> {
        let work_left = WORK_AT_LEAST + WORK_FOR_A_BYTE * text.len();
        let mut attempt = Attempt { steps: &self.steps, text, slots, work_left };
        let mut from = 0;
        while let Some(start) = self.next_start(text, from) {
            if attempt.matches(0, start, 0)? {
                attempt.slots[0] = NonMaxUsize::new(start);
                return Ok(true);
            }
            from = start + 1;
        }
        Ok(false)
    }

    fn next_start(&self, text: &[u8], from: usize) -> Option<usize> {
        let rest = text.get(from..)?;
        let skipped = match &self.opening {
            _ if self.is_anchored => (from == 0).then_some(0)?,
            Some(opening) if rest.starts_with(opening.needle()) => 0,
            Some(opening) => opening.find(rest)?,
            None => rest.iter().position(|&byte| self.steps[0].1.has(byte)).unwrap_or(rest.len()),
        };
        Some(from + skipped)
    }
}

struct Attempt<'a> {
    steps: &'a [(Step, Bytes)],
    text: &'a [u8],
    slots: &'a mut Slots,
    work_left: usize,
}

impl Attempt<'_> {
    fn spend(&mut self, work: usize) -> Result<(), GaveUp> {
        self.work_left = self.work_left.checked_sub(work).ok_or(GaveUp)?;
        Ok(())
    }

    fn is_worth_trying(&self, step: usize, at: usize) -> bool {
        self.text.get(at).is_none_or(|&byte| self.steps[step].1.has(byte))
    }

    fn is_word(&self, at: usize) -> bool {
        self.text.get(at).is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    /// Whether the steps from `step` on match at `at`. A failure leaves the slots as they were.
    fn matches(&mut self, mut step: usize, mut at: usize, depth: usize) -> Result<bool, GaveUp> {
        if depth == DEEPEST {
            return Err(GaveUp);
        }
        loop {
            self.spend(1)?;
            let (rest, mut next) = (&self.text[at..], step + 1);
            match self.steps[step].0 {
                Step::Text(ref text) if rest.starts_with(text) => at += text.len(),
                Step::Start if at == 0 => {}
                Step::End if rest.is_empty() => {}
                Step::WordEdge(wanted) if wanted == (self.is_word(at.wrapping_sub(1)) != self.is_word(at)) => {}
                Step::Text(_) | Step::Start | Step::End | Step::WordEdge(_) => return Ok(false),
                Step::Run { ref bytes, least, most, is_greedy } => {
                    let length = rest.iter().take(most).take_while(|&&byte| bytes.has(byte)).count();
                    self.spend(length)?;
                    if length < least {
                        return Ok(false);
                    }
                    for other in 0..length - least {
                        let end = at + if is_greedy { length - other } else { least + other };
                        if self.is_worth_trying(next, end) && self.matches(next, end, depth + 1)? {
                            return Ok(true);
                        }
                    }
                    at += if is_greedy { least } else { length };
                }
                Step::Save(slot) => {
                    let before = std::mem::replace(&mut self.slots[slot], NonMaxUsize::new(at));
                    let is_match = self.matches(next, at, depth + 1)?;
                    if !is_match {
                        self.slots[slot] = before;
                    }
                    return Ok(is_match);
                }
                Step::Either(one, other) => {
                    if self.is_worth_trying(one, at) && self.matches(one, at, depth + 1)? {
                        return Ok(true);
                    }
                    next = other;
                }
                Step::Jump(to) => next = to,
                Step::Done => {
                    self.slots[1] = NonMaxUsize::new(at);
                    return Ok(true);
                }
            }
            step = next;
        }
    }
}
