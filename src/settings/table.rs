//! Rows of the two tables of settings, which are sorted by name and indexed at their first use.
//! `rules/tables/README.md` gives the format.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Version;

/// The written table comes first, so that its rows overrule generated ones.
pub(super) const TABLES: [&str; 2] =
    [include_str!("../../rules/tables/settings.txt"), include_str!("../../rules/tables/vllm-settings.txt")];

#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub name: &'static str,
    pub aspect: &'static str,
    pub spans: &'static str,
    pub text: &'static str,
}

impl Row {
    pub fn parse(line: &'static str) -> Option<Self> {
        let column =
            |text: &'static str| text.bytes().position(|byte| byte == b' ').map(|at| (&text[..at], &text[at + 1..]));
        let (name, rest) = column(line).filter(|_| !line.starts_with('#'))?;
        let (aspect, rest) = column(rest)?;
        let (spans, text) = column(rest).unwrap_or((rest, ""));
        Some(Self { name, aspect, spans, text })
    }

    /// Spans end before their second release, so a version between or past the listed releases
    /// behaves as the one below it.
    pub fn covers(&self, version: Version) -> bool {
        let version = version.max(RELEASES[0]);
        let mut spans = self.spans.split(',').filter_map(|span| {
            let dots = span.as_bytes().array_windows().position(|pair| pair == b"..")?;
            Some((&span[..dots], &span[dots + 2..]))
        });
        spans.any(|(first, gone)| {
            Version::parse(first).is_none_or(|first| first <= version)
                && Version::parse(gone).is_none_or(|gone| version < gone)
        })
    }
}

/// The rows of both tables, sorted by name; of one name's rows, the written ones come first.
static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut rows: Vec<Row> = TABLES.into_iter().flat_map(str::lines).filter_map(Row::parse).collect();
    rows.sort_by_key(|row| row.name);
    rows
});

static ROWS_BY_NAME: LazyLock<FxHashMap<&str, &[Row]>> =
    LazyLock::new(|| ROWS.chunk_by(|one, next| one.name == next.name).map(|rows| (rows[0].name, rows)).collect());

/// All that the tables say of one name.
pub(super) struct Entry(&'static [Row]);

impl Entry {
    pub fn of(name: &str) -> Self {
        Self(ROWS_BY_NAME.get(name).copied().unwrap_or_default())
    }

    pub fn all<'a>(&'a self, aspect: &'a str) -> impl Iterator<Item = Row> + 'a {
        self.0.iter().copied().filter(move |row| row.aspect == aspect)
    }

    pub fn has(&self, aspect: &str) -> bool {
        self.all(aspect).next().is_some()
    }

    pub fn texts<'a>(&'a self, aspect: &'a str, at: Version) -> impl Iterator<Item = &'static str> {
        self.all(aspect).filter(move |row| row.covers(at)).map(|row| row.text)
    }

    pub fn text(&self, aspect: &str, at: Version) -> Option<&'static str> {
        self.texts(aspect, at).next()
    }

    /// The text in the newest release that has one.
    pub fn latest(&self, aspect: &str) -> Option<&'static str> {
        self.all(aspect).next()?;
        RELEASES.iter().rev().find_map(|&release| self.text(aspect, release))
    }

    /// Whether that release reads this very spelling, on its command line or in its environment.
    pub fn is_read_by(&self, release: Version) -> bool {
        self.0.iter().any(|row| is_spelling(row) && row.covers(release))
    }

    pub fn is_ever_read(&self) -> bool {
        self.0.iter().any(is_spelling)
    }
}

pub(super) fn is_spelling(row: &Row) -> bool {
    matches!(row.aspect, "flag" | "variable" | "alias" | "negates")
}

/// The rows whose name starts with `prefix`.
pub(super) fn starting_with(prefix: &str) -> impl Iterator<Item = Row> + use<> {
    let from = &ROWS[ROWS.partition_point(|row| row.name < prefix)..];
    from[..from.partition_point(|row| row.name.starts_with(prefix))].iter().copied()
}

/// Every release that the generated table was read from, oldest first.
pub(super) static RELEASES: LazyLock<Vec<Version>> = LazyLock::new(|| {
    Entry::of("vllm").all("releases").flat_map(|row| row.text.split(' ')).filter_map(Version::parse).collect()
});

/// The releases still in use, which advice must suit when the log names none.
pub(super) fn current() -> &'static [Version] {
    &RELEASES[RELEASES.partition_point(|&release| release < Version::new(0, 6, 0))..]
}

/// The newest vLLM release that the tables know.
pub(crate) fn newest() -> Version {
    RELEASES[RELEASES.len() - 1]
}

/// The releases for which `holds`, in words: `0.16 or earlier, and 0.33 or later`.
pub(super) fn in_words(releases: &[Version], holds: impl Fn(Version) -> bool) -> Option<String> {
    let marked: Vec<_> = releases.iter().map(|&release| (release, holds(release))).collect();
    let mut spans = Vec::new();
    let mut end = 0;
    for run in marked.chunk_by(|a, b| a.1 == b.1) {
        let from_start = end == 0;
        end += run.len();
        let ((first, true), (last, _)) = (run[0], run[run.len() - 1]) else {
            continue;
        };
        let first = if first.opens_series() { first.series() } else { first.to_string() };
        let last = releases.get(end).map(|next| {
            match next.opens_series() && !first.starts_with(&format!("{}.", last.series())) {
                true => last.series(),
                false => last.to_string(),
            }
        });
        spans.push(match last {
            None => format!("{first} or later"),
            Some(last) if from_start => format!("{last} or earlier"),
            Some(last) if run.len() == 1 || last == first => last,
            Some(last) => format!("{first} to {last}"),
        });
    }
    (!spans.is_empty()).then(|| spans.join(", and "))
}
