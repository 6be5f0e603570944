//! `admin`: each command is one REST call, made with a login.

use clap::Subcommand;
use rookery_protocol::admin::{
    Invite, InviteRequest, QuarantineList, Quarantined, ReleaseRequest, Released,
};
use rookery_protocol::identity::Role;
use rookery_protocol::text::{counted, one_line};

use super::login;
use crate::{Result, terminal};

#[derive(Subcommand)]
pub enum Admin {
    /// Get an enrollment token for a new person, or for someone's next device
    Invite {
        email: String,
        /// admin or member
        #[arg(long, default_value = "member")]
        role: Role,
    },
    /// Sources whose parsing failed too often
    #[command(subcommand)]
    Quarantine(Quarantine),
}

#[derive(Subcommand)]
pub enum Quarantine {
    /// List them, with their reasons
    List {
        /// How many, up to 500
        #[arg(long, value_name = "N", default_value = "100")]
        limit: u32,
        /// Continue an earlier list
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Let them be parsed again
    Release {
        /// Their sessions, as the list names them
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        sessions: Vec<String>,
        /// Every one
        #[arg(long)]
        all: bool,
    },
}

impl Admin {
    pub fn run(self, json: bool) -> Result<()> {
        let client = login::client()?;
        match self {
            Self::Invite { email, role } => {
                let invite: Invite =
                    client.post("/v1/admin/invites", &InviteRequest { email, role })?;
                terminal::report(json, &invite, || {
                    let day = invite.expires_at.strftime("%F");
                    format!(
                        "To enroll one device, run this on it before {day}:\n\n  rookery enroll {}",
                        invite.enroll_token
                    )
                })
            }
            Self::Quarantine(Quarantine::List { limit, cursor }) => {
                let cursor = cursor
                    .unwrap_or_default()
                    .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_', ".");
                let list: QuarantineList =
                    client.get(&format!("/v1/admin/quarantine?limit={limit}&cursor={cursor}"))?;
                terminal::report(json, &list, || {
                    let more = list
                        .next_cursor
                        .iter()
                        .map(|cursor| format!("more: repeat with --cursor {cursor}"));
                    let lines: Vec<String> =
                        list.sources.iter().map(describe).chain(more).collect();
                    if lines.is_empty() {
                        "Nothing is in quarantine.".into()
                    } else {
                        lines.join("\n")
                    }
                })
            }
            Self::Quarantine(Quarantine::Release { sessions, all }) => {
                let done: Released = client
                    .post("/v1/admin/quarantine/release", &ReleaseRequest { sessions, all })?;
                terminal::report(json, &done, || {
                    format!("Released {}.", counted(done.released, "session"))
                })
            }
        }
    }
}

fn describe(source: &Quarantined) -> String {
    let Quarantined { session, agent, user, device, attempts, .. } = source;
    let (path, reason, since) = (
        one_line(&source.path, 300),
        one_line(&source.reason, 300),
        source.since.strftime("%F %R UTC"),
    );
    format!(
        "{session} {agent} {user} {device}:{path}\n  since {since}, after {attempts} attempts: {reason}"
    )
}
