//! Parses traceback frames as IPython and rich draw them.

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::{delimited, preceded};

use super::python::FrameText;
use super::token::{digits, lit, number, run, spaces};

pub enum Drawn<'a> {
    Frame(FrameText<'a>),
    /// The source line that the arrow points to.
    Current {
        line: u32,
        code: &'a str,
    },
    /// Source around it, and borders.
    Surroundings,
}

/// A line of IPython's traceback.
pub fn notebook(text: &str) -> Option<Drawn<'_>> {
    if let Ok((code, line)) = preceded((run(|byte| byte == b'-'), lit(">"), opt(spaces)), number).parse(text) {
        return Some(Drawn::Current { line, code: code.trim_ascii() });
    }
    if digits(text).is_ok_and(|(rest, _)| rest.is_empty() || rest.starts_with(' '))
        || text.starts_with("(...)")
        || text.starts_with("[... skipping")
        || text.ends_with(" frames")
    {
        return Some(Drawn::Surroundings);
    }
    let (place, call) = text.split_once(" in ").unwrap_or((text, ""));
    let place = place.trim_end_matches(',');
    let (file, line) = if let Some(place) = place.strip_prefix("File ") {
        split_line_number(place, ":")
    } else if place.starts_with("Cell In") || place.starts_with("Input In") {
        split_line_number(place, ", line ")
    } else if !call.is_empty() && !place.contains(' ') && place.contains(['/', '\\', '<']) {
        (place, None)
    } else {
        return None;
    };
    let function = call.split('(').next().unwrap_or(call);
    Some(Drawn::Frame(FrameText { file, line, function }))
}

/// A line of rich's box.
pub fn boxed(text: &str) -> Option<Drawn<'_>> {
    let inside = text.strip_prefix(['│', '╰', '└'])?.trim_end_matches('│').trim_ascii();
    if let Ok((code, line)) = delimited(lit("❱"), preceded(opt(spaces), number), opt(spaces)).parse(inside) {
        return Some(Drawn::Current { line, code: code.trim_start_matches(['│', ' ']) });
    }
    let (place, function) = inside.split_once(" in ").unwrap_or((inside, ""));
    Some(match split_line_number(place, ":") {
        (file, line @ Some(_)) if !file.contains(' ') => Drawn::Frame(FrameText { file, line, function }),
        _ => Drawn::Surroundings,
    })
}

fn split_line_number<'a>(place: &'a str, mark: &str) -> (&'a str, Option<u32>) {
    let numbered = place.rsplit_once(mark).and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
    numbered.unwrap_or((place, None))
}
