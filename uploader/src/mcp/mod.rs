//! `rookery mcp`: relays JSON-RPC between standard I/O and the server's `/mcp`.

mod forward;
mod local_answers;

use std::io::{BufRead, Read};
use std::sync::{Mutex, OnceLock, mpsc};

use rookery_protocol::Agent;
use rookery_protocol::limits::MAX_REQUEST_BYTES;
use serde_json::{Value, json};

use crate::error::Result;
use crate::terminal;

const MAX_CONCURRENT_CALLS: usize = 8;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

/// The ids of the requests that the client has given up on.
static CANCELLED: Mutex<Vec<Value>> = Mutex::new(Vec::new());

fn is_cancelled(id: &Value) -> bool {
    CANCELLED.lock().is_ok_and(|cancelled| cancelled.contains(id))
}

#[derive(Clone, Copy, clap::Args)]
pub struct Relay {
    /// The harness that starts it
    #[arg(long)]
    agent: Option<Agent>,
    /// Which tools to serve
    #[arg(long, value_enum, default_value_t = Tools::History)]
    tools: Tools,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Tools {
    /// History and messages
    History,
    /// Planned work
    Flow,
}

/// Runs until standard input ends and every request has its answer.
pub fn relay(relay: Relay) -> Result<()> {
    let (requests, queue) = mpsc::sync_channel::<Value>(0);
    let queue = Mutex::new(queue);
    let revision = OnceLock::new();
    std::thread::scope(|scope| {
        for _ in 0..MAX_CONCURRENT_CALLS {
            scope.spawn(|| {
                let next = || queue.lock().ok()?.recv().ok();
                std::iter::from_fn(next)
                    .for_each(|message| write(answer(message, relay, &revision)));
            });
        }
        let mut input = std::io::stdin().lock();
        while let Some(message) = read(&mut input) {
            match message {
                // Its answer says which revision the requests after it are in.
                Ok(message) if message["method"] == "initialize" => {
                    write(answer(message, relay, &revision))
                }
                Ok(message) if message["method"] == "notifications/cancelled" => {
                    if let Ok(mut cancelled) = CANCELLED.lock() {
                        cancelled.push(message["params"]["requestId"].clone());
                    }
                }
                Ok(message) => drop(requests.send(message)),
                Err(refusal) => write(Some(refusal)),
            }
        }
        drop(requests);
    });
    Ok(())
}

/// The next message, or the answer to a line that is none. `None` at the end of the input.
fn read(input: &mut impl BufRead) -> Option<Result<Value, Value>> {
    loop {
        let mut line = Vec::new();
        if input.take(MAX_REQUEST_BYTES as u64).read_until(b'\n', &mut line).ok()? == 0 {
            return None;
        }
        if line.len() == MAX_REQUEST_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n').ok()?;
            return Some(Err(error(
                &Value::Null,
                INVALID_REQUEST,
                &format!("a message may have {MAX_REQUEST_BYTES} bytes at most"),
            )));
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !line.is_empty() {
            return Some(
                serde_json::from_slice(line)
                    .map_err(|cause| error(&Value::Null, PARSE_ERROR, &cause.to_string())),
            );
        }
    }
}

fn write(message: Option<Value>) {
    if let Some(message) = message {
        let _ = terminal::print_line(&message.to_string());
    }
}

fn answer(message: Value, relay: Relay, revision: &OnceLock<String>) -> Option<Value> {
    let mut request = match message {
        Value::Array(batch) => {
            let answers: Vec<Value> =
                batch.into_iter().filter_map(|message| answer(message, relay, revision)).collect();
            return (!answers.is_empty()).then(|| answers.into());
        }
        // The server keeps no session, so notifications have nothing to tell it.
        Value::Object(_) if message.get("id").is_none() || message.get("method").is_none() => {
            return None;
        }
        Value::Object(_) => message,
        _ => return Some(error(&Value::Null, INVALID_REQUEST, "a message must be an object")),
    };
    if relay.tools == Tools::Flow {
        return Some(local_answers::for_flow(request, relay.agent));
    }
    let answer = forward::forward(&mut request, relay.agent, revision.get())
        .unwrap_or_else(|problem| local_answers::while_server_is_down(&request, problem));
    if let Some(agreed) = answer["result"]["protocolVersion"].as_str() {
        revision.get_or_init(|| agreed.into());
    }
    Some(answer)
}

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

/// From 2026-07-28 on, each request states its own revision.
fn stated_revision(request: &Value) -> Option<&str> {
    request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
}
