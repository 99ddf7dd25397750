//! The JSON report's schema and its manual page are those of the types.
//! `UPDATE_DOCS=1 cargo test` rewrites the schema.

use std::{env, fs, path::Path};

use schemars::generate::SchemaSettings;
use serde_json::Value;

fn schema() -> Value {
    // What is written, not what could be read back: a field that is always there is required.
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    generator.into_root_schema_for::<vdiag::Report>().to_value()
}

#[test]
fn the_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/report.schema.json");
    let text = serde_json::to_string_pretty(&schema()).unwrap() + "\n";
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let is_current = fs::read_to_string(&path).is_ok_and(|saved| saved == text);
    assert!(is_current, "docs/report.schema.json is stale; run `UPDATE_DOCS=1 cargo test`");
}

#[test]
fn the_manual_names_every_field_of_a_report_and_every_value() {
    let (schema, page) = (schema(), [include_str!("../docs/report.md"), include_str!("../docs/verdicts.md")].concat());
    let fields = schema["properties"].as_object().unwrap().keys().map(String::as_str);
    let choices = ["Outcome", "Role"].into_iter().flat_map(|name| schema["$defs"][name]["oneOf"].as_array().unwrap());
    for name in fields.chain(choices.map(|choice| choice["const"].as_str().unwrap())) {
        assert!(page.contains(&format!("| `{name}` |")), "the manual has no row for `{name}`");
    }
}

#[test]
fn the_manual_lists_the_kinds_that_a_rule_may_have() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("own.toml"),
        "format = 1\n[[rule]]\nid = 'own/a'\nkind = 'b'\nexplain = ''\nsource = ''\n",
    )
    .unwrap();
    let refusal = vdiag::Catalogue::with_folders(&[folder.path().to_owned()]).unwrap_err().to_string();
    let section =
        include_str!("../docs/report.md").split("\n## ").find(|section| section.starts_with("Kinds")).unwrap();
    let listed: Vec<&str> = section.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(
        refusal.split_once("expected one of ").map(|(_, kinds)| kinds.replace('`', "")),
        Some(listed.join(", "))
    );
}
