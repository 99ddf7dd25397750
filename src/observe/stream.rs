//! Feeds one container's lines to the parser, skipping those that nothing could match.

use memchr::{memchr, memchr_iter, memrchr};

use super::Log;
use crate::{
    facts::Stated,
    input::{Block, LineDecoder},
    parse::{Event, Parser, PromptFilter},
    rules::{Knowledge, Watch},
    state::{self, Item},
};

#[derive(Clone, Debug)]
pub struct Stream {
    pub log: Log,
    parser: Parser,
    states: state::Filter,
    prompts: PromptFilter,
}

impl Stream {
    pub fn new(source: &str, container: &str) -> Self {
        let (parser, states, prompts) = Default::default();
        Self { log: Log::new(source, container), parser, states, prompts }
    }

    pub fn is_within_traceback(&self) -> bool {
        self.parser.is_within_traceback()
    }

    pub fn read(&mut self, knowledge: &Knowledge, block: Block<'_>, skip: bool) {
        let without_prompts = self.prompts.apply(block.text);
        let block = Block { text: &without_prompts, ..block };
        self.log.begin_block(block);
        let (text, last_line) = (block.text, self.log.lines + block.lines);
        debug_assert_eq!(memchr_iter(b'\n', text).count() as u64, block.lines);
        let (mut cursor, mut decoder) = (knowledge.matcher.cursor(text), LineDecoder::new(text));
        let (mut at, mut counted) = (0, 0);
        while at < text.len() {
            if skip && self.parser.is_idle() && self.states.is_idle() && !self.log.awaits_next_record() {
                let occasions = Watch::Serving.occasion_if(self.log.awaits_work())
                    | Watch::Prose.occasion_if(self.log.may_be_prose(self.log.lines + 1));
                let hit = cursor.next_from(at, occasions);
                if hit == text.len() {
                    self.log.lines = last_line;
                    break;
                }
                let start = memrchr(b'\n', &text[at..hit]).map_or(at, |newline| at + newline + 1);
                self.log.lines += memchr_iter(b'\n', &text[at..start]).count() as u64;
                at = start;
            }
            let end = memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length);
            self.parse(knowledge, &decoder.line(at..end));
            if self.log.is_at_boundary() {
                self.log.add_counts(knowledge.count(&text[counted..at]));
                counted = at;
                self.close_tracebacks(knowledge);
                self.log.cross_boundary(knowledge);
            }
            at = end + 1;
        }
        self.log.add_counts(knowledge.count(&text[counted..]));
        self.log.end_block(block);
    }

    fn parse(&mut self, knowledge: &Knowledge, line: &str) {
        self.log.lines += 1;
        self.states
            .line(self.log.lines, line, &mut |item| Self::take(knowledge, &mut self.log, &mut self.parser, &item));
    }

    fn take(knowledge: &Knowledge, log: &mut Log, parser: &mut Parser, item: &Item<'_>) {
        let (order, line) = match *item {
            Item::Line(order, line) => (order, line),
            Item::Fact(name, value) => {
                let Some(run) = log.runs.last_mut() else { return };
                return run.facts.facts.extend(Stated::of([(name, Some(value))]).facts);
            }
        };
        // An open traceback is reported only when it closes, and the work done since then counts.
        let watch_work = log.awaits_work() || !parser.is_idle();
        parser.text(order, line, &mut |event| match event {
            Event::Record(record) => log.record(knowledge, &record, watch_work),
            Event::Exception(exception) => log.exception(knowledge, *exception),
        });
    }

    fn close_tracebacks(&mut self, knowledge: &Knowledge) {
        let log = &mut self.log;
        self.parser.finish(&mut |event| match event {
            Event::Record(record) => log.record(knowledge, &record, true),
            Event::Exception(exception) => log.exception(knowledge, *exception),
        });
    }

    pub fn finish(mut self, knowledge: &Knowledge) -> Log {
        self.states.finish(&mut |item| Self::take(knowledge, &mut self.log, &mut self.parser, &item));
        self.close_tracebacks(knowledge);
        self.log.cross_boundary(knowledge);
        self.log.close();
        self.log
    }
}
