//! Separates what a harness added to a text from what its author wrote.

use rookery_protocol::Kind;

use crate::Key;
use crate::context::Context;
use crate::duplicates::Side;
use crate::text::push_line;

/// A prompt or a result, split into what its author wrote and what the harness added.
#[derive(Default)]
pub struct SplitText {
    pub own: String,
    pub injected: String,
    /// Placeholders for images and the like, which a duplicate record leaves out.
    pub attachments: String,
    /// The harness says that a person typed this, so it is theirs even in a subagent's session.
    pub is_typed: bool,
}

impl SplitText {
    /// Adds a text, in which the elements named by `tags` are the harness's.
    ///
    /// An element counts only if it is closed and starts a line or ends the text, so that a tag
    /// which is merely mentioned stays with its author.
    pub fn add(&mut self, text: &str, tags: &[&str]) {
        let mut tags = tags.to_vec();
        let last_element = tags.iter().find_map(|tag| start_of_last_element(text, tag));
        let mut done = 0;
        for at in memchr::memchr_iter(b'<', text.as_bytes()) {
            let Some(before) = text.get(done..at) else { continue };
            let before = before.trim_end_matches([' ', '\t']);
            if !(before.is_empty() || before.ends_with('\n') || Some(at) == last_element) {
                continue;
            }
            let Some(index) = tags.iter().position(|tag| opens(&text[at..], tag)) else { continue };
            let closer = format!("</{}>", tags[index]);
            let Some(length) = text[at..].find(&closer) else {
                // It is never closed, and looking again would take quadratic time.
                tags.swap_remove(index);
                continue;
            };
            self.add_between(&text[done..at]);
            done = at + length + closer.len();
            push_line(&mut self.injected, &text[at..done]);
        }
        match done {
            0 => push_line(&mut self.own, text),
            _ => self.add_between(&text[done..]),
        }
    }

    /// Emits the parts of a prompt whose author is of the given kind.
    pub fn emit(mut self, side: Side, key: Key, kind: Kind, cx: &mut Context) {
        cx.add_message_once(side, key.part("injected"), Kind::Injected, self.injected);
        if !cx.session.duplicates.is_duplicate(side, kind, &self.own) {
            push_line(&mut self.own, &self.attachments);
            if self.is_typed && kind == Kind::User {
                cx.add_typed(key, &self.own);
            } else {
                cx.add_message(key, kind, self.own);
            }
        }
    }

    fn add_between(&mut self, text: &str) {
        if !text.trim().is_empty() {
            push_line(&mut self.own, text.trim_matches(['\r', '\n']));
        }
    }
}

/// Whether the text starts with this element's opening tag.
pub fn opens(text: &str, tag: &str) -> bool {
    let after = text.strip_prefix('<').and_then(|text| text.strip_prefix(tag));
    after.is_some_and(|after| after.starts_with(['>', ' ']))
}

fn start_of_last_element(text: &str, tag: &str) -> Option<usize> {
    let inside = text.trim_end().strip_suffix('>')?.strip_suffix(tag)?.strip_suffix("</")?;
    inside.rfind(&format!("<{tag}>"))
}
