//! Whether a session is running, as its device last reported it.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId};
use rookery_db::{TenantTx, Time};
use rookery_protocol::presence::{Presence, PresenceReport};

use crate::register;

const MAX_VALIDITY_SECONDS: u32 = 3600;

/// Stores all that a report says about its session: privacy, directory and presence.
pub async fn save(
    tx: &mut TenantTx,
    session: SessionId,
    device: DeviceId,
    report: &PresenceReport,
) -> Result<()> {
    sqlx::query!(
        "update sessions set kept_private = true, chosen_visibility = null
         where id = $1 and $2 and not kept_private",
        session.0,
        report.private,
    )
    .execute(tx.conn())
    .await?;
    register::add_directories(tx, session, report.place.as_slice()).await?;
    let place = report.place.as_ref();
    // A device's older report does not replace its newer one, and one device cannot end a session
    // that another still runs. Until it has a transcript, a session is listed only while it runs.
    sqlx::query!(
        "with newer as (
             insert into presences as p
                 (session_id, device_id, presence, observed_at, expires_at, can_wake, is_cloud)
             values ($1, $2, $3, $4, now() + make_interval(secs => $5), $9, $10)
             on conflict (session_id) do update set
                 device_id = $2, presence = $3, observed_at = $4, expires_at = excluded.expires_at,
                 can_wake = $9, is_cloud = $10, reported_at = now()
             where case
                 when p.device_id = $2 then p.observed_at <= $4 or p.observed_at > now() + interval '1 minute'
                 else not $6 or p.expires_at < now() end
             returning session_id
         )
         update sessions set cwd = coalesce(cwd, $7), recorded_repo = coalesce(recorded_repo, $8),
             last_activity_at = case when $6 then null else coalesce(last_activity_at, now()) end
         where id = (select session_id from newer) and parser_version is null",
        session.0,
        device.0,
        report.presence as _,
        Time(report.observed_at),
        f64::from(report.valid_for_seconds.min(MAX_VALIDITY_SECONDS)),
        report.presence == Presence::Ended,
        place.map(|place| &place.directory),
        place.and_then(|place| place.remote.as_ref().or(place.checkout.as_ref())),
        report.can_wake,
        report.cloud,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
