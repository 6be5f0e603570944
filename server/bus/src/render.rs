//! Writes messages, receipts and failures as text for agents.

use rookery_answer::{Format, TextWriter};
use rookery_common::ids::MailSeq;
use rookery_common::paging::List;
use rookery_protocol::bus::{Arrival, BusMessage, MessageState, Party, SendReceipt};
use rookery_protocol::{Problem, text};

use crate::envelope::{self, inline};
use crate::rows::Mail;

/// Kept free for the line that names the next page.
const FOOTER_BYTES: usize = 160;
/// A message that does not fit is cut at a multiple of this length.
const CUT_STEP_BYTES: usize = 64;

/// A [`TextWriter`] that can also write messages in their envelopes. Its methods report what
/// fitted, because only that may be marked as read.
pub struct MailWriter(TextWriter);

/// A message in a thread, and a byte of its text.
pub type ThreadPosition = (i64, usize);

impl MailWriter {
    pub fn new(format: Format, max_bytes: Option<u32>) -> Result<Self, Problem> {
        let mut writer = TextWriter::new(format, max_bytes)?;
        writer.reserve(FOOTER_BYTES);
        Ok(Self(writer))
    }

    /// Writes the item if it fits, and returns whether it did.
    pub fn push(&mut self, item: &str) -> bool {
        self.0.try_push(item)
    }

    /// Writes the whole item, even if that exceeds the budget.
    pub fn force_push(&mut self, item: &str) {
        self.0.force_push(item);
    }

    /// Writes as much of the text from `start` on as fits. Returns where it was cut, if it was.
    pub fn push_cut(&mut self, mail: &Mail, start: usize) -> Option<usize> {
        let rest = mail.message.text.get(start..).unwrap_or_default();
        if self.push(&envelope::wrap(mail, rest, None)) {
            return None;
        }
        let cut_at = |length: usize| {
            let body = text::prefix(rest, length);
            let call = self.thread_call(&mail.message.id, mail.seq, start + body.len());
            (body.len(), envelope::wrap(mail, body, Some(&format!("cut; the rest: {call}"))))
        };
        let lengths: Vec<usize> = (CUT_STEP_BYTES..rest.len()).step_by(CUT_STEP_BYTES).collect();
        let steps = lengths.partition_point(|length| self.0.fits(&cut_at(*length).1));
        let (length, item) = cut_at(steps.max(1) * CUT_STEP_BYTES);
        self.0.force_push(&item);
        // Nothing may follow a message that was cut.
        self.0.reserve(usize::MAX);
        Some(start + length)
    }

    /// Writes whole messages while they fit, and the first in any case. Returns how many.
    pub fn push_all(&mut self, mail: &[Mail]) -> usize {
        let Some((first, rest)) = mail.split_first() else { return 0 };
        self.push_cut(first, 0);
        let fitted = |mail: &&Mail| self.push(&envelope::wrap(mail, &mail.message.text, None));
        1 + rest.iter().take_while(fitted).count()
    }

    /// Spells the call that reads on from this byte of a message.
    fn thread_call(&self, id: &str, seq: MailSeq, byte: usize) -> String {
        let format = self.0.format();
        let call =
            format.spell(format!("rookery inbox --thread {id}"), format!("inbox thread=\"{id}\""));
        format!("{call} {}", format.cursor_argument(&List::Inbox.cursor(&(seq.0, byte))))
    }

    /// Ends a list, with `if_empty` in place of its items when it has none.
    pub fn finish(mut self, if_empty: &str, next: Option<&str>) -> String {
        if self.0.is_empty() {
            self.0.force_push(&format!("{if_empty}\n"));
        }
        self.0.finish(next)
    }

    pub fn into_text(self) -> String {
        self.0.finish(None)
    }
}

/// Names a sender or a recipient as `ADDRESS (DEVICE:NAME, EMAIL)`.
pub fn party(Party { user, address, name, agent, device, .. }: &Party) -> String {
    let Some(address) = address else { return inline(user) };
    let label = name.clone().or(agent.map(|agent| agent.to_string())).unwrap_or_default();
    inline(&format!("{address} ({}:{label}, {user})", device.as_deref().unwrap_or_default()))
}

pub fn summary(message: &BusMessage) -> String {
    let BusMessage { id, from, to, intent, text, .. } = message;
    format!("{id} {intent} {} > {}: {}", party(from), party(to), inline(text))
}

fn failure_reason(state: MessageState) -> &'static str {
    match state {
        MessageState::Denied => "was denied by a person; do not send it again",
        MessageState::Expired => "expired unread",
        MessageState::Cancelled => "was cancelled with its conversation",
        _ => "could not be delivered",
    }
}

pub fn failure(BusMessage { id, to, state, .. }: &BusMessage) -> String {
    format!("Rookery: your message {id} to {} {}.\n", party(to), failure_reason(*state))
}

pub fn receipt(SendReceipt { id, state, to, arrives, masked, .. }: &SendReceipt) -> String {
    let outlook = match arrives {
        _ if state.has_failed() => format!("; it {}", failure_reason(*state)),
        None => String::new(),
        Some(arrival) => format!(
            "; it arrives {}",
            match arrival {
                Arrival::NextToolCall => "after the recipient's next tool call",
                Arrival::OnWaking => "now, by waking the recipient",
                Arrival::NextPrompt => "with the recipient's next prompt",
                Arrival::NextPush => "with the next push to that cloud session",
                Arrival::WhenApproved => "when the recipient's person approves it",
                Arrival::NextSession => "in a session of theirs, or else in their next",
                Arrival::WhenResumed => "if the recipient runs again before it expires",
                Arrival::InInbox => "in their `rookery inbox`",
            }
        ),
    };
    let note = if *masked { "note: a secret in it was masked\n" } else { "" };
    format!("{id} to {} is {state}{outlook}\n{note}", party(to))
}
