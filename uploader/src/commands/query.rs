//! The queries. The server renders each answer; it is printed here as it comes.

use std::io::Read as _;
use std::time::Duration;

use clap::Args;
use rookery_protocol::query::{
    COMPLETE_HEADER, DiagnosticsRequest, RawRequest, ReadRequest, SearchRequest, SessionsRequest,
};

use super::Outcome;
use super::filters::{FilterFlags, MatchFlags, PageFlags};
use super::local::ScopeFlag;
use crate::client::Client;
use crate::{Result, terminal};

pub fn ask(
    scope: ScopeFlag,
    query: &str,
    request: &impl serde::Serialize,
    timeout_ms: Option<u64>,
    json: bool,
) -> Result<Outcome> {
    // Longer than the server's budget, so that an answer cut short by it still arrives.
    let timeout = Duration::from_millis(timeout_ms.unwrap_or(10_000) + 10_000);
    let client = scope.client()?.with_timeout(timeout);
    print(&client, &format!("/v1/query/{query}"), request, json)
}

/// Prints the answer as the server renders it.
pub fn print(
    client: &Client,
    path: &str,
    request: &impl serde::Serialize,
    json: bool,
) -> Result<Outcome> {
    let accept = if json { "application/json" } else { "text/plain" };
    let response = client.post_for(path, request, accept)?;
    let outcome = match response.headers().get(COMPLETE_HEADER) {
        Some(complete) if complete == "true" => Outcome::Complete,
        Some(_) => Outcome::Incomplete,
        None => return Err(client.unreachable("something else answered")),
    };
    let mut answer = client.read(response)?;
    answer.extend(json.then_some(b'\n'));
    terminal::print(&answer).map(|()| outcome)
}

#[derive(Args)]
pub struct Search {
    /// Words or a question; a phrase in double quotes must appear
    #[arg(required = true)]
    query: Vec<String>,
    /// By words alone, even where the server has semantic search
    #[arg(long)]
    lexical: bool,
    #[command(flatten)]
    matching: MatchFlags,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Search {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let PageFlags { limit, cursor, max_bytes } = self.page;
        let MatchFlags { no_fold, timeout: timeout_ms } = self.matching;
        let query = self.query.join(" ");
        let filters = self.filters.into();
        ask(
            self.scope,
            "search",
            &SearchRequest {
                query,
                lexical: self.lexical,
                no_fold,
                filters,
                limit,
                cursor,
                timeout_ms,
                max_bytes,
            },
            timeout_ms,
            json,
        )
    }
}

#[derive(Args)]
pub struct Sessions {
    /// Text or a glob to find in the title, intent, id, repository or directory
    matching: Option<String>,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Sessions {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let Self { matching, filters, page: PageFlags { limit, cursor, max_bytes }, .. } = self;
        ask(
            self.scope,
            "sessions",
            &SessionsRequest { matching, filters: filters.into(), limit, cursor, max_bytes },
            None,
            json,
        )
    }
}

#[derive(Args)]
pub struct Read {
    /// SESSION, SESSION/N or SESSION/N:LINE
    address: String,
    /// Messages before the addressed one [default: 2]
    #[arg(short = 'B', long, value_name = "N")]
    before: Option<u32>,
    /// Messages after the addressed one [default: 2]
    #[arg(short = 'A', long, value_name = "N")]
    after: Option<u32>,
    /// Messages on both sides
    #[arg(short = 'C', long, value_name = "N")]
    context: Option<u32>,
    /// The digest, then one line for each prompt and tool call
    #[arg(long)]
    outline: bool,
    /// Also show what harnesses and hooks added for the model
    #[arg(long)]
    include_injected: bool,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Read {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let Self {
            address,
            context,
            outline,
            include_injected,
            page: PageFlags { limit, cursor, max_bytes },
            ..
        } = self;
        let before = self.before.or(context);
        let after = self.after.or(context);
        ask(
            self.scope,
            "read",
            &ReadRequest {
                address,
                before,
                after,
                outline,
                include_injected,
                limit,
                cursor,
                max_bytes,
            },
            None,
            json,
        )
    }
}

#[derive(Args)]
pub struct Diagnostics {
    /// List every file of this session, with problems or without
    session: Option<String>,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Diagnostics {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let Self { session, page: PageFlags { limit, cursor, max_bytes }, .. } = self;
        ask(
            self.scope,
            "diagnostics",
            &DiagnosticsRequest { session, limit, cursor, max_bytes },
            None,
            json,
        )
    }
}

#[derive(Args)]
pub struct Raw {
    session: String,
    /// One of its other files, as `rookery diagnostics SESSION` lists them
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
    /// A version from before the file was rewritten, counting from 1
    #[arg(long, value_name = "N")]
    generation: Option<u32>,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Raw {
    pub fn run(self) -> Result<()> {
        let Self { session, file, generation, scope } = self;
        let client = scope.client()?;
        let response = client.post_for(
            "/v1/query/raw",
            &RawRequest { session, file, generation, source: None },
            "*/*",
        )?;
        let mut bytes = response.into_body().into_reader();
        let mut buffer = vec![0; 256 * 1024];
        loop {
            match bytes.read(&mut buffer).map_err(|error| client.unreachable(error))? {
                0 => return Ok(()),
                read => terminal::print(&buffer[..read])?,
            }
        }
    }
}
