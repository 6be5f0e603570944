//! The commands by which agents, and people, exchange messages.

use clap::{Args, Subcommand};
use rookery_protocol::bus::{InboxRequest, Intent, LogRequest, SendRequest};
use rookery_protocol::query::SessionsRequest;

use super::filters::{FilterFlags, PageFlags};
use super::output::{self, Outcome};
use crate::error::Result;
use crate::{messages, query, terminal};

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
        draft: MessageFlags,
    },
    /// Answer a message
    Reply {
        id: String,
        #[command(flatten)]
        draft: MessageFlags,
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
pub struct MessageFlags {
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
                output::answer(messages::peers(&request, json)?)
            }
            Self::Name { name, session } => {
                let named = messages::name_session(name, session.as_deref())?;
                output::report(json, &named, || format!("Named `{}`.", named.name))
                    .map(|()| Outcome::Complete)
            }
            Self::Send { to, draft } => draft.send(Some(to), None, json),
            Self::Reply { id, draft } => draft.send(None, Some(id), json),
            Self::Inbox { sent, thread, page: PageFlags { limit, cursor, max_bytes } } => {
                let request = InboxRequest { sent, thread, limit, cursor, max_bytes };
                output::answer(messages::inbox(&request, json)?)
            }
            Self::Log { thread, repo, page: PageFlags { limit, cursor, max_bytes } } => {
                let repo = repo.as_deref().map(query::repo_filter);
                let request = LogRequest { thread, repo, limit, cursor, max_bytes };
                output::answer(messages::log(&request, json)?)
            }
            Self::Cancel { id } => {
                let changed = messages::cancel(id)?;
                output::report(json, &changed, || "The conversation is cancelled.".into())
                    .map(|()| Outcome::Complete)
            }
        }
    }
}

impl MessageFlags {
    fn send(self, to: Option<String>, reply_to: Option<String>, json: bool) -> Result<Outcome> {
        let Self { text, intent, refs, wait, timeout: timeout_ms, no_wake, key } = self;
        let text = if text == "-" { terminal::read_piped_text()? } else { text };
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
        messages::send_from_shell(request, json, output::answer)
    }
}
