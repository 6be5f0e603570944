//! Admission: an append, its chunk and its parse job commit together or not at all.

use std::time::Duration;

use rookery_accounts::{Device, policy, trust};
use rookery_archive::chunks::{Chunk, Frame};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_limits::priority::Priority;
use rookery_protocol::identity::Visibility;
use rookery_protocol::rules::Mode;
use rookery_protocol::sync::{Append, Discarded, Receipt};
use rookery_protocol::{Code, SourceRole};
use rookery_sessions::{register, visibility};

use super::after_erasure::{self, Erased, Kept};
use super::check::Checked;
use super::source::LockedSource;

/// A file written this recently belongs to a live session.
const LIVE_FOR: Duration = Duration::from_secs(600);

pub(super) struct Admitted {
    pub receipt: Receipt,
    pub is_frame_kept: bool,
    pub discarded: Option<Discarded>,
}

#[derive(sqlx::FromRow)]
struct LockedSession {
    /// It was there before this append.
    is_known: bool,
    mask_counter: i64,
    #[sqlx(flatten)]
    erased: Erased,
}

pub(super) fn priority(append: &Append) -> Priority {
    let age = append.modified_at.duration_until(jiff::Timestamp::now()).unsigned_abs();
    if age < LIVE_FOR { Priority::Live } else { Priority::Backfill }
}

/// `None` while an erasure is still removing the session's earlier rows.
pub(super) async fn admit(
    mut tx: TenantTx,
    device: Device,
    checked: &Checked,
    frame: Frame,
) -> Result<Option<Admitted>> {
    let append = &checked.append;
    let only = |receipt| Some(Admitted { receipt, is_frame_kept: false, discarded: None });
    let policy = policy::hold(&mut tx).await?.policy;
    let source = LockedSource::lock(&mut tx, device, append).await?;
    if source.position() != append.from {
        return Ok(only(Receipt::Elsewhere { position: source.position() }));
    }
    let id = source.session_id;
    trust::refuse_locked(&mut tx, device, id).await?;
    if append.source.within.is_some() {
        after_erasure::follow_parent(&mut tx, id).await?;
    }
    let LockedSession { is_known, mask_counter, erased } =
        lock_session(&mut tx, id, device, checked).await?;
    if mask_counter != checked.mask_counter {
        let again = Code::Unavailable.because("a redaction began during the upload", "try again");
        return Ok(only(Receipt::Refused { problem: again }));
    }
    if erased.is_under_way(&mut tx, id).await? {
        return Ok(None);
    }
    let kept = erased.filter(&mut tx, device, &source, checked).await?;
    let discarded = Some(kept.discarded_bytes).filter(|bytes| *bytes > 0).map(|bytes| Discarded {
        key: append.source.key.clone(),
        bytes,
        is_deleted: erased.is_deleted(),
    });
    if kept.bytes == 0 && (erased.is_tombstone() || discarded.is_some()) {
        source.advance(&mut tx, checked, &kept).await?;
        tx.commit().await?;
        return Ok(Some(Admitted { receipt: Receipt::Stored, is_frame_kept: false, discarded }));
    }
    if erased.is_tombstone() {
        after_erasure::reopen(&mut tx, &policy, id, &append.places).await?;
    }

    let is_denied = checked.named_mode > Mode::Private;
    register::places(&mut tx, id, &append.places).await?;
    register::named_places(&mut tx, id, &append.named_places).await?;
    let judged = visibility::apply(&mut tx, &policy, Some(id)).await?;
    if is_denied
        || judged
            .iter()
            .any(|each| each.session == id && each.after.visibility == Visibility::Hidden)
    {
        // What it had shipped before it strayed is no longer shared. Of a new one, nothing is kept.
        if is_known && !erased.is_tombstone() {
            visibility::schedule_purge(&mut tx, &judged).await?;
            tx.commit().await?;
        }
        return Ok(only(Receipt::Withheld));
    }
    trust::refuse_locked(&mut tx, device, id).await?;
    source.advance(&mut tx, checked, &kept).await?;
    let Kept { bytes, frame: rewritten, .. } = kept;
    let is_frame_kept = bytes > 0 && rewritten.is_none();
    if bytes > 0 {
        let start = source.archived_before(append);
        let frame = rewritten.map_or(frame, Frame::Resting);
        let generation = append.to.generation.cast_signed();
        Chunk { source: source.id, generation, range: start..start + bytes, frame }
            .insert(&mut tx)
            .await?;
    }
    let priority = priority(append);
    rookery_jobs::request_parse(&mut tx, id, priority).await?;
    if append.source.role == SourceRole::Output {
        rookery_jobs::request_subagents(&mut tx, device.owner, &append.source.session_id, priority)
            .await?;
    }
    tx.commit().await?;
    Ok(Some(Admitted { receipt: Receipt::Stored, is_frame_kept, discarded }))
}

/// Also notes what the append says of the session's audience.
async fn lock_session(
    tx: &mut TenantTx,
    session: SessionId,
    device: Device,
    Checked { append, named_mode, is_private_while_unplaced, .. }: &Checked,
) -> Result<LockedSession> {
    let lock = sqlx::query_as(
        "update sessions s set kept_private = kept_private or $2,
             own_rule_on = case when $4 then $3 else own_rule_on end,
             strayed_on = case when $5 then $3 else nullif(strayed_on, $3) end,
             chosen_visibility = case
                 when chosen_visibility = 'owner' then chosen_visibility
                 when not ($2 and not kept_private or $4 and own_rule_on is null or $5) then chosen_visibility end,
             private_while_unplaced = private_while_unplaced or $7,
             ran_elsewhere = ran_elsewhere or $6
         where id = $1
         returning stamp > 0 or created_at < now() as is_known, erased_at, erased_through, withdrawn_on, reship_after,
             (select mask_counter from orgs where id = s.org_id)",
    );
    let lock = lock
        .bind(session)
        .bind(append.private || *named_mode == Mode::Private)
        .bind(device.id)
        .bind(append.private && !append.private_by_policy)
        .bind(*named_mode > Mode::Private)
        .bind(append.source.ran_elsewhere())
        .bind(*is_private_while_unplaced);
    Ok(lock.fetch_one(tx.conn()).await?)
}
