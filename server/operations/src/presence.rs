//! Which sessions are running. Only a harness's own evidence ends one; silence makes it unknown.

use rookery_accounts::{Correspondent, Device, policy, trust};
use rookery_bus::{Bus, delivery, offers};
use rookery_common::error::{Error, Result};
use rookery_common::ids::SessionId;
use rookery_db::{Db, TenantTx, Time};
use rookery_masks::Masks;
use rookery_protocol::Code;
use rookery_protocol::bus::delivery::{LeaseRequest, Leased};
use rookery_protocol::identity::Visibility;
use rookery_protocol::limits::MAX_APPENDS;
use rookery_protocol::presence::{Presence, PresenceReport, PresenceReports, is_id};
use rookery_sessions::{register, visibility};

const MAX_VALIDITY_SECONDS: u32 = 3600;

pub async fn report(
    db: &Db,
    device: Device,
    PresenceReports { sessions }: PresenceReports,
) -> Result<()> {
    if sessions.len() > MAX_APPENDS
        || !sessions
            .iter()
            .all(|it| is_id(&it.session_id) && register::are_storable(it.place.as_slice()))
    {
        let hint = format!("send at most {MAX_APPENDS} sessions, with plain ids and paths");
        return Err(Code::BadRequest.because("the report is malformed", hint).into());
    }
    // One session at a time, so that this never holds one row while it waits for another.
    for sighting in sessions {
        let mut tx = db.begin(device.org).await?;
        let session = match record(&mut tx, device, sighting).await {
            Ok(Some(session)) => session,
            Ok(None) | Err(Error::Refused(_)) => continue,
            Err(error) => return Err(error),
        };
        let has_mail = offers::are_due(&mut tx, device.owner, session).await?;
        tx.commit().await?;
        if has_mail {
            offers::renew(db, device.org, device.owner).await?;
        }
    }
    Ok(())
}

/// A hook reports its session and asks for that session's messages in one request.
pub async fn report_and_lease(
    bus: &Bus,
    from: &Correspondent,
    mut request: LeaseRequest,
) -> Result<Leased> {
    // A request that will be refused must record nothing.
    delivery::lease_duration(&request)?;
    if let Some(session) = request.sighting.take() {
        let reports = PresenceReports { sessions: vec![session] };
        report(&bus.db, from.caller.device()?, reports).await?;
    }
    delivery::lease(bus, from, request).await
}

/// `None` if policy hides it.
async fn record(
    tx: &mut TenantTx,
    device: Device,
    mut sighting: PresenceReport,
) -> Result<Option<SessionId>> {
    let policy = policy::hold(tx).await?.policy;
    let masks = Masks::of(tx, &policy).await?;
    sighting.place.iter_mut().for_each(|place| masks.apply_to_place(place));
    let session = register::session(tx, device, sighting.agent, &sighting.session_id, None).await?;
    trust::refuse_locked(tx, device, session).await?;
    let keep = sqlx::query(
        "update sessions set kept_private = true, chosen_visibility = null where id = $1 and $2 and not kept_private",
    );
    keep.bind(session).bind(sighting.private).execute(tx.conn()).await?;
    register::places(tx, session, sighting.place.as_slice()).await?;
    let place = sighting.place.as_ref();
    // Until it has a transcript, a session is listed only while it runs.
    sqlx::query(
        "with newer as (
             insert into presences as p (session_id, device_id, presence, observed_at, expires_at, can_wake, is_cloud)
             values ($1, $2, $3, $4, now() + make_interval(secs => $5), $9, $10)
             on conflict (session_id) do update set
                 device_id = $2, presence = $3, observed_at = $4, expires_at = excluded.expires_at,
                 can_wake = $9, is_cloud = $10, reported_at = now()
             where case when p.device_id = $2 then p.observed_at <= $4 or p.observed_at > now() + interval '1 minute'
                        else not $6 or p.expires_at < now() end
             returning session_id
         )
         update sessions set cwd = coalesce(cwd, $7), repo = coalesce(repo, $8),
             last_activity_at = case when $6 then null else coalesce(last_activity_at, now()) end
         where id = (select session_id from newer) and parser_version is null",
    )
    .bind(session)
    .bind(device.id)
    .bind(sighting.presence.as_str())
    .bind(Time(sighting.observed_at))
    .bind(f64::from(sighting.valid_for_seconds.min(MAX_VALIDITY_SECONDS)))
    .bind(sighting.presence == Presence::Ended)
    .bind(place.map(|it| &it.directory))
    .bind(place.and_then(|it| it.remote.as_ref().or(it.checkout.as_ref())))
.bind(sighting.can_wake).bind(sighting.cloud)
    .execute(tx.conn())
    .await?;
    let standing = visibility::settle(tx, &policy, session).await?;
    trust::refuse_locked(tx, device, session).await?;
    Ok((standing.visibility != Visibility::Hidden).then_some(session))
}
