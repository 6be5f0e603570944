//! Jobs that failed too often wait here for an admin.

use rookery_accounts::{Admin, audit};
use rookery_common::error::Result;
use rookery_common::paging::{self, List};
use rookery_db::{Db, Time, storable};
use rookery_protocol::admin::{QuarantineList, Quarantined, ReleaseRequest, Released};
use rookery_protocol::{Agent, Code};

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    short_id: String,
    native_id: String,
    #[sqlx(try_from = "String")]
    agent: Agent,
    email: String,
    device: String,
    path: String,
    attempts: i32,
    failure: Option<String>,
    quarantined_at: Time,
}

pub async fn list(
    db: &Db,
    Admin(admin): &Admin,
    limit: Option<u32>,
    cursor: Option<&str>,
) -> Result<QuarantineList> {
    let limit = paging::limit(limit, 100)?;
    let mut rows: Vec<Row> = sqlx::query_as(
        "select s.id, s.short_id, s.agent, u.email, d.name as device, j.attempts, j.quarantined_at,
             case when is_visible then s.native_id else '' end as native_id,
             case when is_visible then f.path else '' end as path,
             case when is_visible then j.failure else 'shown only to those who may read the session' end as failure
         from jobs j join sessions s on s.id = j.session_id join users u on u.id = s.owner_id
         cross join lateral (
             select path, device_id from sources where session_id = s.id
             order by id is distinct from j.failed_source_id, role <> 'transcript', id limit 1
         ) f
         join devices d on d.id = f.device_id
         cross join lateral may_see($3, s.visibility, s.trust_group, s.teams) is_visible
         where j.org_id = current_org() and j.quarantined_at is not null and s.id > $1
         order by s.id limit $2",
    )
    .bind(List::Quarantine.position::<i64>(cursor)?.unwrap_or(0))
    .bind(limit as i64 + 1)
    .bind(admin.viewer.group)
    .fetch_all(db.begin(admin.org).await?.conn())
    .await?;
    let next_cursor =
        paging::last_before_more(&mut rows, limit).map(|it| List::Quarantine.cursor(&it.id));
    let sources = rows.into_iter().map(|row| Quarantined {
        address: row.short_id,
        session_id: row.native_id,
        agent: row.agent,
        user: row.email,
        device: row.device,
        path: row.path,
        attempts: row.attempts.cast_unsigned(),
        reason: row.failure.unwrap_or_default(),
        quarantined_at: row.quarantined_at.0,
    });
    Ok(QuarantineList { sources: sources.collect(), next_cursor })
}

/// Gives each a fresh set of attempts. If one is not in quarantine, none is released.
pub async fn release(db: &Db, Admin(admin): &Admin, request: &ReleaseRequest) -> Result<Released> {
    let hint = "`rookery admin quarantine list` shows what can be released";
    if request.all != request.sessions.is_empty() {
        return Err(Code::BadRequest.because("name either some sessions or all", hint).into());
    }
    let wanted: Vec<String> = request.sessions.iter().map(|it| storable(it.trim())).collect();
    let mut tx = db.begin(admin.org).await?;
    let released: Vec<(String, String)> = sqlx::query_as(
        "update jobs j set quarantined_at = null, attempts = 0, run_at = now() from sessions s
         where s.id = j.session_id and j.org_id = current_org() and j.quarantined_at is not null
         and ($1 or s.short_id = any($2) or s.native_id = any($2))
         returning s.short_id, s.native_id, pg_notify($3, '')::text",
    )
    .bind(request.all)
    .bind(&wanted)
    .bind(rookery_jobs::CHANNEL)
    .fetch_all(tx.conn())
    .await?;
    let is_released =
        |name: &&String| released.iter().any(|(short, native)| [short, native].contains(name));
    if let Some(missing) = wanted.iter().find(|name| !is_released(name)) {
        return Err(Code::NotFound
            .because(format!("`{missing}` is not in quarantine"), hint)
            .into());
    }
    let short_ids: Vec<&str> = released.iter().map(|(short, _)| short.as_str()).collect();
    audit::Action::Release.by(admin).about(short_ids.join(" ")).commit(tx).await?;
    Ok(Released { released: released.len() as u64 })
}
