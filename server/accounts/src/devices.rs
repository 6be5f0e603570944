//! Adds, lists, renames and revokes devices.

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::{CredentialId, DeviceId, TrustGroupId, UserId};
use rookery_db::{Db, TenantTx, Time, without_nul};
use rookery_protocol::Code;
use rookery_protocol::identity::{DeviceInfo, Devices, Enrolled};
use uuid::Uuid;

use crate::audit::Action;
use crate::names::sanitize_name;
use crate::secret::{Purpose, Secret};
use crate::{Admin, Caller, Device, Person, Viewer};

/// Adds a device and issues its credential.
pub(crate) async fn add_with_credential(
    tx: &mut TenantTx,
    user: UserId,
    group: TrustGroupId,
    name: &str,
) -> Result<Enrolled> {
    let device = add(tx, user, group, name, None).await?;
    let secret = Secret::generate(Purpose::Device, tx.org())?;
    sqlx::query!(
        "insert into credentials (secret_hash, user_id, device_id) values ($1, $2, $3)",
        secret.hash(),
        user.0,
        device.device_id,
    )
    .execute(tx.conn())
    .await?;
    Ok(Enrolled { credential: secret.reveal(), ..device })
}

/// Adds a device that has no credential yet. Names are unique for each person, so a second `laptop`
/// becomes `laptop-2`. For a minted token's device, `minted` is the parent credential and the expiry.
pub(crate) async fn add(
    tx: &mut TenantTx,
    user: UserId,
    group: TrustGroupId,
    name: &str,
    minted: Option<(CredentialId, Timestamp)>,
) -> Result<Enrolled> {
    let (minted_by, expires_at) = minted.unzip();
    // Nothing is added when another enrollment takes the same name first.
    loop {
        let added = sqlx::query_as!(
            Enrolled,
            r#"with names as (
                   select n, $2 || case when n > 1 then '-' || n else '' end as name
                   from generate_series(1, 1 + (select count(*) from devices where user_id = $1)) n
               ), added as (
                   insert into devices (user_id, name, expires_at, trust_group, minted_by)
                   select $1, name, $3, $4, $5 from names
                   where name not in (select name from devices where user_id = $1)
                   order by n limit 1
                   on conflict do nothing
                   returning id, name
               )
               select instance.id as instance, orgs.slug as org, users.email,
                   added.id as "device_id!: Uuid", added.name as "device_name!", '' as "credential!",
                   instance.public_key as server_key, instance.public_url
               from instance, orgs, users, added
               where orgs.id = current_org() and users.id = $1"#,
            user.0,
            sanitize_name(name),
            expires_at.map(Time),
            group.0,
            minted_by as _,
        );
        if let Some(device) = added.fetch_optional(tx.conn()).await? {
            return Ok(device);
        }
    }
}

pub async fn own(db: &Db, Person(person): &Person) -> Result<Devices> {
    list(&mut db.begin(person.org).await?, Some(person.viewer)).await
}

pub async fn all(db: &Db, Admin(admin): &Admin) -> Result<Devices> {
    list(&mut db.begin(admin.org).await?, None).await
}

async fn list(tx: &mut TenantTx, owner: Option<Viewer>) -> Result<Devices> {
    let rows = sqlx::query!(
        r#"select d.id, d.name, u.email, d.version, d.created_at, d.expires_at, d.trust_group,
               d.revoked_at is not null as "revoked!",
               (select max(uploaded_at) from sources where device_id = d.id) as last_upload_at
           from devices d join users u on u.id = d.user_id
           where d.org_id = current_org() and u.id = coalesce($1, u.id)
           and coalesce(d.expires_at > now(), true) and (d.revoked_at is null or d.name <> d.id::text)
           order by u.email, d.name"#,
        owner.map(|owner| owner.user.0),
    )
    .fetch_all(tx.conn())
    .await?;
    let devices = rows.into_iter().map(|row| DeviceInfo {
        id: row.id.0,
        name: row.name,
        user: row.email,
        created_at: row.created_at.0,
        last_upload_at: row.last_upload_at.map(|time| time.0),
        expires_at: row.expires_at.map(|time| time.0),
        version: row.version,
        revoked: row.revoked,
        locked: owner.is_some_and(|owner| owner.group != row.trust_group),
    });
    Ok(Devices { devices: devices.collect() })
}

/// Finds one of the owner's devices by name or id. With no owner, it finds anyone's by id.
async fn find(tx: &mut TenantTx, owner: Option<UserId>, name: &str) -> Result<(DeviceId, String)> {
    let device = sqlx::query!(
        "select id, name from devices
         where org_id = current_org() and user_id = coalesce($1, user_id)
         and (id::text = $2 or (name = $2 and $1 is not null))",
        owner as _,
        without_nul(name.trim()),
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(|| {
        Code::NotFound.because("there is no such device", "`rookery devices list` shows them")
    })?;
    Ok((device.id, device.name))
}

pub async fn rename(db: &Db, Person(person): &Person, device: &str, wanted: &str) -> Result<()> {
    let mut tx = db.begin(person.org).await?;
    let new = sanitize_name(wanted);
    let (id, old) = find(&mut tx, Some(person.user), device).await?;
    let rename = sqlx::query!("update devices set name = $2 where id = $1", id.0, new);
    match rename.execute(tx.conn()).await {
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
            return Err(Code::Conflict
                .because(format!("you have a device named `{new}`"), "choose another name")
                .into());
        }
        renamed => renamed?,
    };
    Action::RenameDevice.by(person).about(format!("{old} to {new}")).commit(tx).await
}

/// Without a login a device can revoke only itself, so a stolen one cannot lock out the others.
pub async fn revoke_own(db: &Db, Person(person): &Person, device: &str) -> Result<()> {
    let mut tx = db.begin(person.org).await?;
    let device = find(&mut tx, Some(person.user), device).await?;
    if person.device != Some(device.0) {
        person.clone().logged_in()?;
    }
    revoke(tx, person, device).await
}

pub async fn revoke_any(db: &Db, Admin(admin): &Admin, id: &str) -> Result<()> {
    let mut tx = db.begin(admin.org).await?;
    let device = find(&mut tx, None, id).await?;
    revoke(tx, admin, device).await
}

/// The credential's row stays, so that the device can be told why it no longer works.
async fn revoke(mut tx: TenantTx, by: &Caller, (id, name): (DeviceId, String)) -> Result<()> {
    sqlx::query!("update devices set revoked_at = coalesce(revoked_at, now()) where id = $1", id.0)
        .execute(tx.conn())
        .await?;
    Action::RevokeDevice.by(by).about(format!("{name} ({id})")).commit(tx).await
}

/// Records the uploader's version from a `User-Agent` header. Any other client is ignored.
pub async fn note_version(db: &Db, device: Device, user_agent: &str) -> Result<()> {
    let version = user_agent.strip_prefix("rookery/");
    let Some(version) =
        version.filter(|version| version.len() <= 64 && semver::Version::parse(version).is_ok())
    else {
        return Ok(());
    };
    let mut tx = db.begin(device.org).await?;
    sqlx::query!(
        "update devices set version = $2 where id = $1 and version is distinct from $2",
        device.id.0,
        version
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await
}
