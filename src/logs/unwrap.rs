//! Takes a message out of what people and programs put around it: a title, quotation marks, an API's error body.

use itertools::Itertools;

use super::lists;

const ELLIPSES: [&str; 4] = ["[...]", "(...)", "...", "…"];
/// A quotation shorter than this is a name within a message.
const SHORTEST_QUOTATION: usize = 16;

/// The line without its escapes, and then each part of it that may be a message.
pub fn readings(line: &str) -> Vec<String> {
    let plain = unescaped(line);
    let quoted = ['"', '`', '\''].into_iter().filter_map(|mark| Some(plain.split_once(mark)?.1.rsplit_once(mark)?.0));
    let quoted =
        quoted.map(|text| text.trim_matches('`')).filter(|text| text.len() >= SHORTEST_QUOTATION && text.contains(' '));
    let parts = in_body(&plain).into_iter().chain([without_tags(&plain)]).chain(quoted);
    parts.map(|part| part.trim().to_owned()).filter(|part| !part.is_empty()).unique().collect()
}

/// The message, if the line holds an API's error body.
pub fn body_message(line: &str) -> Option<String> {
    line.contains('{').then(|| in_body(&unescaped(line)).map(str::to_owned)).flatten()
}

pub fn is_cut(message: &str) -> bool {
    ELLIPSES.iter().any(|mark| message.contains(mark))
}

/// The texts around each ellipsis.
pub fn pieces(message: &str) -> Vec<&str> {
    ELLIPSES
        .into_iter()
        .fold(vec![message], |pieces, mark| pieces.into_iter().flat_map(|piece| piece.split(mark)).collect())
}

/// A gateway quotes a server's body within its own, so a quotation mark may have any number of backslashes.
fn unescaped(line: &str) -> String {
    let line = line.replace(['“', '”'], "\"").replace(['‘', '’'], "'");
    let mut parts = line.split('\\');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let code =
            part.strip_prefix('u').and_then(|rest| char::from_u32(u32::from_str_radix(rest.get(..4)?, 16).ok()?));
        match (code, part.strip_prefix(['n', 't'])) {
            (Some(character), _) => plain.extend([character].into_iter().chain(part[5..].chars())),
            (None, Some(rest)) => plain.extend([" ", rest]),
            (None, None) => plain.push_str(part),
        }
    }
    plain.split_whitespace().join(" ")
}

/// The text of the innermost message field, in JSON or in a Python dictionary.
fn in_body(text: &str) -> Option<&str> {
    let value_after = |(at, field): (usize, &str)| {
        let value = text[at + field.len()..].strip_prefix(['"', '\''])?.strip_prefix(':')?.trim_start();
        let mark = value.chars().next().filter(|mark| ['"', '\''].contains(mark))?;
        let is_end = |&(at, _): &(usize, &str)| {
            let after = &value[at + 1..];
            after.starts_with('}')
                || after.strip_prefix(',').is_some_and(|next| next.trim_start().starts_with(['"', '\'']))
        };
        Some(&value[1..value.match_indices(mark).skip(1).find(is_end).map_or(value.len(), |(at, _)| at)])
    };
    lists::MESSAGE_FIELDS.iter().find_map(|field| text.rmatch_indices(field).find_map(value_after))
}

/// Without `[Bug]:`, a heading's or quotation's marker, and the marks around the whole.
fn without_tags(text: &str) -> &str {
    let text = text.trim_start_matches(['#', '>', ' ']);
    let tagged = text.strip_prefix('[').and_then(|rest| rest.split_once(']')).filter(|(tag, _)| !tag.contains('.'));
    match tagged {
        Some((_, rest)) => without_tags(rest.trim_start_matches(':')),
        None if text.ends_with(['"', '`', '\'', '*']) && text.ends_with(&text[..text.ceil_char_boundary(1)]) => {
            text.trim_matches(['"', '`', '\'', '*'])
        }
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_reading_is_the_message() {
        for line in [
            r#"{"error":{"message":"The gadget's \"size\" is wrong","type":"BadRequestError"}}"#,
            r#"Error code: 500 - {'error': {'message': 'The gadget\'s "size" is wrong', 'code': 500}}"#,
            r#"Upstream - {"message": "{\"detail\": 1, \"message\":\"The gadget\\u0027s \\\"size\\\" is wrong\"}"}"#,
            "[Bug] [V1]: `The gadget’s “size” is wrong`",
        ] {
            assert_eq!(readings(line)[0], r#"The gadget's "size" is wrong"#, "{line}");
        }
    }
}
