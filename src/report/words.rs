//! Wording that the formats share.

use std::borrow::Cow;

use super::{Change, Deployment, Diagnosis};

pub fn thousands(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let mut text = String::from(if number < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 GPU`, `8 GPUs`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", thousands(i64::try_from(count).unwrap_or(i64::MAX)))
}

/// At most `longest` characters, the last an ellipsis if any were cut.
pub fn shorten(text: &str, longest: usize) -> Cow<'_, str> {
    match (text.len() > longest).then(|| text.char_indices().nth(longest)).flatten() {
        None => text.into(),
        Some(_) => text.chars().take(longest.saturating_sub(1)).chain(['…']).collect(),
    }
}

impl Deployment {
    /// `vLLM 0.15.1 · MiniMax-M2.5-AWQ · 8 GPUs of 23.56 GiB`; empty when nothing is known.
    pub(crate) fn describe(&self) -> String {
        let stack = self.stack.as_deref().map(|stack| match stack {
            "vllm" => "vLLM",
            "nim" => "NIM",
            "ray" => "Ray",
            "pytorch" => "PyTorch",
            other => other,
        });
        let stack = stack.map(|name| {
            self.version
                .as_ref()
                .map_or(name.to_owned(), |version| format!("{name} {}", version.split('+').next().unwrap_or(version)))
        });
        let model = self.model.as_deref().map(|model| short_model_name(model).to_owned());
        let gpus = match (self.gpu_count, &self.gpu) {
            (None | Some(1), Some(name)) => Some(name.clone()),
            (Some(count), Some(name)) => Some(format!("{count} × {name}")),
            (Some(count), None) if count > 1 => Some(counted(count.into(), "GPU")),
            _ => self.gpu_gib.map(|_| "GPU".to_owned()),
        };
        let gpus = gpus.map(|gpus| {
            self.gpu_gib.map_or(gpus.clone(), |gib| format!("{gpus} of {} GiB", (gib * 100.0).round() / 100.0))
        });
        let vllm = self.vllm_version.as_ref().map(|version| format!("vLLM {version}"));
        [stack, vllm, model, gpus].into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

/// The last part of a path, or in the Hub's cache the part that names the model. A path that ends
/// in a revision number stays whole.
fn short_model_name(model: &str) -> &str {
    let mut parts = model.rsplit('/').filter(|part| !part.is_empty());
    let cached = parts.clone().find(|part| part.starts_with("models--")).and_then(|part| part.rsplit("--").next());
    cached.or_else(|| parts.next().filter(|last| last.len() > 3)).unwrap_or(model)
}

impl Diagnosis {
    /// `Worker_TP7, and 7 other processes`; empty for a single line from an unnamed process.
    pub(crate) fn witnesses(&self) -> String {
        let first = self.evidence.first();
        let names: Vec<&str> =
            first.iter().flat_map(|first| [&first.container, &first.process]).flatten().map(String::as_str).collect();
        let mut parts = Vec::new();
        match (names.is_empty(), self.processes.saturating_sub(1)) {
            (true, 0) => {}
            (true, _) => parts.push(format!("in {}", counted(self.processes, "process"))),
            (false, 0) => parts.push(names.join(" ")),
            (false, others) => parts.push(format!("{}, and {}", names.join(" "), counted(others, "other process"))),
        }
        if self.count > self.processes.max(1) {
            let last = self.last_seen.as_ref().map(|time| format!(", last at {time}")).unwrap_or_default();
            parts.push(format!("seen {}{last}", counted(self.count, "time")));
        }
        parts.join("; ")
    }
}

impl Change {
    /// The setting with `value` as its launcher writes it: `--flag 1`, `NAME=1`, `keyword=True`.
    pub(crate) fn written(&self, value: &str) -> String {
        let name = &self.spelled;
        let is_keyword = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        let quoted = || crate::launch::shell_word(value);
        // A blank to fill in, a masked secret and a reference to a variable are shown as they are.
        let is_made_of = |text: &str, marks: &str| text.chars().all(|c| c.is_alphanumeric() || marks.contains(c));
        let is_blank = value
            .strip_prefix('<')
            .and_then(|rest| rest.strip_suffix('>'))
            .is_some_and(|words| is_made_of(words, " -"));
        let plain = is_blank || value == "***" || is_made_of(value.strip_prefix('$').unwrap_or(value), "_-.,:/=@%+");
        match (name.strip_prefix("--"), value) {
            _ if self.package => format!("{name}{}", if value == "*" { "" } else { value }),
            _ if crate::launch::is_field(&self.setting, name) => format!("{name}: {value}"),
            (Some(_), "true") => name.clone(),
            (Some(switch), "false") => format!("--no-{switch}"),
            (Some(_), _) if plain => format!("{name} {value}"),
            (Some(_), _) => format!("{name} {}", quoted()),
            (None, "true") if is_keyword => format!("{name}=True"),
            (None, "false") if is_keyword => format!("{name}=False"),
            (None, _) if is_keyword && value.parse::<f64>().is_err() && !value.starts_with(['{', '[']) => {
                format!("{name}={value:?}")
            }
            (None, _) if plain || is_keyword => format!("{name}={value}"),
            (None, _) => format!("{name}={}", quoted()),
        }
    }

    /// The lines of a diff, each with its sign. What was only a default is not shown as removed.
    pub(crate) fn diff(&self) -> Vec<(char, String)> {
        let was_set = self.from.as_deref().filter(|from| !self.assumed && (*from != "false" || self.to.is_none()));
        let removed =
            was_set.map(|from| self.written(from)).or_else(|| self.to.is_none().then(|| self.spelled.clone()));
        let added = self.to.as_deref().map(|to| match self.from.as_deref() {
            _ if self.package => format!("pip install {}", shlex::try_quote(&self.written(to)).unwrap_or_default()),
            Some(default) if self.assumed && default.parse::<f64>().is_ok() => {
                format!("{}  (from {default}, the default, assumed)", self.written(to))
            }
            _ => self.written(to),
        });
        removed.map(|line| ('-', line)).into_iter().chain(added.map(|line| ('+', line))).collect()
    }

    pub(crate) fn in_words(&self) -> String {
        match &self.to {
            Some(to) if self.package => format!("install `{}`", self.written(to)),
            Some(to) => format!("set `{}`", self.written(to)),
            None => format!("remove `{}`", self.spelled),
        }
    }
}

/// The summary of a fix whose rule gives none.
pub fn summary_of(changes: &[Change]) -> String {
    let text = changes.iter().map(Change::in_words).collect::<Vec<_>>().join(" and ");
    let mut letters = text.chars();
    letters.next().map(|first| format!("{}{}.", first.to_uppercase(), letters.as_str())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_written_as_its_launcher_takes_it() {
        for (spelled, value, expected) in [
            ("--enforce-eager", "true", "--enforce-eager"),
            ("--enable-prefix-caching", "false", "--no-enable-prefix-caching"),
            ("--limit-mm-per-prompt", r#"{"image":2}"#, r#"--limit-mm-per-prompt '{"image":2}'"#),
            ("enforce_eager", "true", "enforce_eager=True"),
            ("--served-model-name", "x;$(id)", "--served-model-name 'x;$(id)'"),
            ("--user", "$(id -u)", r#"--user "$(id -u)""#),
            ("HF_HOME", "$SCRATCH/hf models", r#"HF_HOME="$SCRATCH/hf models""#),
            ("dtype", "half", "dtype=\"half\""),
            ("NIM_PASSTHROUGH_ARGS", "--max-num-seqs 32", "NIM_PASSTHROUGH_ARGS='--max-num-seqs 32'"),
        ] {
            assert_eq!(Change { spelled: spelled.to_owned(), ..Change::default() }.written(value), expected);
        }
    }

    #[test]
    fn a_cached_model_is_named_by_its_repository() {
        assert_eq!(short_model_name("/hub/models--org--Tiny-1B/snapshots/0a1b"), "Tiny-1B");
        assert_eq!(short_model_name("/models/Tiny-1B/"), "Tiny-1B");
    }
}
