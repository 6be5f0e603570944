//! Deletes what would otherwise pile up for ever: old records of reads, and dead devices.

use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;

use crate::policy;

const RECORDS_PER_STEP: i64 = 10_000;
const DEVICES_PER_STEP: usize = 50;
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

/// A device stays for as long as a session, a message or a flow names it. Otherwise it first gives up
/// its name, and is deleted by a later call. The access record needs that change, since another device
/// may take the name, and a restored backup may still have this one.
pub async fn devices(db: &Db, org: OrgId) -> Result<()> {
    let mut tx = db.begin(org).await?;
    let unused = sqlx::query!(
        r#"select id, name = id::text as "is_nameless!" from devices d
           where org_id = current_org() and least(revoked_at, expires_at) < now() - make_interval(days => $1)
           and not exists (select from sessions where device_id = d.id)
           and not exists (select from sessions where strayed_on = d.id)
           and not exists (select from sessions where own_rule_on = d.id)
           and not exists (select from sessions where withdrawn_on = d.id)
           and not exists (select from sources where device_id = d.id)
           and not exists (select from presences where device_id = d.id)
           and not exists (select from flows where device_id = d.id)
           and id not in (
               select device from mail, unnest(array[sender_device, recipient_device]) device
               where org_id = current_org() and device is not null)
           and id::text not in (select key ->> 'id' from access_changes where table_name = 'devices')"#,
        DEAD_DAYS,
    );
    let unused = unused.fetch_all(tx.conn()).await?;
    drop(tx);
    for step in unused.chunks(DEVICES_PER_STEP) {
        let [nameless, named] = [true, false].map(|is_nameless| {
            let own = step.iter().filter(|device| device.is_nameless == is_nameless);
            Vec::from_iter(own.map(|device| device.id.0))
        });
        let mut tx = db.begin(org).await?;
        sqlx::query!(
            "with deleted as (
                 delete from devices where id = any($1)
             ), kept as (
                 update audit set device_name = (select name from devices where id = device_id)
                 where device_id = any($2)
             )
             update devices set name = id::text where id = any($2)",
            &nameless,
            &named,
        )
        .execute(tx.conn())
        .await?;
        tx.commit().await?;
    }
    Ok(())
}
