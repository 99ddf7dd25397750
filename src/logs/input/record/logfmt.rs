//! Reads logfmt: `time=… pod=a msg="text"`.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::json;

pub fn may_be(line: &[u8]) -> bool {
    let key = line.iter().take_while(|byte| is_in_key(**byte)).count();
    key > 0 && line.get(key) == Some(&b'=') && line.contains(&b' ')
}

pub fn pairs(mut text: &str) -> Option<Vec<(&str, Cow<'_, str>)>> {
    let mut pairs = Vec::new();
    while !text.is_empty() {
        let (key, rest) = text.split_once('=').filter(|(key, _)| key.bytes().all(is_in_key))?;
        let (value, length) = if rest.starts_with('"') {
            let quoted: &RawValue = serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()?;
            (json::scalar(quoted), quoted.get().len())
        } else {
            let word = rest.split(' ').next()?;
            (word.into(), word.len())
        };
        pairs.push((key, value));
        text = rest[length..].trim_ascii_start();
    }
    Some(pairs)
}

fn is_in_key(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'@')
}
