//! The `org` commands, with which an operator manages organizations.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use clap::{Args, Subcommand};
use rookery_accounts::address::Address;
use rookery_accounts::{audit, invites, orgs, passwords, policy};
use rookery_common::error::{Error, Result};
use rookery_db::Db;
use rookery_network::public_url;
use rookery_operations::erase::organization;
use rookery_protocol::Code;
use rookery_protocol::admin::{Invite, InviteRequest};
use rookery_protocol::identity::{Role, password_from_input};
use rookery_protocol::rules::{Mode, Rule};
use rookery_protocol::sharing::allow_command;
use rookery_protocol::text::pluralize;

use super::storage::Location;

#[derive(Subcommand)]
pub enum Org {
    /// Create an organization and its first admin, and print that admin's enrollment token
    Create {
        #[command(flatten)]
        token: TokenOptions,
        #[arg(long, value_name = "EMAIL")]
        admin: String,
        /// Read the admin's password from standard input
        #[arg(long)]
        password_stdin: bool,
        /// Share the sessions of these repositories, such as `github.com/acme/*`, or of this folder; repeatable
        #[arg(long, value_name = "PATTERN", value_parser = Rule::sharing)]
        share: Vec<Rule>,
        /// What becomes of sessions anywhere else: private, allow, local or deny
        #[arg(long, env = "ROOKERY_DEFAULT_MODE", default_value = "private", value_name = "MODE")]
        default_mode: Mode,
    },
    /// Make someone an active admin with a new password, when no admin can log in
    Recover {
        slug: String,
        email: String,
        /// Read the password from standard input
        #[arg(long)]
        password_stdin: bool,
    },
    /// Print an enrollment token for a new person, or for someone's next device
    Invite {
        #[command(flatten)]
        token: TokenOptions,
        email: String,
        #[arg(long, default_value = "member")]
        role: Role,
    },
    /// List the organizations
    List {
        #[arg(long)]
        json: bool,
    },
    /// Write every transcript and record of an organization into a folder
    Export { slug: String, folder: PathBuf },
    /// Delete an organization with all its people, history and messages
    Delete {
        slug: String,
        /// Confirm it; it cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct TokenOptions {
    /// The organization's short name
    slug: String,
    /// The URL for the token to carry [default: that of the last `up`]
    #[arg(long, value_name = "URL", value_parser = public_url)]
    public_url: Option<String>,
    #[arg(long)]
    json: bool,
}

impl Org {
    pub async fn run(self, location: &Location) -> Result<()> {
        match self {
            Self::Create { token, admin, password_stdin, share, default_mode } => {
                let policy = policy::initial(default_mode, &share)?;
                let password = read_password(password_stdin)?;
                let create = async |db: &Db| {
                    let address = token.address(db).await?;
                    orgs::create(db, &token.slug, &admin, password, &policy, &address).await
                };
                token.print(&location.with_db(create).await?)?;
                eprintln!("\n{}", describe_sharing(default_mode, &share));
                Ok(())
            }
            Self::Recover { slug, email, password_stdin } => {
                let password = read_password(password_stdin)?;
                let recover = async |db: &Db| {
                    passwords::recover(db, orgs::named(db, &slug).await?, &email, password).await
                };
                location.with_db(recover).await?;
                super::print(&format!("{email} can log in to `{slug}` as an admin."))
            }
            Self::Invite { token, email, role } => {
                let request = InviteRequest { email, role };
                token.print(&location.with_db(async |db| token.issue(db, &request).await).await?)
            }
            Self::List { json: true } => {
                let slugs = location.with_db(orgs::slugs).await?;
                super::print(&serde_json::json!({ "orgs": slugs }).to_string())
            }
            Self::List { json: false } => {
                location.with_db(orgs::slugs).await?.iter().try_for_each(|slug| super::print(slug))
            }
            Self::Export { slug, folder } => {
                let export = async |db: &Db| {
                    let org = orgs::named(db, &slug).await?;
                    rookery_backup::export(db, &location.objects(db).await?, org, &folder).await
                };
                let (transcripts, counts) = location.with_db(export).await?;
                super::print(&format!(
                    "Exported `{slug}`, with {}, to {}: {} written, {} unchanged, {} removed.",
                    pluralize(transcripts, "transcript file"),
                    folder.display(),
                    counts.written,
                    counts.unchanged,
                    counts.removed,
                ))
            }
            Self::Delete { slug, yes } => {
                let delete = async |db: &Db| {
                    let org = orgs::named(db, &slug).await?;
                    if !yes {
                        let detail = format!("this deletes all that `{slug}` has, for good");
                        let hint = "keep a copy with `org export`, then add `--yes`";
                        return Err(Code::BadRequest.because(detail, hint).into());
                    }
                    organization::delete(db, &location.objects(db).await?, org).await
                };
                location.with_db(delete).await?;
                super::print(&format!("Deleted `{slug}`. Backups hold it until they are pruned."))
            }
        }
    }
}

fn describe_sharing(default_mode: Mode, shared: &[Rule]) -> String {
    let patterns: Vec<&str> = shared.iter().map(Rule::pattern).collect();
    let how = format!("An admin can share more: {}", allow_command("github.com/OWNER/*"));
    match (default_mode, patterns.join(", ").as_str()) {
        (Mode::Allow, _) => {
            "Everyone in the organization can read all that its devices ship.".into()
        }
        (_, "") => {
            format!("No repository is shared yet, so every session is `{default_mode}`.\n{how}")
        }
        (_, named) => {
            format!("Sessions in {named} are shared. All others are `{default_mode}`.\n{how}")
        }
    }
}

impl TokenOptions {
    async fn address(&self, db: &Db) -> Result<Address> {
        let recorded = Address::recorded(db).await?;
        Ok(Address { url: self.public_url.clone().unwrap_or(recorded.url), ..recorded })
    }

    async fn issue(&self, db: &Db, request: &InviteRequest) -> Result<Invite> {
        let address = self.address(db).await?;
        let mut tx = db.begin(orgs::named(db, &self.slug).await?).await?;
        let invite = invites::issue(&mut tx, audit::Actor::default(), request, &address).await?;
        tx.commit().await?;
        Ok(invite)
    }

    fn print(&self, invite: &Invite) -> Result<()> {
        let mut json = serde_json::json!(invite);
        json["org"] = self.slug.as_str().into();
        super::print(&if self.json { json.to_string() } else { invite.to_text() })
    }
}

fn read_password(from_stdin: bool) -> Result<String> {
    if from_stdin {
        let mut piped = String::new();
        std::io::stdin()
            .take(64 * 1024)
            .read_to_string(&mut piped)
            .map_err(Error::io("reading the password"))?;
        return Ok(password_from_input(&piped).into());
    }
    if !std::io::stdin().is_terminal() {
        let hint = "pipe it in with `--password-stdin`";
        return Err(Code::PasswordRequired.because("the admin needs a password", hint).into());
    }
    let ask =
        |prompt| rpassword::prompt_password(prompt).map_err(Error::io("reading the password"));
    let password = ask("Password for the admin: ")?;
    if password != ask("Again: ")? {
        return Err(Code::BadRequest.because("the two passwords differ", "try again").into());
    }
    Ok(password)
}
