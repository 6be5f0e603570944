//! Sends a message through the gate, and retries until the server is known to have it.

use std::time::{Duration, Instant};

use rookery_protocol::Code;
use rookery_protocol::bus::delivery::Confirmation;
use rookery_protocol::bus::{DEFAULT_WAIT_MS, SendRequest};
use rookery_protocol::presence::CallingSession;

use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::gate::{self, RuleEvaluator};
use crate::http::{Client, Method};
use crate::ipc;

const RETRY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to retry for a session that has only just started, which the server may not know yet.
const REGISTRATION_TIMEOUT: Duration = Duration::from_secs(2);
/// A long wait is split into requests of this length, so that it can be cancelled and no proxy cuts
/// it.
const MAX_REQUEST_WAIT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub enum Sender {
    Session(CallingSession),
    /// Something on this device that cannot be identified.
    Unknown,
    /// A user, with a client that has their login.
    Person(Client),
}

/// Every attempt has the same lease, so together they are one message and one wait. A reply is
/// confirmed only if `is_wanted` still says so. Otherwise a hook delivers it later.
pub fn send<T>(
    sender: Sender,
    mut request: SendRequest,
    is_wanted: impl Fn() -> bool,
    mut attempt: impl FnMut(&Client, &SendRequest) -> Result<T>,
) -> Result<T> {
    let enrollment = Enrollment::load()?;
    // With a daemon the saved policy is fresh enough. A wait asks the server anyway, so that it
    // fails at once if the server is down.
    let mut is_reachable = request.wait || !ipc::is_daemon_running();
    let evaluator = if is_reachable {
        RuleEvaluator::new(&enrollment)
    } else {
        RuleEvaluator::from_saved_policy()
    };
    let redactor = gate::message_redactor(evaluator?, matches!(sender, Sender::Unknown))?;
    request.text = redactor.redact_text(&request.text);
    let lease = *request.lease.insert(uuid::Uuid::new_v4());
    let client = match sender {
        Sender::Session(session) => {
            enrollment.client()?.with_caller(gate::require_team_session(Some(session))?)
        }
        Sender::Unknown => enrollment.client()?,
        Sender::Person(client) => client,
    };
    let started = Instant::now();
    let timeout = request.timeout_ms.unwrap_or(DEFAULT_WAIT_MS);
    let waits = Duration::from_millis(if request.wait { timeout } else { 0 });
    loop {
        let left = waits.saturating_sub(started.elapsed());
        let timeout =
            if left > 2 * MAX_REQUEST_WAIT { MAX_REQUEST_WAIT } else { left + RETRY_TIMEOUT };
        let problem = match attempt(&client.clone().with_timeout(timeout), &request) {
            Err(problem) => problem,
            Ok(sent) => {
                if request.wait && is_wanted() {
                    let _ =
                        client.execute(Method::POST, "/v1/bus/confirm", &Confirmation { lease });
                }
                return Ok(sent);
            }
        };
        if !std::mem::replace(&mut is_reachable, true) {
            RuleEvaluator::new(&enrollment)?;
        }
        let tries_for = match problem.code {
            Code::Unreachable | Code::Unavailable => waits.max(RETRY_TIMEOUT),
            Code::UnknownCaller => REGISTRATION_TIMEOUT,
            _ => Duration::ZERO,
        };
        if started.elapsed() >= tries_for || !is_wanted() {
            return Err(problem);
        }
        std::thread::sleep(POLL_INTERVAL);
        request.timeout_ms = Some(waits.saturating_sub(started.elapsed()).as_millis() as u64);
    }
}

/// Tries again while the server has yet to hear of the calling session.
pub fn retry_until_registered<T>(attempt: impl Fn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(problem)
                if problem.code == Code::UnknownCaller
                    && started.elapsed() < REGISTRATION_TIMEOUT =>
            {
                std::thread::sleep(POLL_INTERVAL)
            }
            outcome => return outcome,
        }
    }
}
