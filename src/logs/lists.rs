//! The lists of programs' messages in `rules/tables/log-messages.txt`, which says what each is for.

use std::sync::LazyLock;

const TABLE: &str = include_str!("../../rules/tables/log-messages.txt");

/// Each list is read when it is first used, so that startup pays only for the triggers.
pub type MessageList = LazyLock<Vec<&'static str>>;

pub static TRIGGERS: MessageList = LazyLock::new(|| list("[triggers]"));
pub static LONG_EXCEPTIONS: MessageList = LazyLock::new(|| list("[long-exceptions]"));
pub static LONG_RAY_EXCEPTIONS: MessageList = LazyLock::new(|| list("[long-ray-exceptions]"));
pub static LAST_LINES: MessageList = LazyLock::new(|| list("[last-lines]"));
pub static LAST_LINES_OF_ITEMS: MessageList = LazyLock::new(|| list("[last-lines-of-items]"));
pub static HEADINGS: MessageList = LazyLock::new(|| list("[headings]"));
pub static CONTINUATIONS: MessageList = LazyLock::new(|| list("[continuations]"));
pub static BOILERPLATE: MessageList = LazyLock::new(|| list("[boilerplate]"));
pub static LIBRARY_PATHS: MessageList = LazyLock::new(|| list("[library-paths]"));
pub static FAILURE_WORDS: MessageList = LazyLock::new(|| list("[failure-words]"));
pub static MESSAGE_FIELDS: MessageList = LazyLock::new(|| list("[message-fields]"));
pub static BOUNDARIES: MessageList = LazyLock::new(|| list("[boundaries]"));
pub static SIGNAL_REPORTS: MessageList = LazyLock::new(|| list("[signal-reports]"));
pub static ERROR_OPENINGS: MessageList = LazyLock::new(|| list("[error-openings]"));
pub static HTTP_REASONS: MessageList = LazyLock::new(|| list("[http-reasons]"));
pub static MODEL_CONTAINERS: MessageList = LazyLock::new(|| list("[model-containers]"));
pub static SIDECARS: MessageList = LazyLock::new(|| list("[sidecars]"));
pub static SOURCE_FIELDS: MessageList = LazyLock::new(|| list("[source-fields]"));

fn list(heading: &str) -> Vec<&'static str> {
    let lines = TABLE.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| !line.starts_with('['));
    lines.filter_map(|line| line.strip_prefix('"')?.strip_suffix('"')).collect()
}

pub fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

#[test]
fn every_line_of_the_table_is_a_comment_a_known_heading_or_an_entry() {
    for line in TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let is_heading = include_str!("lists.rs").contains(&format!("list(\"{line}\")"));
        assert!(is_heading || line.len() > 2 && line.starts_with('"') && line.ends_with('"'), "{line}");
    }
}
