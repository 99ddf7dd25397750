//! A compiled pattern. Patterns match bytes, and classes such as `\w` are ASCII only.

use std::ops::Range;

use compact_str::CompactString;
use regex_automata::{
    Input, PatternID, meta,
    util::{captures::Captures, syntax},
};

#[derive(Debug)]
pub struct Search(meta::Regex);

impl Search {
    /// None if `source` is not a valid pattern, or is too large to compile.
    pub fn new(source: &str) -> Option<Self> {
        // A line that gets here nearly always matches and its groups are needed, so a DFA would only cost memory.
        let config = meta::Config::new().utf8_empty(false).dfa(false).hybrid(false).onepass(false);
        let syntax = syntax::Config::new().unicode(false).utf8(false);
        meta::Builder::new().configure(config).syntax(syntax).build(source).ok().map(Self)
    }

    /// The length of the first match, and the name and place of each named group that took part in it.
    pub fn find<'a>(&'a self, text: &[u8]) -> Option<(usize, impl Iterator<Item = (&'a str, Range<usize>)> + use<'a>)> {
        let captures = self.captures(text);
        let length = captures.get_match()?.len();
        let names = self.0.group_info().pattern_names(PatternID::ZERO).enumerate();
        Some((length, names.filter_map(move |(index, name)| Some((name?, captures.get_group(index)?.range())))))
    }

    /// The first group that took part in the first match, or else the whole match.
    pub fn first_group(&self, text: &[u8]) -> Option<CompactString> {
        first_group(&self.captures(text), text)
    }

    /// As [`Self::first_group`], for every match.
    pub fn first_groups(&self, text: &[u8]) -> impl Iterator<Item = CompactString> {
        self.0.captures_iter(text).filter_map(|captures| first_group(&captures, text))
    }

    fn captures(&self, text: &[u8]) -> Captures {
        let mut captures = self.0.create_captures();
        // A cache kept for each of hundreds of patterns, on each thread, would double a scan's memory.
        self.0.search_captures_with(&mut self.0.create_cache(), &Input::new(text), &mut captures);
        captures
    }
}

fn first_group(captures: &Captures, text: &[u8]) -> Option<CompactString> {
    let span = captures.iter().skip(1).flatten().next().or_else(|| captures.get_group(0))?;
    Some(CompactString::from_utf8_lossy(&text[span]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_that_took_no_part_are_left_out() {
        let search = Search::new(r"(?<port>\d+) in use|(?<path>/\S+) is full").unwrap();
        let (length, groups) = search.find(b"the disk /data is full").unwrap();
        assert_eq!((length, groups.collect::<Vec<_>>()), (13, vec![("path", 9..14)]));
        assert_eq!(search.first_groups(b"80 in use, /a is full").collect::<Vec<_>>(), ["80", "/a"]);
    }

    #[test]
    fn a_pattern_too_large_to_compile_is_refused() {
        assert!(Search::new("(?:a{1,1000}){1,1000}|gate").is_none());
    }
}
