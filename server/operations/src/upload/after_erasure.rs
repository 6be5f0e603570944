//! What is kept of a session that goes on after it was erased: its new turns, and nothing older.
//!
//! A file that continues where it stood has only new turns. One that arrives from its start, as a
//! rewritten file or another device's copy does, is skipped up to its first record that is later
//! than all the erased ones.

use bytes::Bytes;
use jiff::Timestamp;
use rookery_accounts::Device;
use rookery_archive::chunks::compress;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{DeviceId, SessionId, short_session_id};
use rookery_db::{TenantTx, Time};
use rookery_protocol::SourceRole;
use rookery_protocol::policy::Policy;
use rookery_protocol::sync::WorkingDirectory;
use rookery_sessions::{register, visibility};
use rookery_transcript::records::{is_row, record_time, repeats_history};

use super::check::Checked;
use super::source::LockedSource;

/// What a session's row says of its erasure. All of it is null if there was none.
#[derive(sqlx::FromRow)]
pub struct Erased {
    erased_at: Option<Time>,
    erased_through: Option<Time>,
    withdrawn_on: Option<DeviceId>,
    reship_after: Option<Time>,
}

/// What the archive takes of one append.
pub struct Kept {
    pub bytes: u64,
    /// Where that is only a part of the append.
    pub frame: Option<Bytes>,
    pub discarded_bytes: u64,
    /// The source's next append still has erased records at its start.
    pub is_in_erased_part: bool,
}

impl Kept {
    fn all(bytes: u64) -> Self {
        Self { bytes, frame: None, discarded_bytes: 0, is_in_erased_part: false }
    }

    fn nothing(discarded_bytes: u64) -> Self {
        Self { bytes: 0, frame: None, discarded_bytes, is_in_erased_part: true }
    }
}

impl Erased {
    pub fn is_tombstone(&self) -> bool {
        self.erased_at.is_some()
    }

    /// By a person, who wants none of it kept.
    pub fn is_deleted(&self) -> bool {
        self.is_tombstone() && self.erased_through.is_none()
    }

    /// The erasure would take new rows along with the old ones.
    pub async fn is_under_way(&self, tx: &mut TenantTx, session: SessionId) -> Result<bool> {
        if !self.is_tombstone() || self.is_deleted() {
            return Ok(false);
        }
        let query = sqlx::query_scalar(
            "select exists (select from erasures where state = 'rows' and org_id = current_org() and $1 = any(sessions))",
        );
        Ok(query.bind(session).fetch_one(tx.conn()).await?)
    }

    pub async fn filter(
        &self,
        tx: &mut TenantTx,
        device: Device,
        source: &LockedSource,
        checked: &Checked,
    ) -> Result<Kept> {
        let Checked { append, range, .. } = checked;
        let length = range.end - range.start;
        if self.is_deleted() {
            return Ok(Kept::nothing(length));
        }
        let through = if self.withdrawn_on == Some(device.id) {
            self.reship_after
        } else {
            self.erased_through
        };
        let Some(Time(through)) = through else { return Ok(Kept::all(length)) };
        let is_from_start = range.start == 0;
        if append.source.role != SourceRole::Transcript {
            let is_old = match is_from_start {
                true => {
                    append.modified_at <= through || has_erased_twin(tx, source, checked).await?
                }
                false => source.is_in_erased_part,
            };
            return Ok(if is_old { Kept::nothing(length) } else { Kept::all(length) });
        }
        // Where records have no times, only the file's own time shows that these lines are new.
        let has_grown = !is_from_start && append.modified_at > source.modified_at.0;
        let is_past_erased = !is_from_start && !source.is_in_erased_part;
        let is_past_erased = is_past_erased || has_grown && checked.last_record_at.is_none();
        let frame = checked.frame.clone();
        tokio::task::spawn_blocking(move || new_lines(&frame, length, through, is_past_erased))
            .await?
    }
}

