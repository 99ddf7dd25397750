//! Generates `docs/rules.schema.json`, and fails if it is stale. `UPDATE_DOCS=1 cargo test` rewrites it.

use std::{borrow::Cow, collections::BTreeMap, env, fs, path::Path};

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform};

use super::{List, Located, Pairs, Pattern, RuleFile, TypedScript, lazy::Lazy};

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "only its schema is used")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

/// Gives a type the schema of what is written for it in TOML.
macro_rules! written_as {
    ([$($generics:tt)*] $type:ty => $written:ty) => {
        impl<$($generics)*> JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> Cow<'static, str> {
                <$written>::schema_name()
            }
            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                generator.subschema_for::<$written>()
            }
        }
    };
}

written_as!([T: JsonSchema] Located<T> => T);
written_as!([T: JsonSchema] Lazy<T> => T);
written_as!([T] List<T> => OneOrMany);
written_as!([K, V] Pairs<K, V> => BTreeMap<String, String>);
written_as!([const T: bool] TypedScript<T> => String);
written_as!([] Pattern => String);

#[test]
fn the_schema_is_current() {
    // The defaults would be shown in their packed form. Draft 7 is what TOML editors read.
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(|schema: &mut Schema| {
        schema.remove("default");
    }));
    let text = format!("{:#}\n", settings.into_generator().into_root_schema_for::<RuleFile>().to_value());
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/rules.schema.json");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let is_current = fs::read_to_string(&path).is_ok_and(|saved| saved == text);
    assert!(is_current, "docs/rules.schema.json is stale; run `UPDATE_DOCS=1 cargo test`");
}
