//! `reindex` and `reparse`. Both only leave word in the database; servers do the work.

use clap::Args;
use rookery_protocol::text::counted;

use super::storage::Location;
use crate::db::Db;
use crate::error::Result;
use crate::identity::orgs;
use crate::ids::OrgId;
use crate::indexing;
use crate::queue::{self, Reparse};

const WHEN: &str = "A running server starts now, a stopped one when it is next up.";

#[derive(Args)]
pub struct Target {
    /// Only this organization
    #[arg(long, value_name = "SLUG")]
    org: Option<String>,
}

impl Target {
    async fn orgs(&self, db: &Db) -> Result<Vec<OrgId>> {
        match &self.org {
            Some(slug) => Ok(vec![orgs::named(db, slug).await?]),
            None => orgs::all(db).await,
        }
    }

    pub async fn reindex(self, location: &Location) -> Result<()> {
        let reindex = async |db: &Db| {
            let orgs = self.orgs(db).await?;
            for org in &orgs {
                indexing::start_new_epoch(db, *org).await?;
            }
            Ok(counted(orgs.len() as u64, "organization"))
        };
        super::print(&format!("{} will be indexed anew. {WHEN}", location.with_db(reindex).await?))
    }

    pub async fn reparse(self, location: &Location) -> Result<()> {
        let reparse = async |db: &Db| {
            let mut sessions = 0;
            for org in self.orgs(db).await? {
                sessions += queue::reparse(db, org, Reparse::All).await?;
            }
            Ok(counted(sessions as u64, "session"))
        };
        super::print(&format!("{} will be parsed again. {WHEN}", location.with_db(reparse).await?))
    }
}
