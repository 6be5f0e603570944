//! A source's row while an append to it is admitted.

use rookery_accounts::Device;
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, SourceId};
use rookery_db::{TenantTx, Time};
use rookery_protocol::sync::{Append, Position};
use rookery_sessions::register;

use super::after_erasure::Kept;
use super::check::Checked;

#[derive(sqlx::FromRow)]
pub struct LockedSource {
    pub id: SourceId,
    pub session_id: SessionId,
    generation: i32,
    /// In the archive.
    length: i64,
    /// What the device has sent beyond that, and the archive does not hold.
    skipped_bytes: i64,
    proof: String,
    pub is_in_erased_part: bool,
    pub modified_at: Time,
}

impl LockedSource {
    /// Creates the source if it is new. That is rolled back with an append that does not apply.
    pub async fn lock(tx: &mut TenantTx, device: Device, append: &Append) -> Result<Self> {
        let source = &append.source;
        loop {
            let lock = sqlx::query_as(
                "select id, session_id, generation, length, skipped_bytes, proof, is_in_erased_part, modified_at
                 from sources where device_id = $1 and key = $2 for no key update",
            );
            if let Some(locked) =
                lock.bind(device.id).bind(&source.key).fetch_optional(tx.conn()).await?
            {
                return Ok(locked);
            }
            let within = source.within.as_deref();
            let session =
                register::session(tx, device, source.agent, &source.session_id, within).await?;
            // Its path is written with the first bytes that are kept.
            let added = sqlx::query_as(
                "insert into sources (device_id, key, session_id, role, path, modified_at)
                 values ($1, $2, $3, $4, '', $5) on conflict do nothing
                 returning id, session_id, generation, length, skipped_bytes, proof, is_in_erased_part, modified_at",
            )
            .bind(device.id)
            .bind(&source.key)
            .bind(session)
            .bind(source.role.as_str())
            .bind(Time(append.modified_at));
            if let Some(added) = added.fetch_optional(tx.conn()).await? {
                return Ok(added);
            }
        }
    }

    /// Where the device stands.
    pub fn position(&self) -> Position {
        Position {
            generation: self.generation.cast_unsigned(),
            length: (self.length + self.skipped_bytes).cast_unsigned(),
            proof: self.proof.clone(),
        }
    }

    /// Where in the archive the append's bytes go.
    pub fn archived_before(&self, append: &Append) -> u64 {
        if append.to.generation == append.from.generation { self.length.cast_unsigned() } else { 0 }
    }

    pub async fn advance(&self, tx: &mut TenantTx, checked: &Checked, kept: &Kept) -> Result<()> {
        let append = &checked.append;
        let length = self.archived_before(append) + kept.bytes;
        sqlx::query(
            "update sources set generation = $2, length = $3, skipped_bytes = $4, proof = $5,
                 path = coalesce($6, path), modified_at = $7, uploaded_at = now(),
                 discarded_bytes = discarded_bytes + $8, is_in_erased_part = $9,
                 last_record_at = greatest(last_record_at, $10)
             where id = $1",
        )
        .bind(self.id)
        .bind(append.to.generation.cast_signed())
        .bind(length.cast_signed())
        .bind((append.to.length - length).cast_signed())
        .bind(&append.to.proof)
        .bind((kept.bytes > 0).then_some(&append.source.path))
        .bind(Time(append.modified_at))
        .bind(kept.discarded_bytes.cast_signed())
        .bind(kept.is_in_erased_part)
        .bind(checked.last_record_at.map(Time))
        .execute(tx.conn())
        .await?;
        Ok(())
    }
}
