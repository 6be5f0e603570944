//! Each device's settings for messages. They live here, so that no file on a device can loosen them.

use rookery_accounts::audit::{Action, Actor};
use rookery_accounts::{Confirmed, Person, policy};
use rookery_common::error::Result;
use rookery_common::ids::DeviceId;
use rookery_db::storable;
use rookery_protocol::Code;
use rookery_protocol::bus::control::{ApproveMessages, Settings, SettingsChange};
use sqlx::types::Json;

use crate::{Bus, approval, begin};

pub async fn show(bus: &Bus, Person(person): &Person) -> Result<Settings> {
    let mut tx = bus.db.begin(person.org).await?;
    let query = sqlx::query_scalar(
        "select json_build_object('floor', $2::text,
             'devices', array(
                 select json_build_object('device', name, 'approve_messages', approve_messages, 'wake', wake, 'cloud', cloud)
                 from devices where user_id = $1 and revoked_at is null and coalesce(expires_at > now(), true) order by name),
             'accepted', array(
                 select json_build_object('user', u.email, 'repo', repo, 'expires_at', until, 'pair', pair)
                 from acceptances join users u on u.id = sender_id
                 where recipient_id = $1 and coalesce(until > now(), true) order by u.email, repo, pair),
             'held', (select count(*) from mail where recipient_id = $1 and state = 'held' and $3))",
    );
    let floor = policy::read(&mut tx).await?.policy.approve_messages_floor;
    // A model is not told that anything is held.
    let query = query.bind(person.user).bind(floor.as_str()).bind(person.session.is_none());
    let Json(settings) = query.fetch_one(tx.conn()).await?;
    Ok(settings)
}

#[derive(sqlx::FromRow)]
struct Current {
    id: DeviceId,
    name: String,
    #[sqlx(try_from = "String")]
    approve_messages: ApproveMessages,
    wake: bool,
    cloud: bool,
}

/// Anyone with the device can tighten its settings; only its person can loosen them.
pub async fn change(
    bus: &Bus,
    person: &Person,
    confirmed: Option<&Confirmed>,
    change: &SettingsChange,
) -> Result<Settings> {
    let (mut tx, policy) = begin(&bus.db, person.0.org, person.0.user).await?;
    let query = sqlx::query_as(
        "select * from devices where user_id = $1 and case when $2::text is null then id = $3 else name = $2 end",
    );
    let query = query
        .bind(person.0.user)
        .bind(change.device.as_deref().map(storable))
        .bind(Actor::from(&person.0).device);
    let missing = || {
        Code::NotFound.because("you have no such device", "name one that `rookery settings` lists")
    };
    let old: Current = query.fetch_optional(tx.conn()).await?.ok_or_else(missing)?;
    let mode = change.approve_messages.unwrap_or(old.approve_messages);
    let wake = change.wake.unwrap_or(old.wake);
    let cloud = change.cloud.unwrap_or(old.cloud);
    let floor = policy.approve_messages_floor;
    if change.approve_messages.is_some_and(|wanted| wanted < floor) {
        return Err(Code::Forbidden
            .because(format!("the organization's floor is `{floor}`"), "ask an admin")
            .into());
    }
    if confirmed.is_none()
        && (mode < old.approve_messages || (wake && !old.wake) || (cloud && !old.cloud))
    {
        return Err(Confirmed::wanted().into());
    }
    let store = sqlx::query(
        "update devices set approve_messages = $2, wake = $3, cloud = $4 where id = $1 returning pg_notify($5, id::text)",
    );
    store
        .bind(old.id)
        .bind(mode.as_str())
        .bind(wake)
        .bind(cloud)
        .bind(crate::CHANNEL)
        .execute(tx.conn())
        .await?;
    approval::review(&mut tx, floor, Some(person.0.user)).await?;
    let what = format!("{}: approve_messages {mode}, wake {wake}, cloud {cloud}", old.name);
    Action::MessageSettings.by(&person.0).about(what).commit(tx).await?;
    show(bus, person).await
}
