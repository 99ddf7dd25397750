//! Secrets in YAML. Compose expands a variable in any value, and Kubernetes reads a container's
//! variable from a Secret; nothing else has a reference.

use std::rc::Rc;

use serde_json::json;

use super::tree::{self, Kind, Node};
use crate::launch::excerpt::{Span, Splice, line_start};
use crate::launch::secrets::{Reference, Replacements};
use crate::safe::{self, Secret};

/// Visits every node once: an alias is not followed, since its anchor has been.
fn walk(node: &Rc<Node>, visit: &mut impl FnMut(&Rc<Node>)) {
    if !node.is_alias {
        visit(node);
        node.pairs().map(|(_, value)| value).chain(node.items()).for_each(|child| walk(child, visit));
    }
}

/// Where a scalar's value is written, inside any quotes.
fn written(node: &Node) -> Option<Span> {
    let Kind::Scalar(scalar) = &node.kind else { return None };
    Some(scalar.span(0..scalar.text.trim_end().len()))
}

/// Adds what only the structure shows: values of several lines, lists, aliases, and a Secret's data.
pub fn refine(text: &str, span: Span, found: &mut Vec<Secret>) {
    let mut names = Vec::new();
    for root in tree::parse(text, span).unwrap_or_default() {
        walk(&root, &mut |map| {
            // Beside a Secret's name, `secretKey` names a key in it.
            if ["secretName", "existingSecret", "name"].iter().any(|key| map.get(&[key]).is_some()) {
                let keys = ["secretKey", "existingSecretKey"].iter().filter_map(|key| written(map.get(&[key])?));
                names.extend(keys.filter(|_| map.get(&["accessKey"]).is_none()));
            }
            let mut add = |name: &str, node: &Node| found.extend(written(node).map(|span| Secret::new(span, name)));
            let variable = map.text_at(&["name"]).zip(map.get(&["value"]));
            for (name, value) in map.pairs().filter_map(|(key, value)| Some((key.text()?, value))).chain(variable) {
                let is_secret = |node: &&Rc<Node>| {
                    node.text()
                        .is_some_and(|value| safe::is_secret(name, value.trim()) && !value.starts_with("Bearer "))
                };
                [value].into_iter().chain(value.items()).filter(is_secret).for_each(|node| add(name, node));
            }
            let data = ["data", "stringData"].into_iter().filter_map(|key| map.get(&[key]));
            for (key, value) in data.filter(|_| map.text_at(&["kind"]) == Some("Secret")).flat_map(|data| data.pairs())
            {
                if value.text().is_some_and(|value| !safe::is_placeholder(value)) {
                    add(key.text().unwrap_or_default(), value);
                }
            }
        });
    }
    found.retain(|secret| !names.contains(&secret.span));
}

fn covers(node: &Node, span: &Span) -> bool {
    node.span.start <= span.start && span.end <= node.span.end
}

fn in_compose(text: &str, scalar: &Node, Reference { span, variable }: &Reference) -> Splice {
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

/// For a container whose variable has `span` as its whole value.
fn in_container(text: &str, container: &Node, span: &Span) -> Option<(Splice, String)> {
    container.items_at(&["env"]).iter().find_map(|variable| {
        let (name, (key, value)) = (variable.text_at(&["name"])?, variable.pair("value")?);
        (written(value)? == *span && !value.is_alias && !text[key.span.end..value.span.start].contains('&'))
            .then_some(())?;
        let secret = name.to_lowercase().replace('_', "-");
        let source = json!({ "secretKeyRef": { "name": secret, "key": name } });
        let key_text = if key.is_flow { "\"valueFrom\"" } else { "valueFrom" };
        let splice = Splice::new(key.span.start..value.span.end, format!("{key_text}: {source}"));
        Some((splice, format!("the key {name} of the Secret {secret}")))
    })
}

pub fn replace(text: &str, references: &[Reference]) -> Option<Replacements> {
    let (roots, mut replacements) = (tree::parse(text, 0..text.len())?, Replacements::default());
    for reference @ Reference { span, .. } in references {
        let (mut scalar, mut from_secret) = (None, None);
        for root in roots.iter().filter(|root| covers(root, span)) {
            walk(root, &mut |node| {
                if node.text().is_some() && covers(node, span) {
                    scalar =
                        Some((node.clone(), root.get(&["services"]).is_some_and(|all| all.pairs().next().is_some())));
                } else if root.get(&["apiVersion"]).is_some() && covers(node, span) {
                    from_secret = in_container(text, node, span).or(from_secret.take());
                }
            });
        }
        let line = &text[line_start(text, span.start)..span.start];
        let is_comment = (line.starts_with('#') || line.contains(" #")) && !text[span.clone()].contains('\n');
        match (scalar, from_secret) {
            (Some((scalar, true)), _) => replacements.refer(in_compose(text, &scalar, reference), &reference.variable),
            (_, Some((splice, secret))) => replacements.refer(splice, &secret),
            (None, None) if is_comment => replacements.mask(span),
            _ => return None,
        }
    }
    Some(replacements)
}
