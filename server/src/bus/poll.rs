//! The one long poll of a device's daemon.

use std::collections::HashSet;
use std::time::Duration;

use rookery_protocol::bus::delivery::{LONGEST_POLL_MS, Poll, Polled};
use sqlx::types::Json;
use tokio::time::{Instant, sleep_until};

use crate::app::App;
use crate::error::Result;
use crate::identity::Device;

pub async fn poll(app: &App, device: Device, request: Poll) -> Result<Polled> {
    let deadline =
        Instant::now() + Duration::from_millis(request.wait_ms.min(LONGEST_POLL_MS).into());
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
    let query = sqlx::query_scalar(
        "select json_build_object(
             'policy_version', coalesce((select version from policies where org_id = d.org_id), 0), 'cloud', d.cloud,
             'waiting', array(
                 select json_build_object('ticket', ticket, 'is_request', is_request, 'wakes', wakes and d.wake,
                     'agent', (select agent from sessions where id = session),
                     'session_id', (select native_id from sessions where id = session))
                 from (
                     select ticket, recipient_session, intent = 'request', wakes from mail
                     where recipient_device = $1 and state = 'queued' and recipient_session is not null
                     union all select ticket, null, intent = 'request', false from mail
                     where recipient_id = $2 and to_person and state = 'queued' and recipient_session is null
                     union all select ticket, sender_session, false, false from mail
                     where sender_device = $1 and is_untold and sender_session is not null
                 ) m (ticket, session, is_request, wakes) order by ticket desc limit 5000),
             'held', array(
                 select json_build_object('ticket', ticket, 'id', id, 'from', (select email from users where id = sender_id))
                 from mail where recipient_id = $2 and state = 'held' order by seq desc limit 500))
         from devices d where d.id = $1",
    );
    let query = query.bind(device.id).bind(device.owner);
    let Json(polled) = query.fetch_one(app.db.begin(device.org).await?.conn()).await?;
    Ok(polled)
}
