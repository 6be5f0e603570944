//! Lets an admin list and release the parse jobs that failed too often.

use rookery_accounts::{Admin, audit};
use rookery_common::error::Result;
use rookery_common::paging::{self, List};
use rookery_db::{Db, without_nul};
use rookery_protocol::Code;
use rookery_protocol::admin::{QuarantineList, Quarantined, ReleaseRequest, Released};

pub async fn list(
    db: &Db,
    Admin(admin): &Admin,
    limit: Option<u32>,
    cursor: Option<&str>,
) -> Result<QuarantineList> {
    let limit = paging::limit(limit, 100)?;
    let after = List::Quarantine.position::<i64>(cursor)?.unwrap_or(0);
    // Of a session's sources, this shows the one that failed, or else its first transcript.
    let mut rows = sqlx::query!(
        r#"select s.id, s.short_id, s.agent, u.email, d.name as device, j.attempts,
               j.quarantined_at as "quarantined_at!",
               case when is_visible then s.native_id else '' end as "native_id!",
               case when is_visible then f.path else '' end as "path!",
               case when is_visible then j.failure
                    else 'shown only to those who may read the session' end as "failure?"
           from jobs j
           join sessions s on s.id = j.session_id
           join users u on u.id = s.owner_id
           cross join lateral (
               select path, device_id from sources where session_id = s.id
               order by id is distinct from j.failed_source_id, role <> 'transcript', id limit 1
           ) f
           join devices d on d.id = f.device_id
           cross join lateral may_see($3, s.visibility, s.trust_group, s.teams) is_visible
           where j.org_id = current_org() and j.quarantined_at is not null and s.id > $1
           order by s.id limit $2"#,
        after,
        limit as i64 + 1,
        admin.viewer.group.0,
    )
    .fetch_all(db.begin(admin.org).await?.conn())
    .await?;
    let next_cursor =
        paging::truncate_to_page(&mut rows, limit).map(|row| List::Quarantine.cursor(&row.id.0));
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

/// Gives each job a fresh set of attempts. If one is not in quarantine, none is released.
pub async fn release(db: &Db, Admin(admin): &Admin, request: &ReleaseRequest) -> Result<Released> {
    let hint = "`rookery admin quarantine list` shows what can be released";
    if request.all != request.sessions.is_empty() {
        return Err(Code::BadRequest.because("name either some sessions or all", hint).into());
    }
    let wanted: Vec<String> =
        request.sessions.iter().map(|name| without_nul(name.trim())).collect();
    let mut tx = db.begin(admin.org).await?;
    let names = (!request.all).then_some(wanted.as_slice());
    let released = rookery_jobs::quarantine::release(&mut tx, names).await?;
    let is_released = |name: &&String| {
        released.iter().any(|session| [&session.short_id, &session.native_id].contains(name))
    };
    if let Some(missing) = wanted.iter().find(|name| !is_released(name)) {
        return Err(Code::NotFound
            .because(format!("`{missing}` is not in quarantine"), hint)
            .into());
    }
    let short_ids: Vec<&str> = released.iter().map(|session| session.short_id.as_str()).collect();
    audit::Action::Release.by(admin).about(short_ids.join(" ")).commit(tx).await?;
    Ok(Released { released: released.len() as u64 })
}
