//! Finds a team's rules. They are never taken from the working folder, where a downloaded file could supply them.

use std::{env, path::PathBuf};

use anyhow::ensure;
use etcetera::BaseStrategy;

const VARIABLE: &str = "VDIAG_RULES";

/// The user's configuration folder if it has rules, then the folders of `VDIAG_RULES`.
pub fn configured() -> anyhow::Result<Vec<PathBuf>> {
    let own = etcetera::choose_base_strategy().ok().map(|base| base.config_dir().join("vdiag").join("rules"));
    let own = own.filter(|folder| folder.is_absolute() && folder.read_dir().is_ok_and(|mut all| all.next().is_some()));
    let mut folders = Vec::from_iter(own);
    let listed = env::var_os(VARIABLE).unwrap_or_default();
    for folder in env::split_paths(&listed).filter(|folder| !folder.as_os_str().is_empty()) {
        ensure!(folder.is_absolute(), "{VARIABLE}: `{}` is not an absolute path", folder.display());
        folders.push(folder);
    }
    Ok(folders)
}
