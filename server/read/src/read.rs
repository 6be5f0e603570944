//! `read`: a message with its neighbours, a session in order, or its outline.

use std::collections::HashMap;

use rookery_accounts::Asker;
use rookery_accounts::audit::Action;
use rookery_answer::{Answer, TextWriter};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_common::paging::{self, List};
use rookery_db::TenantTx;
use rookery_history::catalog;
use rookery_history::messages::{Messages, message_address, message_facts};
use rookery_protocol::answer::{Message, Reading};
use rookery_protocol::limits::MAX_CONTEXT;
use rookery_protocol::query::ReadRequest;
use rookery_protocol::{Code, Kind, text};
use rookery_sessions::address::Address;
use rookery_sessions::names;
use rookery_transcript::Effect;
use rookery_transcript::block::Entry;
use serde::{Deserialize, Serialize};

use crate::Transcripts;
use crate::render::reading;

const NEIGHBOURS: u32 = 2;
/// A page ends early once it holds this much text.
const MAX_PAGE_BYTES: usize = 32 * 1024 * 1024;
const OUTLINE_LINE_BYTES: usize = 160;

/// Where reading goes on: a message, and a byte of its text.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Bookmark {
    pub number: u32,
    pub byte: usize,
}

impl Bookmark {
    pub fn cursor(self) -> String {
        List::Read.cursor(&self)
    }
}

/// The part of a message that was asked for.
#[derive(Clone, Copy)]
pub enum Start {
    Line(usize),
    Byte(usize),
}

pub enum Layout {
    InOrder,
    Outline,
    Around { index: usize, start: Start },
}

pub struct Read {
    pub reading: Reading,
    /// Of each message in `reading`.
    pub numbers: Vec<u32>,
    pub layout: Layout,
}

pub async fn read(transcripts: &Transcripts, asker: &Asker, request: &ReadRequest) -> Result<Read> {
    let Address { session: name, number, lines } = Address::parse(&request.address)?;
    let line = lines.map_or(1, |(first, _)| first);
    let bookmark: Option<Bookmark> = List::Read.position(request.cursor.as_deref())?;
    let limit = paging::limit(request.limit, if request.outline { 200 } else { 20 })?;
    let count = |name, asked: Option<u32>| {
        paging::within(name, asked.unwrap_or(NEIGHBOURS), 0..=MAX_CONTEXT)
    };
    let before = count("before", request.before)?;
    let after = count("after", request.after)?;

    let mut tx = transcripts.db.snapshot(asker.caller.org).await?;
    let id = names::resolve(&mut tx, &asker.caller, name).await?;
    let session = catalog::session(&mut tx, &asker.caller, id).await?;
    transcripts.reads.note(&asker.caller, Action::Read, &[id]);
    let warnings = Vec::from_iter(parsing_warning(&mut tx, id).await?);
    let mut page = Pager {
        messages: Messages::of(&mut tx, id).await?,
        subagents: subagents(&mut tx, &session.subagents).await?,
        include_injected: request.include_injected,
        tx,
        read: Read {
            reading: Reading {
                scope: asker.scope,
                session,
                messages: Vec::new(),
                warnings,
                next_cursor: None,
            },
            numbers: Vec::new(),
            layout: Layout::InOrder,
        },
    };
    let first = bookmark.map(|bookmark| bookmark.number).or(number);
    let position = match first {
        Some(number) => page.position_of(number).await?,
        None => 0,
    };
    match (request.outline, bookmark, number) {
        (true, ..) => page.outline(position, limit).await?,
        (_, Some(Bookmark { byte: byte @ 1.., .. }), _) => {
            page.around(position, Start::Byte(byte), 0, 0).await?
        }
        (_, None, Some(_)) => {
            page.around(position, Start::Line(line), before as usize, after as usize).await?
        }
        _ => page.in_order(position, limit).await?,
    }
    Ok(page.read)
}

struct Pager {
    tx: TenantTx,
    messages: Messages,
    /// Their addresses, by the harness's id.
    subagents: HashMap<String, String>,
    include_injected: bool,
    read: Read,
}

impl Pager {
    async fn position_of(&mut self, number: u32) -> Result<usize> {
        if let Some(position) = self.messages.position(number)
            && self.messages.at(&mut self.tx, position).await?.is_some()
        {
            return Ok(position);
        }
        let session = &self.read.reading.session.heading.address;
        let detail = format!("session {session} has no message {number}");
        Err(Code::NotFound
            .because(detail, format!("its last is {}", self.messages.order.len()))
            .into())
    }

    /// The message at this position, if `shape` makes anything of it.
    async fn fetch(
        &mut self,
        position: usize,
        shape: impl FnOnce(&Entry, &str) -> Option<String>,
    ) -> Result<Option<(u32, Message)>> {
        let Some((entry, text)) = self.messages.at(&mut self.tx, position).await? else {
            return Ok(None);
        };
        let session = &self.read.reading.session.heading.address;
        let subagent = entry.effects.iter().find_map(|effect| match effect {
            Effect::Spawned { session_id } => self.subagents.get(session_id).cloned(),
            _ => None,
        });
        let address = message_address(session, entry.number);
        let facts = message_facts(session, entry);
        Ok(shape(entry, text)
            .map(|text| (entry.number, Message { address, facts, subagent, text })))
    }

