//! Marks the messages of a branch that was left, and clears the mark when it is returned to.

use crate::Key;
use crate::context::Context;

impl Context<'_> {
    /// The keys of the messages that this record has given so far, the latest first.
    pub fn emitted_keys(&self) -> impl Iterator<Item = Key> {
        let messages = self.out.messages.iter().rev();
        messages.take_while(|message| message.record == self.span).map(|message| message.key)
    }

    /// Withdraws the messages that this record has given.
    pub fn withdraw_record(&mut self) {
        let keys: Vec<_> = self.emitted_keys().collect();
        self.set_superseded(&keys, true);
    }

    pub fn set_superseded(&mut self, keys: &[Key], is_superseded: bool) {
        if is_superseded {
            self.out.withdrawn.extend(keys);
        } else if !keys.is_empty() {
            self.out.withdrawn.retain(|key| !keys.contains(key));
            self.out.restored.extend(keys);
        }
    }
}
