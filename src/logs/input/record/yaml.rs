//! Reads one YAML document for each record, from its `---`, as `gcloud logging read` prints by default.

use saphyr_parser::{Event, Parser};

use super::names;
use crate::logs::input::line::InputLine;

const MOST_LINES: usize = 4096;

/// The lines of a document so far.
pub struct Yaml(pub Vec<InputLine<'static>>);

impl Yaml {
    /// Takes the line if it can be more of the document.
    pub fn takes(&mut self, line: &InputLine<'_>) -> bool {
        let key = line.text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_@.".contains(byte)).count();
        let is_key = key > 0 && matches!(line.text[key..], [b':'] | [b':', b' ' | b'\r', ..]);
        let is_within =
            self.0.len() > 1 && (line.is_blank() || line.text.starts_with(b" ") || line.text.starts_with(b"- "));
        let is_taken = (is_key || is_within) && self.0.len() < MOST_LINES && line.text.len() < 64 << 10;
        self.0.extend(is_taken.then(|| line.clone().into_owned()));
        is_taken
    }
}

/// The path and value of each scalar that is in no sequence. None for a Kubernetes object or the like.
pub fn fields(text: &str) -> Option<Vec<(String, String)>> {
    // The key whose value is being read, for each open mapping.
    let mut keys: Vec<Option<String>> = Vec::new();
    let (mut fields, mut sequences) = (Vec::new(), 0_usize);
    for event in Parser::new_from_str(text) {
        match event.ok()?.0 {
            Event::SequenceStart(..) => sequences += 1,
            Event::SequenceEnd if sequences > 1 => sequences -= 1,
            Event::SequenceEnd => (sequences, *keys.last_mut()?) = (0, None),
            _ if sequences > 0 => {}
            Event::MappingStart(..) if keys.len() == 16 => return None,
            Event::MappingStart(..) => keys.push(None),
            Event::MappingEnd => {
                keys.pop();
                keys.last_mut().map(Option::take);
            }
            Event::Scalar(key, ..) if keys.last()?.is_none() => {
                *keys.last_mut()? = Some(key.chars().take(100).collect());
            }
            Event::Scalar(value, ..) => {
                let path: Vec<_> = keys.iter().flatten().map(String::as_str).collect();
                fields.push((path.join("."), value.into_owned()));
                *keys.last_mut()? = None;
            }
            Event::Alias(_) => return None,
            _ => {}
        }
    }
    let has = |key: &str| fields.iter().any(|(path, _)| path.split('.').next() == Some(key));
    (!names::describes(has, fields.len())).then_some(fields)
}
