//! Deletes what would otherwise pile up for ever: old records of reads, and dead devices.

use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;

use crate::policy;

const RECORDS_PER_STEP: i64 = 10_000;
const DEVICES_PER_STEP: i64 = 50;
/// A revoked device is still listed for this long.
const DEAD_DAYS: i32 = 30;

/// Records of changes are always kept.
pub async fn audit(db: &Db, org: OrgId) -> Result<()> {
    let policy = policy::read(&mut db.begin(org).await?).await?.policy;
    let Some(days) = policy.audit_read_days else { return Ok(()) };
    let mut after = 0;
    loop {
        let mut tx = db.begin(org).await?;
        // Ids are nearly in order of time, so the first step with nothing old in it is the last.
        let last_old = sqlx::query_scalar!(
            "with old as (
                 select id, action from (
                     select id, action, at from audit where org_id = current_org() and id > $1 order by id limit $2
                 ) step where at < now() - make_interval(days => $3)
             ), deleted as (
                 delete from audit
                 where org_id = current_org() and id = any(array(select id from old where action like 'read.%'))
             )
             select max(id) from old",
            after,
            RECORDS_PER_STEP,
            days.cast_signed(),
        );
        let Some(last_old) = last_old.fetch_one(tx.conn()).await? else { return Ok(()) };
        tx.commit().await?;
        after = last_old;
    }
}

/// A device stays for as long as a session, a message or a flow names it.
pub async fn devices(db: &Db, org: OrgId) -> Result<()> {
    loop {
        let mut tx = db.begin(org).await?;
        let deleted = sqlx::query!(
            "with dead as (
                 select id, name from devices d
                 where org_id = current_org() and least(revoked_at, expires_at) < now() - make_interval(days => $1)
                 and not exists (select from sessions where device_id = d.id)
                 and not exists (select from sessions where strayed_on = d.id)
                 and not exists (select from sessions where own_rule_on = d.id)
                 and not exists (select from sessions where withdrawn_on = d.id)
                 and not exists (select from sources where device_id = d.id)
                 and not exists (select from presences where device_id = d.id)
                 and not exists (select from flows where device_id = d.id)
                 and not exists (select from mail where sender_device = d.id)
                 and not exists (select from mail where recipient_device = d.id)
                 limit $2
             ), named as (
                 update audit set device_name = dead.name from dead where device_id = dead.id
             )
             delete from devices where id in (select id from dead)",
            DEAD_DAYS,
            DEVICES_PER_STEP,
        );
        if deleted.execute(tx.conn()).await?.rows_affected() == 0 {
            return Ok(());
        }
        tx.commit().await?;
    }
}
