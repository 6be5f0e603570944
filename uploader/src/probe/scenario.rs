//! Runs the probe's two turns. They are judged by what the server has seen, never by what the model
//! says.

use std::time::{Duration, Instant};

use rookery_protocol::bus::{BusMessage, Intent, MessageState, Peer};

use super::Interrupt;
use super::bus::PrivateBus;
use super::harness::{self, HeadlessHarness};
use super::scratch::ProbeFolder;
use crate::check::Check;
use crate::error::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

const FIRST_PROMPT: &str = "I am testing Rookery, which carries messages between my agents. Call \
Rookery's peers tool. One of my agents has sent you a request: answer it with Rookery's send tool, \
with reply_to set to the id of its message. Change no files, and then stop.";
const REQUEST: &str =
    "Which live session has a name that starts with \"lookout-\"? Reply with its whole name.";
const SECOND_PROMPT: &str = "I am still testing Rookery. Call Rookery's inbox tool once, with no \
arguments, even if you have seen the message already. Do not answer it, and then stop.";
const NOTE: &str = "This was sent while your session was closed. It needs no answer.";

pub struct Scenario<'a> {
    pub harness: &'a HeadlessHarness,
    pub bus: &'a PrivateBus,
    pub scratch: &'a ProbeFolder,
    pub(super) interrupt: &'a Interrupt,
    pub timeout: Duration,
}

struct Turn {
    session: Option<Peer>,
    /// What went wrong with the harness itself, and the next step.
    failure: Option<(String, String)>,
    last_output: String,
}

impl Scenario<'_> {
    pub fn run(&self) -> Result<Vec<Check>> {
        // Only `peers` shows this name.
        let peer_name = format!("lookout-{:06}", uuid::Uuid::new_v4().as_fields().0 % 1_000_000);
        self.bus.open(&peer_name)?;
        let request = self.bus.send(None, Intent::Request, REQUEST)?;
        let first = self.turn(None, FIRST_PROMPT)?;
        let Some(session) = &first.session else {
            let fix = "run `rookery doctor`, and check that hooks are not turned off";
            return Ok(vec![self.fault("discovery", &first, "its session never showed up", fix)]);
        };
        let mut checks = vec![
            Check::ok(self.name("discovery"), "its session showed up among the peers"),
            self.check_reply(&first, session, &self.bus.thread(&request)?, &peer_name),
        ];
        if first.failure.is_none() {
            checks.push(self.inbox_after_resume(session)?);
        }
        Ok(checks)
    }

    fn check_reply(&self, turn: &Turn, session: &Peer, thread: &[BusMessage], name: &str) -> Check {
        let is_reply = |message: &&BusMessage| {
            message.reply_to.as_ref() == thread.first().map(|request| &request.id)
                && message.from.address.as_ref() == Some(&session.address)
        };
        let replies: Vec<_> = thread.iter().filter(is_reply).collect();
        let (cause, fix) = match thread.first().map(|request| request.state) {
            _ if replies.iter().any(|reply| reply.text.contains(name)) => {
                let detail = "the model found a peer, and named it in its reply to a request";
                return Check::ok(self.name("reply"), detail);
            }
            _ if !replies.is_empty() => (
                "the reply lacks the name that `peers` shows",
                "allow Rookery's peers tool in the harness, or try another model",
            ),
            Some(MessageState::Delivered | MessageState::Read) => (
                "the model got the request, and did not reply to it",
                "allow Rookery's send tool in the harness, or try another model",
            ),
            _ => (
                "the request was neither delivered nor answered",
                "run `rookery doctor`; if that finds nothing, try another model",
            ),
        };
        self.fault("reply", turn, cause, fix)
    }

    /// A hook only marks a message as delivered. No transcripts reach this server, so it counts as
    /// read only once the model opens its inbox.
    fn inbox_after_resume(&self, session: &Peer) -> Result<Check> {
        let note = self.bus.send(Some(&session.address), Intent::Inform, NOTE)?;
        let turn = self.turn(Some(&session.session_id), SECOND_PROMPT)?;
        let (cause, fix) = match self.bus.thread(&note)?.first().map(|message| message.state) {
            Some(MessageState::Read) => {
                let detail = "the resumed session read what was sent while it was closed";
                return Ok(Check::ok(self.name("inbox"), detail));
            }
            Some(MessageState::Delivered) => (
                "the resumed session got the message, and the model did not open its inbox",
                "allow Rookery's inbox tool in the harness, or try another model",
            ),
            _ => (
                "the message did not reach the resumed session",
                "run `rookery doctor`, and check that the harness keeps its sessions",
            ),
        };
        Ok(self.fault("inbox", &turn, cause, fix))
    }

    fn turn(&self, resumed: Option<&str>, prompt: &str) -> Result<Turn> {
        self.interrupt.check()?;
        let agent = self.harness.agent;
        let deadline = Instant::now() + self.timeout;
        let mut process = self.harness.start(self.scratch, resumed, prompt)?;
        let run_by_hand = format!("run `{agent}` by hand to check its login");
        let mut session = None;
        let failure = loop {
            self.interrupt.check()?;
            if session.is_none() {
                session = self.bus.harness_session()?;
            }
            match process.0.try_wait().ok().flatten() {
                Some(status) if status.success() => break None,
                Some(status) => break Some((format!("failed ({status})"), run_by_hand)),
                None if Instant::now() >= deadline => {
                    let cause = format!("did not finish in {} s", self.timeout.as_secs());
                    break Some((cause, format!("{run_by_hand}, or raise `--timeout`")));
                }
                None => std::thread::sleep(POLL_INTERVAL),
            }
        };
        Ok(Turn { session, failure, last_output: harness::last_output(self.scratch) })
    }

    fn name(&self, check: &str) -> String {
        format!("{} {check}", self.harness.agent)
    }

    /// A failure of the harness itself is the likelier cause.
    fn fault(&self, check: &str, turn: &Turn, cause: &str, fix: &str) -> Check {
        let (mut detail, fix) = match &turn.failure {
            Some((failure, fix)) => (format!("`{}` {failure}", self.harness.agent), fix.as_str()),
            None => (cause.into(), fix),
        };
        if !turn.last_output.is_empty() {
            detail += &format!("; it last printed: {}", turn.last_output);
        }
        Check::fault(self.name(check), detail, fix)
    }
}
