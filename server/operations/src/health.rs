//! How far behind an organization's pipeline is.

use rookery_accounts::Admin;
use rookery_common::error::Result;
use rookery_db::{Db, Time};
use rookery_search::indexing::Indexes;
use rookery_sessions::changes;
use rookery_sessions::visible::select_visible;

#[derive(sqlx::FromRow)]
pub struct Health {
    pub sessions: i64,
    pub live: i64,
    pub archived_bytes: i64,
    pub waiting: i64,
    pub waiting_since: Option<Time>,
    pub quarantined: i64,
    /// Sessions that this server's index has yet to take in.
    pub unindexed: i64,
}

pub async fn of(db: &Db, indexes: &Indexes, Admin(admin): &Admin) -> Result<Health> {
    let mut tx = db.begin(admin.org).await?;
    let indexed = indexes.reached(admin.org, &changes::head(&mut tx).await?);
    // A private session is parsed and indexed again when a redaction finds its text, which must not show.
    let mut sql = select_visible(
        "with readable as not materialized (select s.id, s.stamp from sessions s",
        admin,
    );
    sql.push(
        ") select count(*) filter (where quarantined_at is null) as waiting, count(quarantined_at) as quarantined,
             min(run_at) filter (where quarantined_at is null) as waiting_since,
             (select count(last_activity_at) from sessions where org_id = current_org()) as sessions,
             (select count(*) from readable where stamp > ",
    );
    sql.push_bind(indexed.cast_signed()).push(
        ") as unindexed,
             (select count(*) from presences where org_id = current_org() and presence <> 'ended' and expires_at > now()) as live,
             (select coalesce(sum(f.length), 0)::bigint from sessions s join sources f on f.session_id = s.id
              where s.org_id = current_org() and s.erased_at is null) as archived_bytes
         from jobs j where org_id = current_org() and (rebuild_request is null or quarantined_at is not null
             or exists (select from readable where id = j.session_id))",
    );
    Ok(sql.build_query_as().fetch_one(tx.conn()).await?)
}
