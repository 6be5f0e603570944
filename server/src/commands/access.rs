//! The `access` commands, which review an organization that a restore has left closed.

use clap::Subcommand;
use rookery_accounts::orgs;
use rookery_backup::access::review;
use rookery_common::error::{Error, Result};
use rookery_db::Db;

use super::storage::Location;

#[derive(Subcommand)]
pub enum Access {
    /// List who has access, and say whether the organization is closed
    Show {
        slug: String,
        #[arg(long)]
        json: bool,
    },
    /// Let one admin, whom you know to be one still, correct access and open the organization
    Delegate { slug: String, email: String },
    /// Open the organization with the access that `show` lists
    Open { slug: String },
}

impl Access {
    pub async fn run(self, location: &Location) -> Result<()> {
        super::print(&location.with_db(async |db| self.execute(db).await).await?)
    }

    /// Returns the text to print.
    async fn execute(&self, db: &Db) -> Result<String> {
        let (Self::Show { slug, .. } | Self::Delegate { slug, .. } | Self::Open { slug }) = self;
        let org = orgs::named(db, slug).await?;
        match self {
            Self::Show { json: true, .. } => {
                serde_json::to_string(&review::show(db, org).await?).map_err(Error::internal)
            }
            Self::Show { json: false, .. } => Ok(review::show(db, org).await?.report),
            Self::Delegate { email, .. } => {
                review::delegate(db, org, email).await?;
                Ok(format!(
                    "{email} can now log in and review `{slug}`, at /admin/access or with `rookery \
                     admin access show`. Their password is the one from the backup; if they have \
                     changed it since, give them a new one with `org recover`."
                ))
            }
            Self::Open { .. } => {
                review::open(db, org, None).await?;
                Ok(format!("`{slug}` is open."))
            }
        }
    }
}
