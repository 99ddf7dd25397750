//! Placeholders such as `<the node's IP>`, which a rule writes for a value that only the user knows.
//!
//! The angle brackets are part of the rule format and of the JSON report. Only this module interprets them.

/// The words between the brackets, if the whole value is a placeholder.
pub fn description(value: &str) -> Option<&str> {
    value.strip_prefix('<')?.strip_suffix('>')
}

/// The first placeholder in a value, with its brackets.
pub fn find_in(value: &str) -> Option<&str> {
    let start = value.find('<')?;
    let found = &value[start..=start + value[start..].find('>')?];
    found[1..].starts_with(char::is_alphanumeric).then_some(found)
}

/// Whether a launch still has the placeholder. Quoting rewrites an apostrophe, so only the text before one counts.
pub fn remains_in(launch: &str, placeholder: &str) -> bool {
    launch.contains(placeholder.split('\'').next().unwrap_or(placeholder))
}
