//! Writes options for `curl --config -`, which keeps URLs and tokens out of the process list.

use anyhow::ensure;

pub fn config_line(name: &str, value: &str) -> anyhow::Result<String> {
    ensure!(!value.contains(char::is_control), "it holds a line break or another control character");
    Ok(format!("{name} = \"{}\"\n", value.replace('\\', "\\\\").replace('"', "\\\"")))
}
