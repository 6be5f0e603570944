//! `org create` and `org invite`.

use std::io::{IsTerminal, Read};

use clap::{Args, Subcommand};
use rookery_protocol::Code;
use rookery_protocol::admin::{Invite, InviteRequest};
use rookery_protocol::identity::{Role, piped_password};

use super::storage::Location;
use crate::db::Db;
use crate::error::{Error, Result};
use crate::identity::{
    enrollment::{self, Address},
    orgs, passwords,
};
use crate::network::{DEFAULT_LISTEN, public_url};

const DEFAULT_AUDIENCE: &str = r#"
Everyone in the organization can read what its devices ship. To share only your own repositories:
  echo '{"default_mode": "private", "path_rules": ["allow repo:github.com/OWNER/*"]}' | rookery admin policy set -"#;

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
            Self::Create { token, admin, password_stdin } => {
                let password = read_password(password_stdin)?;
                let create = async |db: &Db| {
                    orgs::create(db, &token.slug, &admin, password, &token.address(db).await?).await
                };
                token.print(&location.with_db(create).await?)?;
                eprintln!("{DEFAULT_AUDIENCE}");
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
                let invite = async |db: &Db| {
                    let address = token.address(db).await?;
                    let mut tx = db.begin(orgs::named(db, &token.slug).await?).await?;
                    let invite = enrollment::issue(
                        &mut tx,
                        crate::audit::Actor::default(),
                        &InviteRequest { email, role },
                        &address,
                    )
                    .await?;
                    tx.commit().await.map(|()| invite)
                };
                token.print(&location.with_db(invite).await?)
            }
        }
    }
}

impl TokenOptions {
    async fn address(&self, db: &Db) -> Result<Address> {
        let query = sqlx::query_as("select public_url, pin from instance");
        let (recorded, pin): (Option<String>, _) = query.fetch_one(db.outside_tenants()).await?;
        let url =
            self.public_url.clone().or(recorded).unwrap_or(format!("http://{DEFAULT_LISTEN}"));
        Ok(Address { url, pin })
    }

    fn print(&self, Invite { enroll_token, expires_at }: &Invite) -> Result<()> {
        let org = &self.slug;
        super::print(&if self.json {
            serde_json::json!({ "org": org, "enroll_token": enroll_token, "expires_at": expires_at }).to_string()
        } else {
            let day = expires_at.strftime("%F");
            format!(
                "To enroll one device in `{org}`, run this on it before {day}:\n\n  rookery enroll {enroll_token}"
            )
        })
    }
}

fn read_password(from_stdin: bool) -> Result<String> {
    if from_stdin {
        let mut piped = String::new();
        std::io::stdin()
            .take(64 * 1024)
            .read_to_string(&mut piped)
            .map_err(Error::io("reading the password"))?;
        return Ok(piped_password(&piped).into());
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
