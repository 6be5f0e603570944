//! `admin`: each command is one REST call, made with a login.

mod access;
mod audit;
mod invite;
mod oidc;
pub mod people;
pub mod policy;
mod prices;

use clap::Subcommand;
use rookery_protocol::admin::{Named, QuarantineList, Quarantined, ReleaseRequest, Released};
use rookery_protocol::text::{counted, one_line};

use super::{login, table};
use crate::client::segment;
use crate::enrollment::Enrollment;
use crate::{Result, terminal};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Admin {
    /// Get enrollment tokens for new people, or for someone's next device
    Invite(invite::Invite),
    /// List who was invited and has not enrolled
    Invites,
    /// People: roles, leaving, password resets
    #[command(subcommand)]
    Users(people::Users),
    #[command(subcommand)]
    Teams(people::Teams),
    /// Everyone's devices
    #[command(subcommand)]
    Devices(people::Devices),
    /// Print an upload-only value for ROOKERY_TOKEN, creating the account if it is new
    ServiceAccount { name: String },
    /// Path rules, team rules, quotas, token lifetime and retention
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Single sign-on through an OpenID Connect provider
    #[command(subcommand)]
    Oidc(oidc::Oidc),
    /// The prices behind `usage`
    #[command(subcommand)]
    Prices(prices::Prices),
    /// Who did or read what, newest first
    Audit(audit::Audit),
    /// The review that opens the organization after a restore
    #[command(subcommand)]
    Access(access::Access),
    /// Sources whose parsing failed too often
    #[command(subcommand)]
    Quarantine(Quarantine),
}

#[derive(Subcommand)]
#[command(defer = true)]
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
        let client = match self {
            Self::Prices(prices::Prices::Get) => Enrollment::load()?.client()?,
            _ => login::client()?,
        };
        match self {
            Self::Invite(invite) => invite.run(&client, json),
            Self::Invites => {
                let columns = ["email", "enrolled", "expired", "expires_at"];
                table::report(json, &client.get("/v1/admin/invites")?, "invites", &columns)
            }
            Self::Users(users) => users.run(&client, json),
            Self::Teams(teams) => teams.run(&client, json),
            Self::Devices(devices) => devices.run(&client, json),
            Self::Policy(policy) => policy.run(&client, json),
            Self::Prices(prices) => prices.run(&client, json),
            Self::Oidc(oidc) => oidc.run(&client, json),
            Self::Access(access) => access.run(&client, json),
            Self::Audit(audit) => audit.run(&client, json),
            Self::ServiceAccount { name } => {
                let device = client.post("/v1/admin/service-accounts", &Named { name })?;
                let own = Enrollment::load()?;
                let token = Enrollment::new(own.url, own.pin, device).to_token();
                terminal::report(json, &serde_json::json!({ "token": token }), || token.clone())
            }
            Self::Quarantine(Quarantine::List { limit, cursor }) => {
                let cursor = segment(&cursor.unwrap_or_default());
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
    let Quarantined { address, agent, user, device, attempts, .. } = source;
    let path = one_line(&source.path, 300);
    let reason = one_line(&source.reason, 300);
    let since = source.quarantined_at.strftime("%F %R UTC");
    format!(
        "{address} {agent} {user} {device}:{path}\n  since {since}, after {attempts} attempts: {reason}"
    )
}
