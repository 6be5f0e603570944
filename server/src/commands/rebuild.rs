//! The commands `reindex` and `reparse`. Both only queue work in the database, which servers then do.

use clap::Args;
use rookery_accounts::orgs;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;
use rookery_jobs::Reparse;
use rookery_protocol::text::pluralize;
use rookery_sessions::changes;

use super::storage::Location;

const WHEN_IT_STARTS: &str = "A running server starts now, a stopped one when it is next up.";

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
                changes::start_new_epoch(db, *org).await?;
            }
            Ok(pluralize(orgs.len() as u64, "organization"))
        };
        super::print(&format!(
            "{} will be indexed anew. {WHEN_IT_STARTS}",
            location.with_db(reindex).await?
        ))
    }

    pub async fn reparse(self, location: &Location) -> Result<()> {
        let reparse = async |db: &Db| {
            let mut sessions = 0;
            for org in self.orgs(db).await? {
                sessions += rookery_jobs::reparse(db, org, Reparse::All).await?;
            }
            Ok(pluralize(sessions as u64, "session"))
        };
        super::print(&format!(
            "{} will be parsed again. {WHEN_IT_STARTS}",
            location.with_db(reparse).await?
        ))
    }
}
