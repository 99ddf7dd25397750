//! Quotes text for a POSIX shell. Unlike `shlex`, it lets `$HOME` and `$(id -u)` expand, as fixes need them to.

/// Whether the text needs no quotes or escapes, in the shell or inside a quoted YAML or Python string.
pub fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:,+@%".contains(c))
}

/// Whether the text is a valid variable name.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether, in double quotes, the shell would expand only variables, `$(id -u)`, `$(id -g)` and `$(pwd)`.
pub fn expands_harmlessly(text: &str) -> bool {
    let harmless = |after: &str| {
        let braced = after.strip_prefix('{').and_then(|name| name.split_once('}'));
        after.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            || braced.is_some_and(|(name, _)| is_identifier(name))
            || ["(id -u)", "(id -g)", "(pwd)"].iter().any(|call| after.starts_with(call))
    };
    !text.contains(['`', '"', '\\', '!']) && text.split('$').skip(1).all(harmless)
}

/// Quotes a word so that the shell runs no command from it.
pub fn shell_word(text: &str) -> String {
    if let Some(path) = text.strip_prefix("~/").filter(|path| is_plain(path)) {
        format!("\"$HOME/{path}\"")
    } else if text.contains('$') && expands_harmlessly(text) {
        format!("\"{text}\"")
    } else {
        quote(text)
    }
}

/// Quotes a word so that the shell expands nothing in it.
pub fn quote(text: &str) -> String {
    if is_plain(text) { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
