//! Messages between agents, with sessions that are played by the tests.

mod addresses;
mod approval;
mod delivery;
mod limits;
mod model;
mod waiting;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// A running session. It tells the server of itself as a hook would.
#[derive(Clone, Copy)]
pub struct LiveSession<'a> {
    pub device: &'a Device,
    pub id: &'a str,
    pub repo: &'a str,
}

impl<'a> LiveSession<'a> {
    pub fn start(server: &Server, device: &'a Device, id: &'a str, repo: &'a str) -> Self {
        let agent = Self { device, id, repo };
        agent.becomes(server, "busy");
        agent
    }

    fn becomes(&self, server: &Server, presence: &str) {
        let sighting = json!({
            "agent": "claude", "session_id": self.id, "presence": presence, "valid_for_seconds": 3600, "can_wake": true,
            "observed_at": server.sql("select to_json(now()) #>> '{}'"),
            "place": { "directory": format!("/gone/{}", self.repo), "remote": format!("example.test/acme/{}", self.repo) },
        });
        assert_eq!(
            self.post(server, "/v1/presence", json!({ "sessions": [sighting] })).status,
            204
        );
    }

    fn post(&self, server: &Server, path: &str, body: Value) -> Reply {
        server.post_as(&self.device.credential(), self.id, path, body)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.device.command(arguments);
        command.env("ROOKERY_SESSION", self.id);
        command
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments), "")
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[&["--json"], arguments].concat()).json()
    }

    /// Sends, checks the state, and returns the id.
    #[track_caller]
    pub fn send(&self, to: &str, text: &str, state: &str) -> String {
        id_in_state(self.json(&["send", to, text]), state)
    }

    #[track_caller]
    fn reply(&self, id: &str, text: &str, state: &str) -> String {
        id_in_state(self.json(&["reply", id, text]), state)
    }

    #[track_caller]
    fn inbox(&self) -> Vec<String> {
        column(&self.json(&["inbox"])["messages"], "text")
    }

    /// What a hook would print, confirmed.
    #[track_caller]
    fn hook(&self, server: &Server, request: Value) -> String {
        let leased = self.post(server, "/v1/bus/lease", request);
        assert_eq!(leased.status, 200, "{}", leased.body);
        let batch = &leased.body["batch"];
        if batch.is_object() {
            assert_eq!(
                self.post(server, "/v1/bus/confirm", json!({ "lease": batch["lease"] })).status,
                204
            );
        }
        batch["text"].as_str().unwrap_or_default().into()
    }

    #[track_caller]
    pub fn mail(&self, server: &Server) -> String {
        self.hook(server, json!({ "instructed": true }))
    }
}

#[track_caller]
pub fn id_in_state(receipt: Value, state: &str) -> String {
    assert_eq!(receipt["state"], state, "{receipt}");
    receipt["id"].as_str().unwrap().into()
}

pub fn state(server: &Server, id: &str) -> String {
    server.sql(&format!("select state from mail where id = '{id}'"))
}

pub fn with_password(device: &Device, arguments: &[&str]) -> Ran {
    device.pipe(&[arguments, &["--password-stdin"]].concat(), PASSWORD)
}
