//! Turns bytes and escaped strings into text.

use std::borrow::Cow;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Decodes UTF-8 as [`String::from_utf8_lossy`] does, but checks ASCII many bytes at a time.
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// The value of a JSON or Python string literal, given without its quotes. An invalid escape stays as written.
pub fn unescape(inside: &str) -> String {
    serde_json::from_str(&format!("\"{inside}\"")).unwrap_or_else(|_| unescaper::unescape_lossy(inside))
}
