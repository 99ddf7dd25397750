//! A team's rules load from `VDIAG_RULES` and the configuration folder, and can name a runbook and an owner.

use std::{fs, path::Path};

use assert_cmd::cargo::cargo_bin_cmd;

const LOG: &str = "ERROR 01-02 03:04:05 [gate.py:1] gateway quota is used up\n";
const RUNBOOK: &str = "https://wiki.example/quota";

fn write_rule(folder: &Path, owner: &str) {
    let rule = format!(
        "format = 1\n[[rule]]\nid = 'acme/quota'\nfatal = true\nmatch = ['gateway quota is used up']\n\
         title = 'no quota'\nexplain = 'No quota is left.'\nrunbook = '{RUNBOOK}'\nowner = '{owner}'\n[[rule.example]]\nlog = '{}'\n",
        LOG.trim()
    );
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("acme.toml"), rule).unwrap();
}

/// Runs in `home`, which is also the configuration folder. Gives both output streams.
fn vdiag(home: &Path, listed: &str, args: &[&str]) -> String {
    let mut command = cargo_bin_cmd!("vdiag");
    command.current_dir(home).env("XDG_CONFIG_HOME", home).env("APPDATA", home).env("VDIAG_RULES", listed);
    let output = command.args(args).write_stdin(LOG).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_later_folder_replaces_an_earlier_one() {
    let home = tempfile::tempdir().unwrap();
    let (home, listed) = (home.path(), home.path().join("listed"));
    write_rule(&home.join("vdiag/rules"), "configured");
    write_rule(&listed, "listed");
    write_rule(&home.join("given"), "given");
    let listed = listed.to_str().unwrap();
    assert!(vdiag(home, "", &[]).contains("owner: configured"));
    assert!(vdiag(home, listed, &[]).contains("owner: listed"));
    assert!(vdiag(home, listed, &["--rules", "given"]).contains("owner: given"));
}

#[test]
fn no_rule_comes_from_the_working_folder() {
    let home = tempfile::tempdir().unwrap();
    for folder in [".", "rules", ".vdiag/rules"] {
        write_rule(&home.path().join(folder), "stranger");
    }
    fs::create_dir_all(home.path().join("vdiag/rules")).unwrap();
    let report = vdiag(home.path(), if cfg!(windows) { ";" } else { ":" }, &[]);
    assert!(report.contains("gateway quota") && !report.contains("stranger"), "{report}");
    assert!(vdiag(home.path(), "rules", &[]).contains("VDIAG_RULES: `rules` is not an absolute path"));
}

#[test]
fn every_format_names_the_runbook_and_the_owner() {
    let home = tempfile::tempdir().unwrap();
    write_rule(&home.path().join("vdiag/rules"), "inference team");
    for format in ["human", "json", "markdown", "github", "html"] {
        let report = vdiag(home.path(), "", &["--format", format]);
        assert!(report.contains("wiki.example") && report.contains("inference team"), "{format}: {report}");
    }
}
