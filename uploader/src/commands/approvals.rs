//! The commands by which people govern their agents' messages.

use clap::builder::BoolishValueParser;
use clap::{Args, Subcommand};
use rookery_protocol::Code;
use rookery_protocol::bus::control::{
    Acceptance, Approval, ApproveMessages, Denial, Restart, Revocation, Settings, SettingsChange,
};
use rookery_protocol::bus::{Changed, InboxRequest};
use rookery_protocol::text::counted;
use ureq::http::Method;

use super::{durations, query, sso, table};
use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::{Result, caller, gate, terminal};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Approvals {
    /// Show the messages that await your approval
    Pending {
        /// How many messages, up to 500
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
        /// Continue an earlier answer
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Let held messages through; takes your password
    Approve {
        #[arg(required = true)]
        ids: Vec<String>,
        /// Also let each sender reach that recipient from now on
        #[arg(long)]
        always: bool,
        #[command(flatten)]
        password: Password,
    },
    /// Refuse held messages
    Deny {
        #[arg(required = true)]
        ids: Vec<String>,
    },
    /// Let another person's agents message yours; takes your password
    Accept {
        /// An e-mail address, or its part before the @
        user: String,
        /// Only your sessions in this repository; `.` is this one
        #[arg(long)]
        repo: Option<String>,
        /// Only for so long, such as 90m or 7d
        #[arg(long = "for", value_name = "DURATION", value_parser = durations::seconds)]
        ttl_seconds: Option<u32>,
        #[command(flatten)]
        password: Password,
    },
    /// Hold a person's messages again; `me` forgets the pairs among your own agents
    Revoke { user: String },
    /// Let a stopped conversation go on; takes your password
    Restart {
        id: String,
        #[command(flatten)]
        password: Password,
    },
    /// Show or change your devices' settings for messages; loosening takes your password
    Settings(Change),
}

#[derive(Args)]
pub struct Change {
    /// Which messages between your own agents wait: other-projects, never or always
    #[arg(long, value_name = "MODE")]
    approve_messages: Option<ApproveMessages>,
    /// Whether messages wake idle sessions
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new())]
    wake: Option<bool>,
    /// Whether to push messages to your sessions in vendors' clouds
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new())]
    cloud: Option<bool>,
    /// Which device [default: this one]
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    password: Password,
}

#[derive(Args)]
pub struct Password {
    /// Read your password from standard input
    #[arg(long)]
    password_stdin: bool,
    /// Sign in through your organization's provider instead [default where it is required]
    #[arg(long, conflicts_with = "password_stdin")]
    sso: bool,
}

impl Password {
    pub fn read(&self, device: &Client) -> Result<Option<String>> {
        match self.password_stdin {
            true => terminal::piped_in_password().map(Some),
            false if self.sso || sso::is_needed(device) => sso::proof(device).map(Some),
            false => terminal::ask_password("Your password: ").map(Some),
        }
    }
}

/// For what needs no password, but is not for a model.
pub fn human() -> Result<Client> {
    if caller::is_agent() {
        return Err(
            Code::Forbidden.because("this is for people only", "run it in a terminal of your own")
        );
    }
    Enrollment::load()?.client()
}

impl Approvals {
    pub fn run(self, json: bool) -> Result<()> {
        let device = Enrollment::load()?.client()?;
        let messages = |changed: &Changed| counted(changed.changed, "message");
        let (changed, said): (Changed, &dyn Fn(&Changed) -> String) = match self {
            Self::Pending { limit, cursor } => {
                let request = InboxRequest { limit, cursor, ..InboxRequest::default() };
                return query::print(&human()?, "/v1/bus/pending", &request, json).map(drop);
            }
            Self::Settings(change) => return change.run(&device, json),
            Self::Approve { ids, always, password } => {
                let request = Approval { ids, always, password: password.read(&device)? };
                (device.post("/v1/bus/approve", &request)?, &|it| {
                    format!("Approved {}.", messages(it))
                })
            }
            Self::Deny { ids } => (human()?.post("/v1/bus/deny", &Denial { ids })?, &|it| {
                format!("Denied {}.", messages(it))
            }),
            Self::Accept { user, repo, ttl_seconds, password } => {
                let request = Acceptance {
                    user,
                    repo: repo.as_deref().map(gate::repo_name),
                    ttl_seconds,
                    password: password.read(&device)?,
                };
                (device.post("/v1/bus/accept", &request)?, &|it| {
                    format!("Accepted; {} passed.", messages(it))
                })
            }
            Self::Revoke { user } => {
                (human()?.post("/v1/bus/revoke", &Revocation { user })?, &|it| {
                    format!("Revoked; {} held again.", messages(it))
                })
            }
            Self::Restart { id, password } => {
                let request = Restart { id, password: password.read(&device)? };
                (device.post("/v1/bus/restart", &request)?, &|_| {
                    "The conversation may go on.".into()
                })
            }
        };
        terminal::report(json, &changed, || said(&changed))
    }
}

impl Change {
    fn run(self, client: &Client, json: bool) -> Result<()> {
        let Self { approve_messages, wake, cloud, device, password } = self;
        let mut change = SettingsChange { device, approve_messages, wake, cloud, password: None };
        let patch = |change: &SettingsChange| client.ask(Method::PATCH, "/v1/bus/settings", change);
        let is_asked = approve_messages.is_some() || wake.or(cloud).is_some();
        let mut settings: Settings =
            match if is_asked { patch(&change) } else { client.get("/v1/bus/settings") } {
                Err(problem) if problem.code == Code::PasswordRequired => {
                    change.password = password.read(client)?;
                    patch(&change)
                }
                settings => settings,
            }?;
        settings.held = if caller::is_agent() { 0 } else { settings.held };
        terminal::report(json, &settings, || {
            let shown = serde_json::json!(settings);
            let mut parts = vec![table::render(
                &shown["devices"],
                &["device", "approve_messages", "wake", "cloud"],
            )];
            let has_floor = settings.floor > ApproveMessages::Never;
            parts.extend(
                has_floor.then(|| format!("The organization's floor is `{}`.", settings.floor)),
            );
            let accepted = || {
                format!(
                    "Accepted:\n{}",
                    table::render(&shown["accepted"], &["user", "repo", "expires_at", "pair"])
                )
            };
            parts.extend((!settings.accepted.is_empty()).then(accepted));
            parts.join("\n\n")
        })
    }
}
