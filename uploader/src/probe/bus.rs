//! The private bus: a server, a daemon, and two sessions that the probe plays itself.

use std::path::Path;
use std::process::Stdio;

use jiff::Timestamp;
use rookery_protocol::Agent;
use rookery_protocol::admin::Named;
use rookery_protocol::bus::{
    BusMessage, Inbox, InboxRequest, Intent, Peer, Peers, SendReceipt, SendRequest,
};
use rookery_protocol::presence::{CallingSession, Presence, PresenceReport, PresenceReports};
use rookery_protocol::query::SessionsRequest;
use ureq::http::Method;

use super::scratch::Scratch;
use crate::client::Client;
use crate::group::Group;
use crate::personal::Throwaway;
use crate::{Result, git, home, io_problem};

/// It writes to the harness's session, and reads the answers.
const ASKER: &str = "probe-asker";
/// It is only there to be found.
const LOOKOUT: &str = "probe-lookout";

pub struct Bus {
    client: Client,
    owner: String,
    work: String,
    _daemon: Group,
    _server: Throwaway,
}

impl Bus {
    pub fn start(scratch: &Scratch) -> Result<Self> {
        let (server, enrollment) = Throwaway::start(&scratch.folder, "probe")?;
        let saved = serde_json::to_vec(&enrollment).unwrap_or_default();
        home::write_private(&scratch.folder.join("enrollment.json"), &saved)?;
        let own = std::env::current_exe().map_err(io_problem("find", Path::new("this program")))?;
        let mut daemon = scratch.command(&own);
        daemon.arg("daemon").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self {
            client: enrollment.client()?,
            owner: enrollment.device.email,
            work: scratch.work.to_string_lossy().into(),
            _daemon: Group::spawn(&mut daemon)?,
            _server: server,
        })
    }

    fn as_session(&self, id: &str) -> Client {
        self.client.clone().called_by(CallingSession::parse(id))
    }

    /// Makes the probe's two sessions live, the lookout under this name.
    pub fn open(&self, lookout: &str) -> Result<()> {
        let sighting = |id: &str| PresenceReport {
            agent: Agent::Claude,
            session_id: id.into(),
            presence: Presence::Busy,
            observed_at: Timestamp::now(),
            place: Some(git::place(&self.work)),
            private: false,
            can_wake: false,
            // Mail for the person's next session passes a cloud session by.
            cloud: true,
            valid_for_seconds: 3600,
        };
        let sessions = [ASKER, LOOKOUT].map(sighting).into();
        self.client.change(Method::POST, "/v1/presence", &PresenceReports { sessions })?;
        let name = Named { name: lookout.into() };
        self.as_session(LOOKOUT).change(Method::POST, "/v1/bus/name", &name)
    }

    /// The harness's session, while it runs.
    pub fn newcomer(&self) -> Result<Option<Peer>> {
        let Peers { peers, .. } = self.client.post("/v1/bus/peers", &SessionsRequest::default())?;
        Ok(peers.into_iter().find(|it| !it.cloud))
    }

    /// Gives the message's id. With no address, it waits for the next session that starts.
    pub fn send(&self, to: Option<&str>, intent: Intent, text: &str) -> Result<String> {
        let request = SendRequest {
            to: Some(to.map_or_else(|| format!("@{}", self.owner), Into::into)),
            text: text.into(),
            intent: Some(intent),
            no_wake: true,
            ..SendRequest::default()
        };
        self.as_session(ASKER).post("/v1/bus/send", &request).map(|it: SendReceipt| it.id)
    }

    /// A message, and then the rest of its conversation.
    pub fn thread(&self, id: &str) -> Result<Vec<BusMessage>> {
        let request = InboxRequest { thread: Some(id.into()), ..InboxRequest::default() };
        self.as_session(ASKER).post("/v1/bus/inbox", &request).map(|it: Inbox| it.messages)
    }
}
