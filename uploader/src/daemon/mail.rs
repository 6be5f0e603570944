//! What the last poll said waits, so that a hook with no mail never goes to the server.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, PoisonError};

use rookery_protocol::Agent;
use rookery_protocol::bus::delivery::{Polled, Ticket, Waiting};
use serde::{Deserialize, Serialize};

use super::held::Notices;
use super::lock;
use crate::Result;
use crate::enrollment::Enrollment;
use crate::hook::Event;

/// Far more than one lease takes, and little enough for one line on the socket.
const MAX_TICKETS: usize = 1000;

/// The daemon's answer to a hook.
#[derive(Default, Serialize, Deserialize)]
pub struct News {
    /// What may wait for the session.
    pub tickets: Vec<Ticket>,
    pub has_request: bool,
    /// Some of it is for whichever session comes next.
    pub is_for_anyone: bool,
    /// The daemon has only just started, so the hook must ask the server.
    pub is_unsure: bool,
    /// For the person alone.
    pub notice: Option<String>,
}

pub struct Mail {
    board: Mutex<Board>,
    wake_is_due: Condvar,
    notices: Mutex<Notices>,
}

#[derive(Default)]
struct Board {
    has_asked: bool,
    /// Every ticket of the last answer, unless the poll since has failed.
    known: Option<Vec<Ticket>>,
    cloud: bool,
    waiting: Vec<Waiting>,
    /// A poll does not end when something merely goes, so hooks say what they found gone.
    drained: HashSet<(Ticket, Agent, String)>,
    /// The latest event of each idle session that has a bell.
    sleepers: Vec<Event>,
}

impl Board {
    fn waiting_for<'a>(&'a self, event: &'a Event) -> impl Iterator<Item = &'a Waiting> {
        self.waiting.iter().filter(|it| {
            it.agent.is_none_or(|agent| agent == event.agent)
                && it.session_id.as_ref().is_none_or(|id| *id == event.session_id)
                && !self.drained.contains(&(it.ticket, event.agent, event.session_id.clone()))
        })
    }

    fn to_wake(&self) -> impl Iterator<Item = &Event> {
        self.sleepers.iter().filter(|sleeper| self.waiting_for(sleeper).any(|it| it.wakes))
    }
}

impl Mail {
    pub fn new(team: &Enrollment) -> Result<Self> {
        let notices = Mutex::new(Notices::load(team.state_file("held.json")?));
        Ok(Self { board: Mutex::default(), wake_is_due: Condvar::new(), notices })
    }

    pub fn known(&self) -> Option<Vec<Ticket>> {
        lock(&self.board).known.clone()
    }

    /// The device's `cloud` setting, as the server last stated it.
    pub fn wants_cloud(&self) -> bool {
        lock(&self.board).cloud
    }

    /// Whether any of it is new.
    pub fn learn(&self, Polled { cloud, waiting, held, .. }: Polled) -> bool {
        let tickets = waiting.iter().map(|it| it.ticket).chain(held.iter().map(|it| it.ticket));
        let mut tickets: Vec<Ticket> = tickets.collect();
        tickets.sort_unstable();
        let mut board = lock(&self.board);
        let is_new = board.known.as_ref() != Some(&tickets) || board.cloud != cloud;
        board.drained.retain(|(ticket, ..)| tickets.binary_search(ticket).is_ok());
        (board.has_asked, board.known) = (true, Some(tickets));
        (board.cloud, board.waiting) = (cloud, waiting);
        drop(board);
        self.wake_is_due.notify_all();
        lock(&self.notices).learn(held);
        is_new
    }

    /// While the server is away, hooks must not wait for it.
    pub fn forget(&self) {
        let mut board = lock(&self.board);
        (board.has_asked, board.known, board.waiting) = (true, None, Vec::new());
    }

    pub fn news_for(&self, event: &Event) -> News {
        let notice = lock(&self.notices).take_for_harness();
        let board = lock(&self.board);
        let waiting: Vec<&Waiting> = board.waiting_for(event).collect();
        News {
            tickets: waiting.iter().map(|it| it.ticket).take(MAX_TICKETS).collect(),
            has_request: waiting.iter().any(|it| it.is_request),
            is_for_anyone: waiting.iter().any(|it| it.session_id.is_none()),
            is_unsure: !board.has_asked,
            notice,
        }
    }

    pub fn drain(&self, event: &Event, tickets: &[Ticket]) {
        let drained = tickets.iter().map(|ticket| (*ticket, event.agent, event.session_id.clone()));
        lock(&self.board).drained.extend(drained);
    }

    pub fn set_sleepers(&self, sleepers: Vec<Event>) {
        let mut board = lock(&self.board);
        board.sleepers = sleepers;
        if board.to_wake().next().is_some() {
            self.wake_is_due.notify_all();
        }
    }

    /// Waits until there are idle sessions whose mail should wake them.
    pub fn await_sleepers(&self) -> Vec<Event> {
        let board =
            self.wake_is_due.wait_while(lock(&self.board), |it| it.to_wake().next().is_none());
        board.unwrap_or_else(PoisonError::into_inner).to_wake().cloned().collect()
    }

    /// What waits for the session now will not wake it again, unless the server says so anew.
    pub fn settle_wake(&self, event: &Event) {
        let mut board = lock(&self.board);
        let own =
            board.waiting.iter_mut().filter(|it| it.session_id.as_ref() == Some(&event.session_id));
        own.for_each(|it| it.wakes = false);
    }
}
