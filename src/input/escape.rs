//! Removes terminal escape sequences. None is taken to run past the end of its line.

pub const ESC: u8 = 0x1b;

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
pub fn strip_orphans(text: &[u8]) -> Option<Vec<u8>> {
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
pub fn may_be_colour(text: &[u8]) -> bool {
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
