//! From a tool's arguments to the same call that REST makes.

use rookery_accounts::Asker;
use rookery_answer::{Answer, Format, TextWriter};
use rookery_bus::{Bus, inbox, peers, send};
use rookery_common::error::Result;
use rookery_protocol::identity::Scope;
use rookery_protocol::query::{GrepRequest, ReadRequest, SearchRequest, SessionsRequest};
use rookery_protocol::resume::HandoffRequest;
use rookery_protocol::trace::{Described, TraceCall, TraceRequest};
use rookery_protocol::{Code, Problem, ServerScope, mcp};
use rookery_read::{Transcripts, handoff, read, sessions};
use rookery_search::{Searcher, find};
use rookery_trace::{Tracer, blame};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// What the tools call.
#[derive(Clone)]
pub struct Tools {
    pub bus: Bus,
    pub searcher: Searcher,
    pub transcripts: Transcripts,
    pub tracer: Tracer,
}

type Arguments = Map<String, Value>;

/// Tools take these beside their other arguments, which models find easier than a nested object.
const FILTERS: &[&str] = &[
    "agent",
    "repo",
    "branch",
    "user",
    "device",
    "session",
    "kind",
    "tool",
    "since",
    "until",
    "include_injected",
    "no_subagents",
    "live",
    "include_self",
];

/// `None` when there is no such tool.
pub async fn call(
    Tools { bus, searcher, transcripts, tracer }: &Tools,
    asker: &Asker,
    name: &str,
    mut arguments: Arguments,
) -> Option<Result<String>> {
    let answer = async {
        if mcp::take_scope(&mut arguments)? == ServerScope::Local
            && asker.scope != ServerScope::Local
        {
            let hint = "connect through `rookery mcp`, which reaches the personal server";
            return Err(Code::BadRequest
                .because("this server is not the local scope", hint)
                .into());
        }
        let from = asker.caller.clone().correspondent();
        let format = Format::Mcp;
        Ok(Some(match name {
            "peers" => peers::peers(bus, &from?, &filtered(arguments)?, format).await?.text,
            "send" => send::send(bus, &from?, &mcp::arguments(arguments)?, format).await?.text,
            "inbox" => inbox::inbox(bus, &from?, &mcp::arguments(arguments)?, format).await?.text,
            _ if !asker.caller.has(Scope::Read) => {
                return Ok(asker.caller.require(Scope::Read).map(|()| None)?);
            }
            "grep" => {
                let request: GrepRequest = filtered(arguments)?;
                text(find::grep(searcher, asker, &request).await?, request.max_bytes)?
            }
            "search" => {
                let request: SearchRequest = filtered(arguments)?;
                text(find::search(searcher, asker, &request).await?, request.text_bytes())?
            }
            "sessions" => {
                let request: SessionsRequest = filtered(arguments)?;
                text(sessions::list(transcripts, asker, &request).await?, request.max_bytes)?
            }
            "trace" => match mcp::arguments(arguments)? {
                TraceCall { lines: Some(_), .. } => {
                    let hint = "connect through `rookery mcp`, which reads git";
                    return Err(Code::BadRequest
                        .because("lines cannot be traced without a clone", hint)
                        .into());
                }
                TraceCall { described: Some(Described::Blame(request)), .. } => {
                    text(blame::blame(tracer, asker, request).await?, None)?
                }
                TraceCall { described: Some(Described::Trace(request)), .. } => {
                    text(rookery_trace::sessions::trace(tracer, asker, request).await?, None)?
                }
                TraceCall { target, cursor, .. } => {
                    let request = TraceRequest { cursor, ..TraceRequest::without_git(&target) };
                    text(rookery_trace::sessions::trace(tracer, asker, request).await?, None)?
                }
            },
            "read" => match reading(arguments)? {
                (ReadRequest { address: session, max_bytes, .. }, true) => {
                    let request = HandoffRequest { session, max_bytes };
                    text(handoff::handoff(transcripts, asker, &request).await?, max_bytes)?
                }
                (request, false) => {
                    text(read::read(transcripts, asker, &request).await?, request.max_bytes)?
                }
            },
            _ => return Ok(None),
        }))
    };
    answer.await.transpose()
}

fn text(answer: impl Answer, max_bytes: Option<u32>) -> Result<String, Problem> {
    Ok(answer.into_text(TextWriter::new(Format::Mcp, max_bytes)?))
}

/// And whether it asks for a handoff, which shares the tool to keep the list of tools short.
fn reading(mut arguments: Arguments) -> Result<(ReadRequest, bool), Problem> {
    #[derive(serde::Deserialize)]
    struct Switch {
        #[serde(default)]
        handoff: bool,
    }
    let Switch { handoff } =
        mcp::arguments(arguments.remove_entry("handoff").into_iter().collect())?;
    Ok((mcp::arguments(arguments)?, handoff))
}

fn filtered<T: DeserializeOwned>(arguments: Arguments) -> Result<T, Problem> {
    let (filters, mut rest): (Arguments, Arguments) = arguments
        .into_iter()
        .filter(|(_, value)| mcp::is_given(value))
        .partition(|(name, _)| FILTERS.contains(&name.as_str()));
    rest.entry("filters").or_insert(filters.into());
    mcp::arguments(rest)
}

#[cfg(test)]
mod tests {
    use rookery_protocol::bus::{InboxRequest, SendRequest};
    use serde_json::json;

    use super::*;

    #[test]
    fn every_advertised_argument_is_accepted() {
        let tools: Vec<Value> = serde_json::from_str(rookery_protocol::mcp::TOOLS).unwrap();
        for tool in tools {
            let example = |(name, schema): (&String, &Value)| {
                let value = match (name.as_str(), schema["type"].as_str()) {
                    ("agent", _) => json!("claude, codex"),
                    ("kind", _) => json!("user"),
                    (_, Some("boolean")) => json!(true),
                    (_, Some("integer")) => json!(1),
                    (_, Some("array")) => json!(["x"]),
                    _ => schema["enum"].get(1).cloned().unwrap_or(json!("x")),
                };
                (name.clone(), value)
            };
            let mut all = tool["inputSchema"]["properties"]
                .as_object()
                .unwrap()
                .iter()
                .map(example)
                .collect();
            assert!(mcp::take_scope(&mut all).is_ok());
            let accepted = match tool["name"].as_str().unwrap() {
                "grep" => filtered::<GrepRequest>(all).map(drop),
                "search" => filtered::<SearchRequest>(all).map(drop),
                "sessions" | "peers" => filtered::<SessionsRequest>(all).map(drop),
                "send" => mcp::arguments::<SendRequest>(all).map(drop),
                "inbox" => mcp::arguments::<InboxRequest>(all).map(drop),
                "read" => reading(all).map(drop),
                "trace" => mcp::arguments::<TraceCall>(all).map(drop),
                other => panic!("`{other}` has no case"),
            };
            assert_eq!(accepted, Ok(()));
        }
    }
}
