//! The probe's private message bus: a server, a daemon, and two sessions that the probe acts as.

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

use super::scratch::ProbeFolder;
use crate::error::{Result, io_problem};
use crate::http::{Client, Method};
use crate::personal::TemporaryServer;
use crate::subprocess::ProcessGroup;
use crate::{files, git};

/// This session writes to the harness's session, and reads the answers.
const SENDER_SESSION: &str = "probe-asker";
/// This session exists only for the model to find among its peers.
const PEER_SESSION: &str = "probe-lookout";

pub struct PrivateBus {
    client: Client,
    owner: String,
    work: String,
    _daemon: ProcessGroup,
    _server: TemporaryServer,
}

impl PrivateBus {
    pub fn start(scratch: &ProbeFolder) -> Result<Self> {
        let (server, enrollment) = TemporaryServer::start(&scratch.folder, "probe")?;
        let saved = serde_json::to_vec(&enrollment).unwrap_or_default();
        files::write_private(&scratch.folder.join("enrollment.json"), &saved)?;
        let own = std::env::current_exe().map_err(io_problem("find", Path::new("this program")))?;
        let mut daemon = scratch.command(&own);
        daemon.arg("daemon").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self {
            client: enrollment.client()?,
            owner: enrollment.device.email,
            work: scratch.work.to_string_lossy().into(),
            _daemon: ProcessGroup::spawn(&mut daemon)?,
            _server: server,
        })
    }

    fn as_session(&self, id: &str) -> Client {
        self.client.clone().with_caller(CallingSession::parse(id))
    }

    /// Makes the probe's two sessions live, and gives the peer this name.
    pub fn open(&self, peer_name: &str) -> Result<()> {
        let report = |id: &str| PresenceReport {
            agent: Agent::Claude,
            session_id: id.into(),
            presence: Presence::Busy,
            observed_at: Timestamp::now(),
            place: Some(git::working_directory(&self.work)),
            private: false,
            can_wake: false,
            // Marking them as cloud sessions keeps them from taking mail meant for the user's next
            // session.
            cloud: true,
            valid_for_seconds: 3600,
        };
        let sessions = [SENDER_SESSION, PEER_SESSION].map(report).into();
        self.client.execute(Method::POST, "/v1/presence", &PresenceReports { sessions })?;
        let name = Named { name: peer_name.into() };
        self.as_session(PEER_SESSION).execute(Method::POST, "/v1/bus/name", &name)
    }

    /// The harness's session, while it runs.
    pub fn harness_session(&self) -> Result<Option<Peer>> {
        let Peers { peers, .. } = self.client.post("/v1/bus/peers", &SessionsRequest::default())?;
        Ok(peers.into_iter().find(|peer| !peer.cloud))
    }

    /// Returns the message's id. With no address, the message waits for the next session that
    /// starts.
    pub fn send(&self, to: Option<&str>, intent: Intent, text: &str) -> Result<String> {
        let request = SendRequest {
            to: Some(to.map_or_else(|| format!("@{}", self.owner), Into::into)),
            text: text.into(),
            intent: Some(intent),
            no_wake: true,
            ..SendRequest::default()
        };
        self.as_session(SENDER_SESSION)
            .post("/v1/bus/send", &request)
            .map(|receipt: SendReceipt| receipt.id)
    }

    /// A message, and then the rest of its conversation.
    pub fn thread(&self, id: &str) -> Result<Vec<BusMessage>> {
        let request = InboxRequest { thread: Some(id.into()), ..InboxRequest::default() };
        self.as_session(SENDER_SESSION)
            .post("/v1/bus/inbox", &request)
            .map(|inbox: Inbox| inbox.messages)
    }
}