    async fn fetch_unless_hidden(&mut self, position: usize) -> Result<Option<(u32, Message)>> {
        let injected_too = self.include_injected;
        self.fetch(position, |entry, text| {
            (injected_too || entry.kind != Kind::Injected).then(|| text.into())
        })
        .await
    }

    fn push(&mut self, (number, message): (u32, Message)) {
        self.read.numbers.push(number);
        self.read.reading.messages.push(message);
    }

    fn is_heavy(&self) -> bool {
        self.read.reading.messages.iter().map(|message| message.text.len()).sum::<usize>()
            > MAX_PAGE_BYTES
    }

    fn continue_at(&mut self, number: u32) {
        self.read.reading.next_cursor = Some(Bookmark { number, byte: 0 }.cursor());
    }

    async fn in_order(&mut self, from: usize, count: usize) -> Result<()> {
        let full = self.read.numbers.len() + count;
        for position in from..self.messages.order.len() {
            let Some(next) = self.fetch_unless_hidden(position).await? else { continue };
            if self.read.numbers.len() == full || self.is_heavy() {
                self.continue_at(next.0);
                break;
            }
            self.push(next);
        }
        Ok(())
    }

    async fn around(
        &mut self,
        position: usize,
        start: Start,
        before: usize,
        after: usize,
    ) -> Result<()> {
        for earlier in (0..position).rev() {
            if self.read.numbers.len() == before || self.is_heavy() {
                break;
            }
            self.fetch_unless_hidden(earlier)
                .await?
                .into_iter()
                .for_each(|message| self.push(message));
        }
        self.read.numbers.reverse();
        self.read.reading.messages.reverse();
        self.read.layout = Layout::Around { index: self.read.numbers.len(), start };
        self.fetch(position, |_, text| Some(text.into()))
            .await?
            .into_iter()
            .for_each(|message| self.push(message));
        self.in_order(position + 1, after).await
    }

    /// Prompts and calls. A result is not listed, but marks its call with how it ended.
    async fn outline(&mut self, from: usize, count: usize) -> Result<()> {
        self.read.layout = Layout::Outline;
        for position in from..self.messages.order.len() {
            let line = |entry: &Entry, text: &str| match entry.kind {
                Kind::User | Kind::AgentMessage | Kind::ToolCall => {
                    Some(text::one_line(text, OUTLINE_LINE_BYTES))
                }
                Kind::ToolResult => Some(String::new()),
                _ => None,
            };
            let Some((number, next)) = self.fetch(position, line).await? else { continue };
            let is_full = self.read.numbers.len() == count;
            if next.facts.kind == Kind::ToolResult {
                let mut listed = self.read.reading.messages.iter_mut().rev();
                if let Some(call) =
                    listed.find(|call| Some(&call.address) == next.facts.call.as_ref())
                {
                    (call.facts.failed, call.facts.exit_code) =
                        (next.facts.failed, next.facts.exit_code);
                    call.subagent = call.subagent.take().or(next.subagent);
                }
            } else if !is_full {
                self.push((number, next));
            } else {
                if self.read.reading.next_cursor.is_none() {
                    self.continue_at(number);
                }
                // Calls made together are answered together, perhaps past the end of the page.
                if next.facts.kind != Kind::ToolCall || position > from + 4 * count {
                    break;
                }
            }
        }
        Ok(())
    }
}

pub(super) async fn subagents(
    tx: &mut TenantTx,
    addresses: &[String],
) -> Result<HashMap<String, String>> {
    let query = sqlx::query_as(
        "select native_id, short_id from sessions where org_id = current_org() and short_id = any($1)",
    );
    Ok(query.bind(addresses).fetch_all(tx.conn()).await?.into_iter().collect())
}

pub(super) async fn parsing_warning(
    tx: &mut TenantTx,
    session: SessionId,
) -> Result<Option<String>> {
    let query = sqlx::query_scalar(
        "select quarantined_at is not null from jobs where session_id = $1
         and (quarantined_at is not null or failure is not null
              or not exists (select from digests where session_id = $1))",
    );
    let quarantined: Option<bool> = query.bind(session).fetch_optional(tx.conn()).await?;
    Ok(quarantined.map(|quarantined| match quarantined {
        true => "incomplete: this session is quarantined, so messages may be missing; `raw` has its bytes".into(),
        false => "incomplete: this session waits to be parsed, so messages may be missing".into(),
    }))
}

impl Answer for Read {
    type Json = Reading;

    fn into_json(self) -> Reading {
        self.reading
    }

    fn into_text(self, writer: TextWriter) -> String {
        reading::read(&self, writer)
    }

    fn is_complete(&self) -> bool {
        self.reading.warnings.is_empty()
    }
}
