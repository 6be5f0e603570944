//! Listing, renaming and revoking devices.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, TrustGroupId, UserId};
use rookery_db::{Db, TenantTx, Time, storable};
use rookery_protocol::Code;
use rookery_protocol::identity::{DeviceInfo, Devices};

use crate::audit::Action;
use crate::{Admin, Caller, Device, Person, Viewer, enrollment};

#[derive(sqlx::FromRow)]
struct Row {
    id: DeviceId,
    name: String,
    email: String,
    created_at: Time,
    last_upload_at: Option<Time>,
    version: Option<String>,
    expires_at: Option<Time>,
    revoked: bool,
    trust_group: TrustGroupId,
}

pub async fn own(db: &Db, Person(person): &Person) -> Result<Devices> {
    list(&mut db.begin(person.org).await?, Some(person.viewer)).await
}

pub async fn all(db: &Db, Admin(admin): &Admin) -> Result<Devices> {
    list(&mut db.begin(admin.org).await?, None).await
}

async fn list(tx: &mut TenantTx, owner: Option<Viewer>) -> Result<Devices> {
    let rows = sqlx::query_as(
        "select d.id, d.name, u.email, d.version, d.created_at, d.expires_at, d.revoked_at is not null as revoked,
             d.trust_group, (select max(uploaded_at) from sources where device_id = d.id) as last_upload_at
         from devices d join users u on u.id = d.user_id
         where d.org_id = current_org() and u.id = coalesce($1, u.id) and coalesce(d.expires_at > now(), true)
         order by u.email, d.name",
    );
    let rows: Vec<Row> = rows.bind(owner.map(|owner| owner.user)).fetch_all(tx.conn()).await?;
    let info = |row: Row| DeviceInfo {
        id: row.id.0,
        name: row.name,
        user: row.email,
        created_at: row.created_at.0,
        last_upload_at: row.last_upload_at.map(|time| time.0),
        expires_at: row.expires_at.map(|time| time.0),
        version: row.version,
        revoked: row.revoked,
        locked: owner.is_some_and(|owner| owner.group != row.trust_group),
    };
    Ok(Devices { devices: rows.into_iter().map(info).collect() })
}

/// One of the owner's by name or id; with no owner, anyone's by id.
async fn named(tx: &mut TenantTx, owner: Option<UserId>, name: &str) -> Result<(DeviceId, String)> {
    let query = sqlx::query_as(
        "select id, name from devices where org_id = current_org() and user_id = coalesce($1, user_id)
         and (id::text = $2 or (name = $2 and $1 is not null))",
    );
    let missing = || {
        Code::NotFound
            .because("there is no such device", "`rookery devices list` shows them")
            .into()
    };
    query
        .bind(owner)
        .bind(storable(name.trim()))
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(missing)
}

pub async fn rename(db: &Db, Person(person): &Person, device: &str, wanted: &str) -> Result<()> {
    let mut tx = db.begin(person.org).await?;
    let new = enrollment::plain_name(wanted);
    let (id, old) = named(&mut tx, Some(person.user), device).await?;
    let rename = sqlx::query("update devices set name = $2 where id = $1").bind(id).bind(&new);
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
    let device = named(&mut tx, Some(person.user), device).await?;
    if person.device != Some(device.0) {
        person.clone().logged_in()?;
    }
    revoke(tx, person, device).await
}

pub async fn revoke_any(db: &Db, Admin(admin): &Admin, id: &str) -> Result<()> {
    let mut tx = db.begin(admin.org).await?;
    let device = named(&mut tx, None, id).await?;
    revoke(tx, admin, device).await
}

/// The credential's row stays, so that the device can be told why it no longer works.
async fn revoke(mut tx: TenantTx, by: &Caller, (id, name): (DeviceId, String)) -> Result<()> {
    let revoke =
        sqlx::query("update devices set revoked_at = coalesce(revoked_at, now()) where id = $1");
    revoke.bind(id).execute(tx.conn()).await?;
    Action::RevokeDevice.by(by).about(format!("{name} ({id})")).commit(tx).await
}

/// From a `User-Agent`. Anything but a version of the uploader is ignored.
pub async fn note_version(db: &Db, device: Device, user_agent: &str) -> Result<()> {
    let version = user_agent.strip_prefix("rookery/");
    let Some(version) = version.filter(|it| it.len() <= 64 && semver::Version::parse(it).is_ok())
    else {
        return Ok(());
    };
    let mut tx = db.begin(device.org).await?;
    let note = "update devices set version = $2 where id = $1 and version is distinct from $2";
    sqlx::query(note).bind(device.id).bind(version).execute(tx.conn()).await?;
    tx.commit().await
}
