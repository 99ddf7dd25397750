//! Remarks for the user on how a source was read, each kind made once.

#[derive(Default)]
pub struct Notes {
    remarks: Vec<(&'static str, String)>,
    doubts: Vec<(&'static str, String)>,
}

impl Notes {
    pub fn remark(&mut self, kind: &'static str, note: impl FnOnce() -> String) {
        once(&mut self.remarks, kind, note);
    }

    /// Some of the input was not read, or may have been misread.
    pub fn doubt(&mut self, kind: &'static str, note: impl FnOnce() -> String) {
        once(&mut self.doubts, kind, note);
    }

    /// The notes, with any doubts last, and whether there are doubts.
    pub fn finish(self) -> (Vec<String>, bool) {
        let has_doubts = !self.doubts.is_empty();
        (self.remarks.into_iter().chain(self.doubts).map(|(_, note)| note).collect(), has_doubts)
    }
}

fn once(notes: &mut Vec<(&'static str, String)>, kind: &'static str, note: impl FnOnce() -> String) {
    if notes.iter().all(|(made, _)| *made != kind) {
        notes.push((kind, note()));
    }
}
