//! The long poll by which a device's daemon learns of mail and of changes to its settings.

use std::collections::HashSet;
use std::time::Duration;

use rookery_accounts::Device;
use rookery_common::error::Result;
use rookery_protocol::Agent;
use rookery_protocol::bus::delivery::{HeldMessage, MAX_POLL_MS, Poll, Polled, Waiting};
use tokio::time::{Instant, sleep_until};

use crate::Bus;

/// Answers once there is something that the device does not know, or when the request's time is up.
pub async fn poll(bus: &Bus, device: Device, request: Poll) -> Result<Polled> {
    let deadline = Instant::now() + Duration::from_millis(request.wait_ms.min(MAX_POLL_MS).into());
    let known: HashSet<_> = request.known.into_iter().collect();
    let mut for_device = bus.hub.subscribe(device.id.0);
    let mut for_person = bus.hub.subscribe(device.owner.0);
    let mut policy = bus.hub.subscribe(device.org.0);
    loop {
        let current = load(bus, device).await?;
        let waiting = current.waiting.iter().map(|message| message.ticket);
        let held = current.held.iter().map(|message| message.ticket);
        let has_changed = waiting.chain(held).any(|ticket| !known.contains(&ticket))
            || Some(current.policy_version) != request.policy_version
            || current.cloud != request.cloud;
        if has_changed || Instant::now() >= deadline {
            return Ok(current);
        }
        tokio::select! {
            _ = for_device.changed() => {}
            _ = for_person.changed() => {}
            _ = policy.changed() => {}
            () = sleep_until(deadline) => {}
            () = bus.stopping.cancelled() => return Ok(current),
        }
    }
}

/// Every device polls all the time, so this is one round trip with no transaction around it.
async fn load(bus: &Bus, device: Device) -> Result<Polled> {
    let rows = sqlx::query!(
        r#"select policy_version as "policy_version!", epoch as "epoch!", cloud as "cloud!", ticket,
               agent as "agent?: Agent", session_id, is_request as "is_request!", wakes as "wakes!",
               held_id, held_from
           from mail_for($1, $2)"#,
        device.org.0,
        device.id.0,
    )
    .fetch_all(bus.db.outside_tenants())
    .await?;
    let first = rows.first().ok_or(sqlx::Error::RowNotFound)?;
    let mut polled = Polled {
        policy_version: first.policy_version.cast_unsigned(),
        epoch: first.epoch,
        cloud: first.cloud,
        waiting: Vec::new(),
        held: Vec::new(),
    };
    for row in rows {
        let Some(ticket) = row.ticket else { continue };
        match row.held_id {
            Some(id) => {
                polled.held.push(HeldMessage {
                    ticket,
                    id,
                    from: row.held_from.unwrap_or_default(),
                });
            }
            None => polled.waiting.push(Waiting {
                ticket,
                agent: row.agent,
                session_id: row.session_id,
                is_request: row.is_request,
                wakes: row.wakes,
            }),
        }
    }
    Ok(polled)
}
