//! A Jupyter notebook's code cells: the source, where launches are found, then what it printed.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::input::line::{Content, Part};

#[derive(Deserialize)]
struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

/// Texts stay raw so that their place in the file, and so their line, is known.
#[derive(Deserialize)]
struct Cell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: Option<&'a RawValue>,
    #[serde(borrow, default)]
    outputs: Vec<Output<'a>>,
}

#[derive(Deserialize)]
struct Output<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(borrow, default)]
    traceback: Vec<&'a RawValue>,
    ename: Option<String>,
    #[serde(borrow)]
    evalue: Option<&'a RawValue>,
}

/// Each piece of a notebook's text from `start` on, with its offset.
pub fn open(json: &str, start: usize) -> Option<Vec<(usize, Content<'static>)>> {
    let notebook: Notebook<'_> = json.contains("\"cell_type\"").then(|| serde_json::from_str(json).ok())??;
    let mut pieces = Vec::new();
    let mut say = |before: &str, string: &RawValue, ends_line: bool| {
        let offset = string.get().as_ptr().addr() - json.as_ptr().addr();
        let text = before.to_owned() + &super::json::scalar(string);
        let part = Some(Part { stderr: false, last: ends_line || text.ends_with('\n') });
        pieces.extend((offset >= start).then(|| (offset, Content { part, ..Content::new(text.into_bytes()) })));
    };
    for cell in notebook.cells.iter().filter(|cell| cell.cell_type == "code") {
        for (string, last) in strings(cell.source) {
            say("", string, last);
        }
        for output in &cell.outputs {
            for (string, last) in strings(output.text) {
                say("", string, last);
            }
            for string in &output.traceback {
                say("", string, true);
            }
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
