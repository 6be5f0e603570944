//! Takes a session's mail to its model: lease, print, and only then confirm.

use jiff::Timestamp;
use rookery_protocol::bus::delivery::{Batch, Confirmation, LeaseRequest, Leased};
use rookery_protocol::presence::{Presence, PresenceReport};
use serde_json::{Map, json};
use ureq::http::Method;

use super::event::Opening;
use super::marks::Marks;
use super::{Event, UNATTENDED_SECONDS, alone};
use crate::client::Client;
use crate::daemon::{self, News};
use crate::enrollment::Enrollment;
use crate::gate::Gate;
use crate::{Result, terminal};

pub struct Delivery<'a> {
    pub event: &'a Event,
    /// The harness's own name for the event.
    pub name: &'a str,
    pub opening: Opening,
    pub marks: Marks,
}

/// A session that has passed the gate.
struct Admitted {
    client: Client,
    sighting: PresenceReport,
}

impl Delivery<'_> {
    /// Goes to the server only if the daemon's news gives a reason to.
    pub fn on(&self, news: News) {
        let mut notice = news.notice.clone();
        let is_due = match self.opening {
            Opening::Context => !news.tickets.is_empty(),
            Opening::TurnEnd => news.has_request,
        };
        if (is_due || news.is_unsure) && self.take(&news, &mut notice).unwrap_or(false) {
            daemon::tell_drained(self.event, news.tickets);
        }
        let _ = self.print(None, notice);
    }

    /// Whether nothing more waits.
    fn take(&self, news: &News, notice: &mut Option<String>) -> Result<bool> {
        let is_named = !news.is_unsure && !news.is_for_anyone;
        let Some(admitted) = self.admit(&Enrollment::load()?, is_named)? else { return Ok(true) };
        let sighting = (!is_named).then_some(admitted.sighting);
        let leased = self.lease(&admitted.client, sighting)?;
        if let Some(batch) = &leased.batch {
            self.print(Some(batch), notice.take())?;
            if self.opening == Opening::TurnEnd {
                let presence = Some(Presence::Busy);
                daemon::tell(&Event { presence, at: Timestamp::now(), ..self.event.clone() });
            }
            self.confirm(&admitted.client, batch)?;
        }
        Ok(!leased.more)
    }

    /// With no daemon, the lease is also how the server hears of the session.
    pub fn alone(&self, enrollment: &Enrollment) -> Result<()> {
        let Some(Admitted { client, sighting }) = self.admit(enrollment, false)? else {
            return Ok(());
        };
        let leased =
            self.lease(&client, Some(PresenceReport { can_wake: false, ..sighting.clone() }))?;
        let notice =
            self.marks.is_more_held(leased.held).then(|| daemon::held_notice(leased.held, &[]));
        self.print(leased.batch.as_ref(), notice)?;
        if let Some(batch) = &leased.batch {
            let _ = self.confirm(&client, batch);
            if self.opening == Opening::TurnEnd {
                let presence = Presence::Busy;
                let observed_at = Timestamp::now();
                alone::post(&client, PresenceReport { presence, observed_at, ..sighting });
            }
        }
        Ok(())
    }

    /// `None` for a session that the rules keep from the team's server.
    fn admit(&self, enrollment: &Enrollment, is_named: bool) -> Result<Option<Admitted>> {
        let client = enrollment.client()?;
        let mut gate = Gate::new(enrollment);
        if is_named {
            gate.refresh_from_copy()?
        } else {
            gate.refresh(&client)?
        }
        let presence = self.event.presence.unwrap_or(Presence::Busy);
        let sighting = gate.sighting(self.event, presence, UNATTENDED_SECONDS);
        let client = client.called_by(Some(self.event.caller()));
        Ok(sighting.map(|sighting| Admitted { client, sighting }))
    }

    fn lease(&self, client: &Client, sighting: Option<PresenceReport>) -> Result<Leased> {
        let request = LeaseRequest {
            turn_ends: self.opening == Opening::TurnEnd,
            instructed: self.marks.is_instructed(),
            lease_ms: None,
            sighting: sighting.filter(|_| self.event.presence.is_some()),
        };
        client.post("/v1/bus/lease", &request)
    }

    /// The notice is for the person: harnesses keep `systemMessage` from the model.
    fn print(&self, batch: Option<&Batch>, notice: Option<String>) -> Result<()> {
        let mut output = Map::new();
        output.extend(notice.map(|notice| ("systemMessage".into(), notice.into())));
        match (batch.map(|it| it.text.as_str()), self.opening) {
            (None, _) if output.is_empty() => return Ok(()),
            (None, _) => {}
            (Some(text), Opening::TurnEnd) => {
                output
                    .extend([("decision".into(), "block".into()), ("reason".into(), text.into())]);
            }
            (Some(text), Opening::Context) => {
                let context = json!({ "hookEventName": self.name, "additionalContext": text });
                output.insert("hookSpecificOutput".into(), context);
            }
        }
        terminal::print_line(&json!(output).to_string())
    }

    fn confirm(&self, client: &Client, batch: &Batch) -> Result<()> {
        client.change(Method::POST, "/v1/bus/confirm", &Confirmation { lease: batch.lease })?;
        self.marks.set_instructed();
        Ok(())
    }
}
