//! Reads a Jupyter notebook's code cells: the source, where launches are found, then the output.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::logs::input::line::{Fragment, Payload};

#[derive(Deserialize)]
struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

/// Texts stay raw, so that their offsets give their line numbers.
#[derive(Deserialize)]
struct Cell<'a> {
    #[serde(rename = "cell_type")]
    kind: String,
    #[serde(borrow)]
    source: Option<&'a RawValue>,
    #[serde(borrow, default)]
    outputs: Vec<CellOutput<'a>>,
}

#[derive(Deserialize)]
struct CellOutput<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(borrow, default)]
    traceback: Vec<&'a RawValue>,
    ename: Option<String>,
    #[serde(borrow)]
    evalue: Option<&'a RawValue>,
}

/// Each piece of a notebook's text from `start` on, with its offset.
pub fn open(json: &str, start: usize) -> Option<Vec<(usize, Payload<'static>)>> {
    let notebook: Notebook<'_> = json.contains("\"cell_type\"").then(|| serde_json::from_str(json).ok())??;
    let mut pieces = Vec::new();
    let mut say = |before: &str, string: &RawValue, ends_line: bool| {
        let offset = string.get().as_ptr().addr() - json.as_ptr().addr();
        let text = before.to_owned() + &super::json::scalar(string);
        let part = Some(Fragment { stderr: false, last: ends_line || text.ends_with('\n') });
        pieces.extend((offset >= start).then(|| (offset, Payload { part, ..Payload::new(text.into_bytes()) })));
    };
    for cell in notebook.cells.iter().filter(|cell| cell.kind == "code") {
        strings(cell.source).for_each(|(string, last)| say("", string, last));
        for output in &cell.outputs {
            let traceback = output.traceback.iter().map(|&string| (string, true));
            strings(output.text).chain(traceback).for_each(|(string, last)| say("", string, last));
            if let ([], Some(name), Some(value)) = (&output.traceback[..], &output.ename, output.evalue) {
                say(&format!("{name}: "), value, true);
            }
        }
    }
    Some(pieces)
}

/// A notebook's text is one string or a list of them. The last is marked.
fn strings(text: Option<&RawValue>) -> impl Iterator<Item = (&RawValue, bool)> {
    let list = text.map_or_else(Vec::new, |text| serde_json::from_str(text.get()).unwrap_or_else(|_| vec![text]));
    let count = list.len();
    list.into_iter().zip(1..).map(move |(string, number)| (string, number == count))
}
