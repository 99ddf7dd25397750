//! Removes terminal escape sequences. None is taken to run past the end of its line.

use std::borrow::Cow;

pub const ESC: u8 = 0x1b;
const NO_BREAK_SPACE: &str = "\u{a0}";
const NO_BREAK_SPACE_END: u8 = NO_BREAK_SPACE.as_bytes()[1];

/// A line without colours, even those that have lost their ESC, and with ordinary spaces.
pub fn clean(line: &[u8]) -> Cow<'_, [u8]> {
    let mut text = Cow::Borrowed(line);
    if memchr::memchr(ESC, line).is_some() {
        let mut stripped = Vec::new();
        strip(line, &mut stripped);
        text = Cow::Owned(stripped);
    }
    // Chat programs and web consoles put these in place of spaces.
    let pasted = memchr::memchr(NO_BREAK_SPACE_END, &text).and_then(|_| str::from_utf8(&text).ok());
    if let Some(pasted) = pasted.filter(|pasted| pasted.contains(NO_BREAK_SPACE)) {
        text = Cow::Owned(pasted.replace(NO_BREAK_SPACE, " ").into_bytes());
    }
    // In JSON they are spelled with a backslash, and come off once it is decoded.
    let is_json = matches!(text.trim_ascii_start(), [b'"', ..] | [b'{' | b'[', b'"' | b'{', ..]);
    if is_json { text } else { strip_orphans(&text).map_or(text, Cow::Owned) }
}

pub fn may_need_cleaning(text: &[u8]) -> bool {
    let is_debris = |at: usize| text[at] != b'[' || may_be_colour(&text[at + 1..]);
    memchr::memchr(ESC, text).is_some()
        || crate::simd::find_either(text, [b'[', NO_BREAK_SPACE_END], is_debris).is_some()
}

/// Whether a short text has a newline, and whether it may need cleaning.
#[inline]
pub fn survey(text: &[u8]) -> (bool, bool) {
    if memchr::memchr3(b'\n', ESC, NO_BREAK_SPACE_END, text).is_some() {
        return (text.contains(&b'\n'), true);
    }
    (false, memchr::memchr_iter(b'[', text).any(|at| may_be_colour(&text[at + 1..])))
}

/// Appends `text` to `out` without its escape sequences.
pub fn strip(text: &[u8], out: &mut Vec<u8>) {
    // Most pieces between two colours are short, and to copy a fixed length takes no call.
    const SHORT: usize = 32;
    out.reserve(text.len() + SHORT);
    let mut copied = 0;
    crate::simd::find_either(text, [ESC; 2], |at| {
        let Some(length) = at.checked_sub(copied) else { return false };
        match text[copied..].first_chunk::<SHORT>() {
            Some(short) if length <= SHORT => {
                out.extend_from_slice(short);
                out.truncate(out.len() - SHORT + length);
            }
            _ => out.extend_from_slice(&text[copied..at]),
        }
        copied = at + 1 + sequence_length(&text[at + 1..]);
        false
    });
    out.extend_from_slice(&text[copied..]);
}

/// The length of what belongs to a sequence after its ESC.
#[inline]
fn sequence_length(text: &[u8]) -> usize {
    let through_final = |start: usize, lowest: u8, highest: u8| {
        let end = start + text[start..].iter().take_while(|&&byte| lowest <= byte && byte <= highest).count();
        end + usize::from(matches!(text.get(end), Some(0x30..=0x7e)))
    };
    match text {
        [b'[', ..] => through_final(1, 0x20, 0x3f),
        // A title or hyperlink runs to BEL or `ESC \`. Left open, it may not swallow the line.
        [b']' | b'P' | b'X' | b'^' | b'_', ..] => match memchr::memchr3(7, ESC, b'\n', text) {
            Some(at) if text[at] == 7 => at + 1,
            Some(at) if text[at..].starts_with(b"\x1b\\") => at + 2,
            _ => 1,
        },
        _ => through_final(0, 0x21, 0x2f),
    }
}

/// Removes colour codes whose ESC was dropped or spelled out on the way, if there are any.
fn strip_orphans(text: &[u8]) -> Option<Vec<u8>> {
    let mut out = None;
    let mut copied = 0;
    for at in memchr::memchr_iter(b'[', text) {
        if let Some(length) = colour_length(&text[at + 1..]) {
            let out: &mut Vec<u8> = out.get_or_insert_default();
            out.extend_from_slice(without_spelled_escape(&text[copied..at]));
            copied = at + 1 + length;
        }
    }
    out.map(|mut out| {
        out.extend_from_slice(&text[copied..]);
        out
    })
}

/// Whether what follows a `[` is digits and an `m`.
fn may_be_colour(text: &[u8]) -> bool {
    matches!(parameters_length(text), length @ 1.. if text.get(length) == Some(&b'm'))
}

fn parameters_length(text: &[u8]) -> usize {
    text.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b';')).count()
}

fn colour_length(text: &[u8]) -> Option<usize> {
    let digits = parameters_length(text);
    // `rate(requests[5m])` and `[5min ago]` hold no colour.
    let rest = text[digits..].strip_prefix(b"m")?;
    let is_duration = rest.starts_with(b"]") || rest.starts_with(b"in") || rest.starts_with(b"s]");
    let has_seconds = rest.first().is_some_and(u8::is_ascii_digit) && rest.iter().take(3).any(|&byte| byte == b's');
    let is_reset = text.starts_with(b"0m") && !has_seconds;
    (digits > 0 && (is_reset || !(is_duration || has_seconds))).then_some(digits + 1)
}

fn without_spelled_escape(text: &[u8]) -> &[u8] {
    let pictured = ["^[", "#033", "\u{241b}", "\u{fffd}", "\u{2190}"];
    if let Some(before) = pictured.iter().find_map(|escape| text.strip_suffix(escape.as_bytes())) {
        return before;
    }
    let quoted = ["\\x1b", "\\u001b", "\\033", "\\e"];
    match quoted.iter().find_map(|escape| text.strip_suffix(escape.as_bytes())) {
        // Each further layer of quoting doubles the backslash.
        Some(before) => &before[..before.iter().rposition(|&byte| byte != b'\\').map_or(0, |at| at + 1)],
        None => text,
    }
}
