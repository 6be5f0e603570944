//! The commands by which agents, and people, exchange messages.

use std::io::{IsTerminal, Read};
use std::path::Path;

use clap::{Args, Subcommand};
use rookery_protocol::Code;
use rookery_protocol::admin::Named;
use rookery_protocol::bus::{Changed, InboxRequest, Intent, LogRequest, SendRequest, Thread};
use rookery_protocol::limits::MAX_REQUEST_BYTES;
use rookery_protocol::presence::CallingSession;
use rookery_protocol::query::SessionsRequest;

use super::filters::{FilterFlags, PageFlags};
use super::query::print;
use super::{Outcome, approvals, login};
use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::sending::{self, Sender};
use crate::{Result, caller, gate, io_problem, terminal};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Messages {
    /// List the live sessions that can be messaged
    Peers {
        /// Text to find in the name, intent or repository
        matching: Option<String>,
        #[command(flatten)]
        filters: Box<FilterFlags>,
        #[command(flatten)]
        page: PageFlags,
    },
    /// Give the calling session a name by which it can be messaged
    Name {
        name: String,
        /// Name this session of this device instead
        #[arg(long, value_name = "ID")]
        session: Option<String>,
    },
    /// Send a message to another agent
    Send {
        /// A session, NAME, DEVICE:NAME, DEVICE:AGENT or @PERSON
        to: String,
        #[command(flatten)]
        draft: Draft,
    },
    /// Answer a message
    Reply {
        id: String,
        #[command(flatten)]
        draft: Draft,
    },
    /// Show unread messages, and mark them read
    Inbox {
        /// Show what was sent instead, with each one's state
        #[arg(long, conflicts_with = "thread")]
        sent: bool,
        /// Show the conversation of this message instead
        #[arg(long, value_name = "ID")]
        thread: Option<String>,
        #[command(flatten)]
        page: PageFlags,
    },
    /// Show the log of your messages, newest first
    #[command(name = "messages")]
    Log {
        /// Only the conversation of this message
        #[arg(long, value_name = "ID")]
        thread: Option<String>,
        /// Only from or to sessions in this repository
        #[arg(long)]
        repo: Option<String>,
        #[command(flatten)]
        page: PageFlags,
    },
    /// End a message's conversation
    Cancel { id: String },
}

#[derive(Args)]
pub struct Draft {
    /// The message; `-` reads it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// request, inform or done [default: request with --wait, else inform]
    #[arg(long)]
    intent: Option<Intent>,
    /// A transcript address for the reader
    #[arg(long = "ref", value_name = "ADDRESS")]
    refs: Vec<String>,
    /// Wait for the reply, and print it
    #[arg(long)]
    wait: bool,
    /// How long to wait, in milliseconds or with a unit, as in 30s [default: 10m]
    #[arg(long, value_name = "MS", requires = "wait")]
    #[arg(value_parser = super::durations::milliseconds::<{ rookery_protocol::bus::MAX_WAIT_MS }>)]
    timeout: Option<u64>,
    /// Leave an idle recipient idle
    #[arg(long)]
    no_wake: bool,
    /// Sends with the same key are one message
    #[arg(long)]
    key: Option<String>,
}

/// A login is used only at a terminal, and where nothing shows an agent at work.
fn sender() -> Sender {
    let is_person = !caller::is_agent() && std::io::stderr().is_terminal();
    let person = || login::client().ok().filter(|_| is_person).map(Sender::Person);
    caller::of_shell().map(Sender::Session).or_else(person).unwrap_or(Sender::Unknown)
}

fn client() -> Result<Client> {
    match sender() {
        Sender::Person(client) => Ok(client),
        _ => Ok(Enrollment::load()?.client()?.called_by(gate::correspondent(caller::of_shell())?)),
    }
}

impl Messages {
    pub fn run(self, json: bool) -> Result<Outcome> {
        match self {
            Self::Peers { matching, filters, page: PageFlags { limit, cursor, max_bytes } } => {
                let request = SessionsRequest {
                    matching,
                    filters: (*filters).into(),
                    limit,
                    cursor,
                    max_bytes,
                };
                print(&client()?, "/v1/bus/peers", &request, json)
            }
            Self::Name { name, session } => {
                let unusable = || {
                    Code::BadRequest
                        .because("that is no session's id", "`rookery peers` lists them")
                };
                let named = session
                    .map(|id| CallingSession::parse(&id).ok_or_else(unusable))
                    .transpose()?;
                let client = Enrollment::load()?
                    .client()?
                    .called_by(gate::correspondent(named.or_else(caller::of_shell))?);
                let named: Named = client.post("/v1/bus/name", &Named { name })?;
                terminal::report(json, &named, || format!("Named `{}`.", named.name))
                    .map(|()| Outcome::Complete)
            }
            Self::Send { to, draft } => draft.send(Some(to), None, json),
            Self::Reply { id, draft } => draft.send(None, Some(id), json),
            Self::Inbox { sent, thread, page: PageFlags { limit, cursor, max_bytes } } => print(
                &client()?,
                "/v1/bus/inbox",
                &InboxRequest { sent, thread, limit, cursor, max_bytes },
                json,
            ),
            Self::Log { thread, repo, page: PageFlags { limit, cursor, max_bytes } } => {
                // The server would take an agent that it cannot identify for its person.
                let client =
                    if caller::of_shell().is_some() { client() } else { approvals::human() };
                let repo = repo.as_deref().map(gate::repo_name);
                print(
                    &client?,
                    "/v1/bus/log",
                    &LogRequest { thread, repo, limit, cursor, max_bytes },
                    json,
                )
            }
            Self::Cancel { id } => {
                let changed: Changed = client()?.post("/v1/bus/cancel", &Thread { id })?;
                terminal::report(json, &changed, || "The conversation is cancelled.".into())
                    .map(|()| Outcome::Complete)
            }
        }
    }
}

impl Draft {
    fn send(self, to: Option<String>, reply_to: Option<String>, json: bool) -> Result<Outcome> {
        let Self { text, intent, refs, wait, timeout: timeout_ms, no_wake, key } = self;
        let text = if text == "-" { piped_text()? } else { text };
        let request = SendRequest {
            to,
            reply_to,
            text,
            intent,
            refs,
            no_wake,
            wait,
            timeout_ms,
            key,
            lease: None,
        };
        sending::send(
            sender(),
            request,
            || true,
            |client, request| print(client, "/v1/bus/send", request, json),
        )
    }
}

fn piped_text() -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = std::io::stdin().take(MAX_REQUEST_BYTES as u64);
    input.read_to_end(&mut bytes).map_err(io_problem("read", Path::new("standard input")))?;
    Ok(String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .trim_end()
        .replace("\r\n", "\n"))
}
