//! Reads the Action's inputs, which `action.yml` passes as `INPUT_*` variables.

/// The runner passes an input that was not given as an empty variable.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn input(name: &str) -> Option<String> {
    variable(&format!("INPUT_{}", name.to_uppercase().replace('-', "_")))
}

/// An input that takes one value per line.
pub fn input_lines(name: &str) -> Vec<String> {
    let text = input(name).unwrap_or_default();
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
}
