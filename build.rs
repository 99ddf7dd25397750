//! Checks `rules/` and packs it, so that a typo fails the build and a run does not start by parsing TOML.

#[expect(dead_code, unused_imports, reason = "the crate uses the rest of this module")]
#[path = "src/rules/file/mod.rs"]
mod file;

use std::{env, error::Error, fs, path::Path};

fn pack_rules() -> Result<(), Box<dyn Error>> {
    let files = file::read_folder(Path::new("rules"))?;
    let mistakes = file::validate::check(&[], &files);
    mistakes.fatal.iter().chain(&mistakes.typos).for_each(|mistake| refuse(mistake));
    let out = Path::new(&env::var("OUT_DIR")?).join("rules.bin");
    Ok(fs::write(out, postcard::to_stdvec(&files)?)?)
}

/// Cargo prints the message, which must be one line, and fails the build.
fn refuse(error: &dyn Error) {
    println!("cargo::error={}", error.to_string().replace('\n', " "));
}

fn main() {
    println!("cargo::rerun-if-changed=rules");
    if let Err(error) = pack_rules() {
        refuse(&*error);
    }
}
