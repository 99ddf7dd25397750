//! Helm values, read as each chart's templates would render them.

mod llm_d;
mod production_stack;
mod vllm;

use std::rc::Rc;

use super::edit::{File, typed};
use super::tree::Node;
use crate::launch::chart::{Chart, Key};
use crate::launch::dialect::Platform;
use crate::launch::document::Document;
use crate::launch::spelling::{self, Kind};
use crate::launch::{flags, image, units};

/// Helm reads every number as a float, and renders one this large as `1e+06`.
const LARGE: f64 = 1e6;

/// Says whether these are the values of a chart that is known.
pub fn read<'a>(document: &mut Document<'a>, file: File<'a>, root: &Rc<Node>) -> bool {
    if root.get(&["kind"]).is_some() {
        return false;
    }
    if let Some(engines) = root.get(&["servingEngineSpec"]) {
        production_stack::read(document, file, engines);
    } else if llm_d::is_values(root) {
        llm_d::read(document, file, root);
    } else if vllm::is_values(root) {
        document.within(root.span.start, |document| vllm::read(document, file, root));
    } else {
        return false;
    }
    true
}

/// Makes the current group a container that the chart renders.
fn enter(document: &mut Document, chart: Chart, image: Option<&str>) {
    image::enter(document, Platform::Kubernetes, image);
    document.group().chart = Some(chart);
}

fn is_off(map: &Node, path: &[&str]) -> bool {
    map.text_at(path).and_then(flags::truth) == Some("false")
}

fn number(map: &Node, path: &[&str]) -> Option<u32> {
    map.text_at(path)?.parse().ok()
}

/// Records the setting that a key stands for, if the key is there.
fn read_key<'a>(document: &mut Document<'a>, file: File<'a>, map: &Rc<Node>, (setting, path): Key) {
    let Some(word) = map.get(path).and_then(|node| file.word(node)) else {
        return;
    };
    let truth = flags::truth(word.text());
    // Only the keys under `vllmConfig` render a `--no-` form.
    if ["", "null"].contains(&word.text()) || (truth == Some("false") && path.len() == 1) {
        return;
    }
    let value = truth.map(str::to_owned).or_else(|| word.value_from(0));
    let entry = document.entry(setting, &path.join("."), value, word.span.start).removed_by(file.unset(map, path));
    entry.is_argument = spelling::kind(setting) == Kind::Engine && setting != "--model";
    entry.argument.take_if(|_| truth.is_some());
    let map = map.clone();
    entry.set_by(move |to| Some(vec![file.set(&map, path, value_of(setting, to))?]));
}

/// Makes a key the place for its setting. Of several places, the one offered last is taken.
fn offer_key<'a>(document: &mut Document<'a>, file: File<'a>, map: &Rc<Node>, (setting, path): Key) {
    let map = map.clone();
    document.slot(move |name, to| Some(vec![(name == setting).then(|| file.set(&map, path, value_of(name, to)))??]));
}

fn value_of(setting: &str, to: &str) -> serde_json::Value {
    let text = units::value_on(Platform::Kubernetes, setting, to);
    Some(typed(&text)).filter(|value| value.as_f64().is_none_or(|number| number < LARGE)).unwrap_or_else(|| text.into())
}

/// Makes a list of arguments the place for vLLM's flags, while it has no item to follow.
fn offer_list<'a>(document: &mut Document<'a>, file: File<'a>, map: &Rc<Node>, path: &'static [&'static str]) {
    if !map.items_at(path).is_empty() {
        return;
    }
    let map = map.clone();
    document.slot_for(Kind::Engine, move |name, value| {
        file.set(&map, path, crate::launch::engine::words_of(name, value).into())
    });
}
