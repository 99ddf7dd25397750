//! Generated pages and the README's report are current. `UPDATE_DOCS=1 cargo test` rewrites them.

use std::{env, fs, path::Path};

use assert_cmd::cargo::cargo_bin_cmd;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn output(args: &[&str]) -> String {
    String::from_utf8(
        cargo_bin_cmd!("vdiag").current_dir(ROOT).env("COLUMNS", "100").args(args).output().unwrap().stdout,
    )
    .unwrap()
}

fn assert_current(page: &str, expected: &str) {
    let path = Path::new(ROOT).join(page);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, expected).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == expected, "{page} is stale; run `UPDATE_DOCS=1 cargo test`");
}

#[test]
fn the_rule_reference_is_current() {
    assert_current("docs/rule-reference.md", &output(&["rules", "list", "--format", "markdown"]));
}

#[test]
fn the_readme_shows_what_its_command_prints() {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    let log = readme.split_whitespace().find(|word| word.starts_with("corpus/")).unwrap();
    let (before, rest) = readme.split_once("```text\n").unwrap();
    let (_, after) = rest.split_once("```\n").unwrap();
    assert_current("README.md", &format!("{before}```text\n{}```\n{after}", output(&[log])));
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let slug = |heading: &str| {
        let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    fs::read_to_string(page).unwrap().lines().filter(|line| line.starts_with('#')).map(slug).collect()
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_heading() {
    let folders = ["", "docs", "corpus", "fuzz", "rules/tables"].map(|name| Path::new(ROOT).join(name));
    let files = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    let mut broken = Vec::new();
    for page in files.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
