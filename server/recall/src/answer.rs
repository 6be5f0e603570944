//! An answer whose text is a list of items.

use rookery_answer::{Answer, TextWriter};
use rookery_protocol::ServerScope;
use serde::Serialize;

pub struct Listing<T> {
    pub json: T,
    pub(crate) scope: ServerScope,
    pub(crate) items: Vec<String>,
    /// The cursor after each item.
    pub(crate) cursors: Vec<String>,
    pub(crate) next_cursor: Option<String>,
    /// Why something may be missing.
    pub(crate) warning: Option<String>,
}

impl<T> Listing<T> {
    /// `when_empty` is the line that stands in for no items.
    pub(crate) fn new(
        json: T,
        scope: ServerScope,
        mut items: Vec<String>,
        when_empty: &str,
    ) -> Self {
        items.extend(items.is_empty().then(|| format!("{when_empty}\n")));
        Self { json, scope, items, cursors: Vec::new(), next_cursor: None, warning: None }
    }
}

impl<T: Serialize> Answer for Listing<T> {
    type Json = T;

    fn into_json(self) -> T {
        self.json
    }

    fn into_text(self, mut writer: TextWriter) -> String {
        writer.set_scope(self.scope);
        writer.push_warnings(self.warning.as_slice());
        writer.finish_list(&self.items, &self.cursors, self.next_cursor.as_deref())
    }

    fn is_complete(&self) -> bool {
        self.warning.is_none()
    }
}
