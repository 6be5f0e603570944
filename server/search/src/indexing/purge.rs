//! Takes erased and masked text out of an index's files.

use std::path::PathBuf;

use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_db::Db;
use rookery_index::{Progress, Writer};

use super::blocks::reconcile;

/// A file beside an index that says how far it has been purged, which saves looking at every erased
/// session again after a restart.
pub struct PurgeMarker(pub PathBuf);

impl PurgeMarker {
    /// 0 if it is missing or from another epoch.
    fn read(&self, epoch: u128) -> u64 {
        let marked =
            std::fs::read(&self.0).ok().and_then(|text| serde_json::from_slice(&text).ok());
        marked.filter(|marked: &Progress| marked.epoch == epoch).map_or(0, |marked| marked.counter)
    }

    pub fn remove(&self) {
        let _ = std::fs::remove_file(&self.0);
    }

    /// Rewrites the segments that hold text which was removed up to `wanted`, which the index has
    /// `reached` or passed. It blocks.
    pub async fn advance(
        &self,
        db: &Db,
        org: OrgId,
        wanted: &Progress,
        reached: Progress,
        writer: impl FnOnce() -> Result<Writer>,
    ) -> Result<()> {
        let done = self.read(wanted.epoch);
        if done == wanted.counter {
            return Ok(());
        }
        let mut writer = writer()?;
        let mut tx = db.snapshot(org).await?;
        let sessions = sqlx::query!(
            "select id, stamp from sessions where org_id = current_org() and purge_counter > $1",
            if done < wanted.counter { done.cast_signed() } else { 0 },
        );
        let sessions = sessions.fetch_all(tx.conn()).await?;
        // A session that has changed again since is further back in the queue, with its old text.
        for session in
            sessions.iter().filter(|session| session.stamp.cast_unsigned() > reached.counter)
        {
            reconcile(&mut tx, &mut writer, session.id).await?;
        }
        drop(tx);
        writer.commit(reached)?;
        writer.close_and_purge(&sessions.iter().map(|session| session.id).collect())?;
        let text = serde_json::to_vec(wanted).map_err(Error::internal)?;
        std::fs::write(&self.0, text).map_err(Error::io("noting a purge"))
    }
}
