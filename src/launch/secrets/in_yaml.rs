//! Secrets in YAML. Compose expands a variable in any value, and Kubernetes reads a container's
//! variable from a Secret; nothing else has a reference.

use serde_json::json;

use super::{Reference, SecretEdit};
use crate::launch::syntax::yaml::tree::{self, YamlNode};
use crate::launch::text::{Span, Splice, line_start};
use crate::report::redact::{self, Secret};

/// Where a scalar's value is written, inside any quotes.
fn written(node: &YamlNode) -> Option<Span> {
    node.scalar().map(|scalar| scalar.span(0..scalar.text.trim_end().len()))
}

/// Adds what only the structure shows: values of several lines, lists, aliases, and a Secret's data.
pub fn refine(text: &str, span: Span, found: &mut Vec<Secret>) {
    let mut names = Vec::new();
    for root in tree::parse(text, span).unwrap_or_default() {
        root.walk(&mut |map| {
            // Beside a Secret's name, `secretKey` names a key in it.
            if ["secretName", "existingSecret", "name"].iter().any(|key| map.get(&[key]).is_some()) {
                let keys = ["secretKey", "existingSecretKey"].iter().filter_map(|key| written(map.get(&[key])?));
                names.extend(keys.filter(|_| map.get(&["accessKey"]).is_none()));
            }
            let mut add = |name: &str, node: &YamlNode| found.extend(written(node).map(|span| Secret::new(span, name)));
            let variable = map.text_at(&["name"]).zip(map.get(&["value"]));
            for (name, value) in map.pairs().filter_map(|(key, value)| Some((key.text()?, value))).chain(variable) {
                let is_secret = |node: &&YamlNode| {
                    node.text()
                        .is_some_and(|value| redact::is_secret(name, value.trim()) && !value.starts_with("Bearer "))
                };
                value.one_or_many().filter(is_secret).for_each(|node| add(name, node));
            }
            let data = map.pairs_at("data").chain(map.pairs_at("stringData"));
            for (key, value) in data.filter(|_| map.text_at(&["kind"]) == Some("Secret")) {
                if value.text().is_some_and(|value| !redact::is_placeholder(value)) {
                    add(key.text().unwrap_or_default(), value);
                }
            }
        });
    }
    found.retain(|secret| !names.contains(&secret.span));
}

fn covers(node: &YamlNode, span: &Span) -> bool {
    node.span.start <= span.start && span.end <= node.span.end
}

fn in_compose(text: &str, scalar: &YamlNode, Reference { span, variable }: &Reference) -> Splice {
    let (before, after) = (&text[scalar.span.start..span.start], &text[span.end..scalar.span.end]);
    if before.ends_with(&format!("${{{variable}:-")) && after.starts_with('}') {
        Splice::delete(span.clone())
    } else if scalar.is_flow && !before.starts_with(['"', '\'']) {
        // Between brackets, a brace needs quotes.
        Splice::new(scalar.span.clone(), json!(format!("{before}${{{variable}}}{after}")).to_string())
    } else {
        Splice::new(span.clone(), format!("${{{variable}}}"))
    }
}

/// Replaces a container variable whose whole value is `span` with a `secretKeyRef`. Also describes what to create.
fn in_container(text: &str, container: &YamlNode, span: &Span) -> Option<SecretEdit> {
    container.items_at(&["env"]).iter().find_map(|variable| {
        let (name, (key, value)) = (variable.text_at(&["name"])?, variable.pair("value")?);
        (written(value)? == *span && !value.is_alias && !text[key.span.end..value.span.start].contains('&'))
            .then_some(())?;
        let secret = name.to_lowercase().replace('_', "-");
        let source = json!({ "secretKeyRef": { "name": secret, "key": name } });
        let key_text = if key.is_flow { "\"valueFrom\"" } else { "valueFrom" };
        let splice = Splice::new(key.span.start..value.span.end, format!("{key_text}: {source}"));
        Some(SecretEdit { splice, to_set: Some(format!("the key {name} of the Secret {secret}")) })
    })
}

pub(super) fn replace(text: &str, references: &[Reference]) -> Option<Vec<SecretEdit>> {
    let roots = tree::parse(text, 0..text.len())?;
    references.iter().map(|reference| replacement(text, &roots, reference)).collect()
}

fn replacement(text: &str, roots: &[YamlNode], reference @ Reference { span, .. }: &Reference) -> Option<SecretEdit> {
    let (mut scalar, mut from_secret) = (None, None);
    for root in roots.iter().filter(|root| covers(root, span)) {
        root.walk(&mut |node| {
            if node.text().is_some() && covers(node, span) {
                scalar = Some((node.clone(), root.is_compose()));
            } else if root.get(&["apiVersion"]).is_some() && covers(node, span) {
                from_secret = in_container(text, node, span).or(from_secret.take());
            }
        });
    }
    let line = &text[line_start(text, span.start)..span.start];
    let is_comment = (line.starts_with('#') || line.contains(" #")) && !text[span.clone()].contains('\n');
    match (scalar, from_secret) {
        (Some((scalar, true)), _) => Some(reference.written_as(in_compose(text, &scalar, reference))),
        (None, None) if is_comment => Some(reference.masked()),
        (_, from_secret) => from_secret,
    }
}
