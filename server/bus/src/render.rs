//! The bus's answers as text, within their size.

use rookery_answer::Door;
use rookery_common::ids::MailSeq;
use rookery_common::paging::{self, List};
use rookery_protocol::bus::{Arrival, BusMessage, MessageState, Party, SendReceipt};
use rookery_protocol::{Problem, text};

use crate::envelope::{self, inline};
use crate::rows::Mail;

const HOOK_BYTES: usize = 9_000;
const DEFAULT_BYTES: u32 = 10_000;
/// Kept free for the line that says how to go on.
const FOOTER_BYTES: usize = 160;

/// Who will read an answer.
#[derive(Clone, Copy)]
pub enum Form {
    Json,
    Text(Door),
    Hook,
}

/// Text being written, and the room that is left for it.
pub struct Page {
    pub text: String,
    form: Form,
    room: usize,
}

/// A message in a thread, and a byte of its text.
pub type Bookmark = (i64, usize);

impl Page {
    pub fn new(form: Form, max_bytes: Option<u32>) -> Result<Self, Problem> {
        let room = match form {
            Form::Json => usize::MAX,
            Form::Hook => HOOK_BYTES,
            Form::Text(_) => {
                paging::within("max_bytes", max_bytes.unwrap_or(DEFAULT_BYTES), 2_000..=10_000_000)?
                    as usize
            }
        };
        Ok(Self { text: String::new(), form, room: room - FOOTER_BYTES })
    }

    /// A hook's output is JSON, and its limit holds for that.
    fn size(&self, text: &str) -> usize {
        let escapes = text.bytes().filter(|byte| matches!(byte, b'"' | b'\\' | b'\n' | b'\t'));
        text.len() + if matches!(self.form, Form::Hook) { escapes.count() } else { 0 }
    }

    /// False, and nothing is written, if it does not fit.
    pub fn push(&mut self, item: &str) -> bool {
        let Some(room) = self.room.checked_sub(self.size(item)) else { return false };
        self.room = room;
        self.text += item;
        true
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
        let lengths: Vec<usize> = (1..rest.len().div_ceil(64)).map(|step| step * 64).collect();
        let fitting = lengths.partition_point(|length| self.size(&cut_at(*length).1) <= self.room);
        let (length, item) = cut_at(fitting.max(1) * 64);
        self.text += &item;
        self.room = 0;
        Some(start + length)
    }

    /// Writes whole messages while they fit, and the first in any case. Returns how many.
    pub fn push_all(&mut self, mail: &[Mail]) -> usize {
        let Some((first, rest)) = mail.split_first() else { return 0 };
        self.push_cut(first, 0);
        1 + rest
            .iter()
            .take_while(|it| self.push(&envelope::wrap(it, &it.message.text, None)))
            .count()
    }

    fn thread_call(&self, id: &str, seq: MailSeq, byte: usize) -> String {
        let cursor = List::Inbox.cursor(&(seq.0, byte));
        match self.form {
            Form::Text(Door::Cli) => format!("rookery inbox --thread {id} --cursor {cursor}"),
            _ => format!("inbox thread=\"{id}\" cursor=\"{cursor}\""),
        }
    }

    pub fn finish(mut self, if_empty: &str, next: Option<&str>) -> String {
        if self.text.is_empty() {
            self.text = format!("{if_empty}\n");
        }
        self.text.extend(next.map(|cursor| match self.form {
            Form::Text(Door::Cli) => format!("more: repeat with --cursor {cursor}\n"),
            _ => format!("more: repeat with cursor=\"{cursor}\"\n"),
        }));
        self.text
    }
}

/// `k3f9x2m (laptop:reviewer, ana@acme.test)`.
pub fn party(Party { user, address, name, agent, device, .. }: &Party) -> String {
    let Some(address) = address else { return inline(user) };
    let label = name.clone().or(agent.map(|it| it.to_string())).unwrap_or_default();
    inline(&format!("{address} ({}:{label}, {user})", device.as_deref().unwrap_or_default()))
}

pub fn summary(message: &BusMessage) -> String {
    let BusMessage { id, from, to, intent, text, .. } = message;
    format!("{id} {intent} {} > {}: {}", party(from), party(to), inline(text))
}

fn why(state: MessageState) -> &'static str {
    match state {
        MessageState::Denied => "was denied by a person; do not send it again",
        MessageState::Expired => "expired unread",
        MessageState::Cancelled => "was cancelled with its conversation",
        _ => "could not be delivered",
    }
}

pub fn failure(BusMessage { id, to, state, .. }: &BusMessage) -> String {
    format!("Rookery: your message {id} to {} {}.\n", party(to), why(*state))
}

pub fn receipt(SendReceipt { id, state, to, arrives, masked, .. }: &SendReceipt) -> String {
    let outlook = match arrives {
        _ if state.has_failed() => format!("; it {}", why(*state)),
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
