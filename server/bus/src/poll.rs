//! The one long poll of a device's daemon.

use std::collections::HashSet;
use std::time::Duration;

use rookery_accounts::Device;
use rookery_common::error::Result;
use rookery_protocol::bus::delivery::{MAX_POLL_MS, Poll, Polled};
use sqlx::types::Json;
use tokio::time::{Instant, sleep_until};

use crate::Bus;

pub async fn poll(bus: &Bus, device: Device, request: Poll) -> Result<Polled> {
    let deadline = Instant::now() + Duration::from_millis(request.wait_ms.min(MAX_POLL_MS).into());
    let known: HashSet<_> = request.known.into_iter().collect();
    let [mut for_device, mut for_person] =
        [device.id.0, device.owner.0].map(|id| bus.hub.subscribe(id));
    let mut policy = bus.policy_changed.subscribe();
    loop {
        let now = look(bus, device).await?;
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
            () = bus.stopping.cancelled() => return Ok(now),
        }
    }
}

async fn look(bus: &Bus, device: Device) -> Result<Polled> {
    let query = sqlx::query_scalar("select mail_for($1, $2)").bind(device.org).bind(device.id);
    Ok(query.fetch_one(bus.db.outside_tenants()).await.map(|Json(polled)| polled)?)
}
