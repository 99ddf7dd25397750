//! Docker Compose's `name  | text`, which a table row or a shell pipe can resemble.

use super::{after_space, of_container, split_word};
use crate::input::field::is_level;
use crate::input::line::Content;

const MAX_NAMES: usize = 256;

#[derive(Default)]
pub struct Compose {
    names: Vec<Vec<u8>>,
}

impl Compose {
    pub fn open<'a>(&mut self, line: &'a [u8]) -> Option<Content<'a>> {
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'@');
        let (name, rest) = line.split_at(line.iter().take_while(is_name).count());
        let padding = rest.iter().take_while(|&&byte| byte == b' ').count();
        let text = after_space(rest[padding..].strip_prefix(b"|").filter(|_| padding > 0)?)?;
        if !self.names.iter().any(|known| known == name) {
            if !is_container(name, padding, text) {
                return None;
            }
            if self.names.len() < MAX_NAMES {
                self.names.push(name.to_vec());
            }
        }
        Some(of_container(name, text))
    }

    /// Compose's own word on a container goes with that container's lines. The first Compose
    /// puts the project's name in front here, but not in the prefix.
    pub fn exited(&self, line: &[u8]) -> Option<&[u8]> {
        let (name, rest) = if self.names.is_empty() { return None } else { split_word(line) };
        let known = self.names.iter().filter(|known| rest.starts_with(b"exited with code ") && name.ends_with(known));
        known.map(Vec::as_slice).max_by_key(|known| known.len())
    }
}

fn is_container(name: &[u8], padding: usize, text: &[u8]) -> bool {
    if !name.iter().any(u8::is_ascii_alphabetic) || is_level(name) {
        return false;
    }
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let is_replica = digits > 0 && matches!(name[name.len() - digits - 1], b'-' | b'_');
    let has_columns = memchr::memmem::find(text, b" | ").is_some();
    let is_heading = name[0].is_ascii_uppercase() && name.iter().all(u8::is_ascii_alphabetic);
    let is_log = !text.first().is_some_and(u8::is_ascii_lowercase) && {
        let word = split_word(text).0;
        is_level(word.strip_suffix(b":").unwrap_or(word)) || word.starts_with(b"(") || word == b"Traceback"
    };
    is_replica || (!has_columns && (is_log || (padding > 1 && !is_heading)))
}
