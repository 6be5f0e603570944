//! Messages between agents, as commands send and read them. Hooks are what deliver them.

pub mod approvals;
mod sending;

use std::io::IsTerminal;

use rookery_protocol::Code;
use rookery_protocol::admin::Named;
use rookery_protocol::bus::{Changed, InboxRequest, LogRequest, SendRequest, Thread};
use rookery_protocol::presence::CallingSession;
use rookery_protocol::query::SessionsRequest;
pub use sending::{Sender, retry_until_registered, send};

use crate::account::{self, login};
use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::http::Client;
use crate::query::{self, Answer, Shape};
use crate::{caller, gate};

/// Works out who is sending. A login is used only at a terminal, and only if no agent runs the
/// command.
fn sender() -> Sender {
    let is_person = !caller::is_agent() && std::io::stderr().is_terminal();
    let person = || login::client().ok().filter(|_| is_person).map(Sender::Person);
    caller::from_shell().map(Sender::Session).or_else(person).unwrap_or(Sender::Unknown)
}

fn client() -> Result<Client> {
    match sender() {
        Sender::Person(client) => Ok(client),
        _ => Ok(Enrollment::load()?
            .client()?
            .with_caller(gate::require_team_session(caller::from_shell())?)),
    }
}

pub fn peers(request: &SessionsRequest, json: bool) -> Result<Answer> {
    query::rendered(&client()?, "/v1/bus/peers", request, json)
}

pub fn inbox(request: &InboxRequest, json: bool) -> Result<Answer> {
    query::rendered(&client()?, "/v1/bus/inbox", request, json)
}

pub fn log(request: &LogRequest, json: bool) -> Result<Answer> {
    // The server would take an agent that it cannot identify for its person.
    let client = if caller::from_shell().is_some() { client() } else { account::person_client() };
    query::rendered(&client?, "/v1/bus/log", request, json)
}

/// Names the given session of this device, or else the calling one.
pub fn name_session(name: String, session: Option<&str>) -> Result<Named> {
    let unusable =
        || Code::BadRequest.because("that is no session's id", "`rookery peers` lists them");
    let named = session.map(|id| CallingSession::parse(id).ok_or_else(unusable)).transpose()?;
    let client = account::device_client()?;
    let session = gate::require_team_session(named.or_else(caller::from_shell))?;
    client.with_caller(session).post("/v1/bus/name", &Named { name })
}

pub fn cancel(id: String) -> Result<Changed> {
    client()?.post("/v1/bus/cancel", &Thread { id })
}

/// Sends as whoever runs this command. A reply counts as delivered only once `print` has shown it.
pub fn send_from_shell<T>(
    request: SendRequest,
    json: bool,
    print: impl Fn(Answer) -> Result<T>,
) -> Result<T> {
    let attempt = |client: &Client, request: &SendRequest| {
        print(Answer::fetch(client, "/v1/bus/send", request, json, Shape::Single)?)
    };
    send(sender(), request, || true, attempt)
}