fn new_lines(frame: &[u8], length: u64, through: Timestamp, is_past_erased: bool) -> Result<Kept> {
    let plain =
        zstd::bulk::decompress(frame, length as usize).map_err(Error::io("reading an append"))?;
    let is_erased = |line: &&[u8]| !is_past_erased && record_time(line) <= Some(through);
    let is_erased_row =
        |line: &[u8]| is_row(line) && record_time(line).is_some_and(|time| time <= through);
    let mut lines = plain.split_inclusive(|byte| *byte == b'\n').skip_while(is_erased).peekable();
    if lines.peek().is_none() {
        return Ok(Kept::nothing(length));
    }
    let kept = lines
        .filter(|line| !repeats_history(line) && !is_erased_row(line))
        .collect::<Vec<_>>()
        .concat();
    let bytes = kept.len() as u64;
    let frame = (bytes < length).then(|| compress(&kept)).transpose()?;
    Ok(Kept { bytes, frame, discarded_bytes: length - bytes, is_in_erased_part: false })
}

/// A copy of a side file has a new time, but the key or the size of the one that was erased.
async fn has_erased_twin(
    tx: &mut TenantTx,
    source: &LockedSource,
    checked: &Checked,
) -> Result<bool> {
    let query = sqlx::query_scalar(
        "select exists (select from sources where session_id = $1 and skipped_bytes > 0
             and role <> 'transcript' and (key = $2 or skipped_bytes = $3))",
    );
    let query = query.bind(source.session_id).bind(&checked.append.source.key);
    Ok(query.bind(checked.append.to.length.cast_signed()).fetch_one(tx.conn()).await?)
}

/// A subagent that first arrives after its parent was erased is erased in the same way. This also
/// locks the parent's row, which comes before the subagent's.
pub async fn follow_parent(tx: &mut TenantTx, subagent: SessionId) -> Result<()> {
    let follow = sqlx::query(
        "with parent as materialized (
             select p.erased_at, p.erased_through, p.withdrawn_on, p.reship_after from sessions s cross join lateral (
                 select * from sessions
                 where native_id = s.within and owner_id = s.owner_id and agent = s.agent and within = ''
                 for no key update
             ) p where s.id = $1
         ), followed as (
             update sessions s set erased_at = now(), visibility = 'hidden',
                 erased_through = parent.erased_through, withdrawn_on = parent.withdrawn_on, reship_after = parent.reship_after
             from parent where s.id = $1 and s.created_at = now()
             and coalesce(parent.erased_at, parent.erased_through) is not null
         )
         select from parent",
    );
    follow.bind(subagent).execute(tx.conn()).await?;
    Ok(())
}

/// Makes a tombstone a session again, and its parent too, which would otherwise hide it. Each gets
/// a new address, so that an old one never leads to another message.
pub async fn reopen(
    tx: &mut TenantTx,
    policy: &Policy,
    session: SessionId,
    places: &[WorkingDirectory],
) -> Result<()> {
    let line = sqlx::query_scalar(
        "select p.id from sessions s cross join lateral (
             select id, erased_at, erased_through from sessions where id = s.parent_id
             union select id, erased_at, erased_through from sessions
             where native_id = s.within and owner_id = s.owner_id and agent = s.agent and within = ''
         ) p where s.id = $1 and p.erased_at is not null and p.erased_through is not null order by p.id",
    );
    let parents: Vec<SessionId> = line.bind(session).fetch_all(tx.conn()).await?;
    for &id in parents.iter().chain([&session]) {
        let reopen = sqlx::query(
            "update sessions set erased_at = null, hidden_at = null, short_id = $2 where id = $1",
        );
        reopen.bind(id).bind(short_session_id()?).execute(tx.conn()).await?;
        register::places(tx, id, places).await?;
    }
    for parent in parents {
        visibility::settle(tx, policy, parent).await?;
    }
    Ok(())
}
