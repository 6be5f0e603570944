//! The one long poll of a device's daemon.

use std::collections::HashSet;
use std::time::Duration;

use rookery_protocol::bus::delivery::{MAX_POLL_MS, Poll, Polled};
use sqlx::types::Json;
use tokio::time::{Instant, sleep_until};

use crate::app::App;
use crate::error::Result;
use crate::identity::Device;

pub async fn poll(app: &App, device: Device, request: Poll) -> Result<Polled> {
    let deadline = Instant::now() + Duration::from_millis(request.wait_ms.min(MAX_POLL_MS).into());
    let known: HashSet<_> = request.known.into_iter().collect();
    let [mut for_device, mut for_person] =
        [device.id.0, device.owner.0].map(|id| app.hub.subscribe(id));
    let mut policy = app.policy_changed.subscribe();
    loop {
        let now = look(app, device).await?;
        let mut tickets =
            now.waiting.iter().map(|it| it.ticket).chain(now.held.iter().map(|it| it.ticket));
        let is_news = tickets.any(|ticket| !known.contains(&ticket))
            || (Some(now.policy_version), now.cloud) != (request.policy_version, request.cloud);
        if is_news || Instant::now() >= deadline {
            return Ok(now);
        }
        tokio::select! {
            _ = for_device.changed() => {}
            _ = for_person.changed() => {}
            _ = policy.changed() => {}
            () = sleep_until(deadline) => {}
            () = app.stopping.cancelled() => return Ok(now),
        }
    }
}

async fn look(app: &App, device: Device) -> Result<Polled> {
    let query = sqlx::query_scalar("select mail_for($1, $2)").bind(device.org).bind(device.id);
    Ok(query.fetch_one(app.db.outside_tenants()).await.map(|Json(polled)| polled)?)
}
