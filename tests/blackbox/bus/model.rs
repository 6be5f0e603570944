//! Seeded random operations against the real server, beside a model of the delivery states.

use super::*;

const STEPS: usize = 250;

struct ExpectedMessage {
    id: String,
    request: Value,
    state: &'static str,
    attempts: u32,
    lease: Option<Value>,
}

struct Simulation<'a> {
    server: Server,
    /// One whose messages pass, and one whose messages are held.
    senders: [LiveSession<'a>; 2],
    recipient: LiveSession<'a>,
    mail: Vec<ExpectedMessage>,
    /// Of hooks that were killed between printing and confirming. The last may still be running.
    unconfirmed: Vec<Value>,
    is_leased: bool,
    random: u64,
}

impl Simulation<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) as usize % bound
    }

    fn step(&mut self, step: usize) {
        let chosen = self.mail.len().saturating_sub(1 + self.below(6));
        let device = self.recipient.device.credential();
        let id = self.mail.get(chosen).map(|mail| mail.id.clone());
        let person = |server: &Server, route: &str, body| {
            server.call("POST", &format!("/v1/bus/{route}"), Some(&device), body).status
        };
        match (self.below(40), id) {
            (0..10, _) | (_, None) => self.send(step),
            (10..12, Some(id)) => {
                let request = self.mail[chosen].request.clone();
                let sender = self.senders[usize::from(request["no_wake"] == true)];
                assert_eq!(sender.post(&self.server, "/v1/bus/send", request).body["id"], id);
            }
            (12..15, Some(id)) => {
                let status =
                    person(&self.server, "approve", json!({ "ids": [id], "password": PASSWORD }));
                assert_eq!(status == 200, self.change(chosen, &["held"], "queued"));
            }
            (15, Some(id)) => {
                let status = person(&self.server, "deny", json!({ "ids": [id] }));
                assert_eq!(status == 200, self.change(chosen, &["held"], "denied"));
            }
            (16, Some(id)) => {
                assert_eq!(person(&self.server, "cancel", json!({ "id": id })), 200);
                self.change(chosen, &["held", "queued"], "cancelled");
            }
            (17, _) => {
                let unread = self.indexes(|mail| ["queued", "delivered"].contains(&mail.state));
                let read = self
                    .recipient
                    .post(&self.server, "/v1/bus/inbox", json!({ "limit": 500 }))
                    .body;
                assert_eq!(column(&read["messages"], "id"), self.ids(&unread));
                unread
                    .into_iter()
                    .for_each(|at| _ = self.change(at, &["queued", "delivered"], "read"));
            }
            (18, _) => {
                self.server.kill();
                self.server.up(&[]);
            }
            (19..21, _) if !self.unconfirmed.is_empty() => {
                let at = self.below(self.unconfirmed.len());
                self.confirm(&self.unconfirmed[at].clone());
            }
            (19..26, _) => self.lease().iter().for_each(|lease| self.confirm(lease)),
            (26..29, _) => drop(self.lease()),
            _ => {
                self.lease();
                self.let_leases_lapse();
            }
        }
    }

    fn send(&mut self, step: usize) {
        let is_held = self.below(3) == 0;
        let request = json!({ "to": "recipient", "text": format!("step {step}"), "key": step.to_string(), "no_wake": is_held });
        let state = if is_held { "held" } else { "queued" };
        let receipt =
            self.senders[usize::from(is_held)].post(&self.server, "/v1/bus/send", request.clone());
        self.mail.push(ExpectedMessage {
            id: id_in_state(receipt.body, state),
            request,
            state,
            attempts: 0,
            lease: None,
        });
    }

    fn change(&mut self, at: usize, from: &[&str], to: &'static str) -> bool {
        let applies = from.contains(&self.mail[at].state);
        if applies {
            self.mail[at].state = to;
            self.mail[at].lease = None;
        }
        applies
    }

    fn indexes(&self, wanted: impl Fn(&ExpectedMessage) -> bool) -> Vec<usize> {
        (0..self.mail.len()).filter(|at| wanted(&self.mail[*at])).collect()
    }

    fn ids(&self, indexes: &[usize]) -> Vec<String> {
        indexes.iter().map(|at| self.mail[*at].id.clone()).collect()
    }

    /// Gives the oldest five, marking repeats; or nothing while another hook holds any.
    fn lease(&mut self) -> Option<Value> {
        let is_blocked = self.is_leased
            && self
                .mail
                .iter()
                .any(|mail| mail.lease.is_some() && mail.lease.as_ref() == self.unconfirmed.last());
        let due: Vec<usize> = self
            .indexes(|mail| mail.state == "queued" && !is_blocked)
            .into_iter()
            .take(5)
            .collect();
        let batch =
            self.recipient.post(&self.server, "/v1/bus/lease", json!({ "instructed": true })).body
                ["batch"]
                .clone();
        let envelopes = batch["text"]
            .as_str()
            .unwrap_or_default()
            .lines()
            .filter(|line| line.starts_with("<rookery-message"));
        let given: Vec<_> = envelopes
            .map(|line| (line.split('"').nth(1).unwrap().to_owned(), line.contains("repeat=")))
            .collect();
        assert_eq!(
            given,
            Vec::from_iter(
                due.iter().map(|at| (self.mail[*at].id.clone(), self.mail[*at].attempts > 0))
            )
        );
        let lease = batch.get("lease")?.clone();
        for at in due {
            self.mail[at].attempts += 1;
            self.mail[at].lease = Some(lease.clone());
        }
        self.unconfirmed.push(lease.clone());
        self.is_leased = true;
        Some(lease)
    }

    fn confirm(&mut self, lease: &Value) {
        assert_eq!(
            self.recipient.post(&self.server, "/v1/bus/confirm", json!({ "lease": lease })).status,
            204
        );
        for at in self.indexes(|mail| mail.lease.as_ref() == Some(lease)) {
            self.change(at, &["queued"], "delivered");
        }
    }

    fn let_leases_lapse(&mut self) {
        self.server.sql("update mail set lease_until = now() where lease_until is not null");
        self.is_leased = false;
        for at in self.indexes(|mail| mail.state == "queued" && mail.attempts >= 5) {
            self.change(at, &["queued"], "undelivered");
            eventually("the server gave up", || {
                state(&self.server, &self.mail[at].id) == "undelivered"
            });
        }
    }
}

#[test]
fn delivery_follows_its_model_through_killed_hooks_and_restarts() {
    let (server, laptop) = team();
    let laptop = laptop.logged_in();
    laptop.set_policy(json!({ "max_messages_per_minute": 1000, "max_pair_messages_per_hour": 1000, "max_unread": 1000 }));
    // Leases lapse when the model says so, however slow the machine is.
    server.sql(
        "create function hold() returns trigger language plpgsql as $$ begin new.lease_until = 'infinity'; return new; end $$;
         create trigger hold before update of attempts on mail for each row execute function hold()",
    );
    let [near, far, recipient] = [("near", "shop"), ("far", "blog"), ("recipient", "shop")]
        .map(|(id, repo)| LiveSession::start(&server, &laptop, id, repo));
    let mut run = Simulation {
        server,
        senders: [near, far],
        recipient,
        mail: Vec::new(),
        unconfirmed: Vec::new(),
        is_leased: false,
        random: 7,
    };
    for step in 0..STEPS {
        run.step(step);
        let expected: Vec<&str> = run.mail.iter().map(|mail| mail.state).collect();
        assert_eq!(
            run.server.sql("select state from mail order by seq").lines().collect::<Vec<_>>(),
            expected,
            "step {step}"
        );
    }
    for reached in ["delivered", "read", "denied", "cancelled", "undelivered"] {
        assert_ne!(
            run.server.sql(&format!("select count(*) from mail_events where event = '{reached}'")),
            "0",
            "{reached}"
        );
    }
    let told: String =
        run.senders.iter().flat_map(|sender| [(); 5].map(|()| sender.mail(&run.server))).collect();
    for failed in
        run.mail.iter().filter(|mail| ["denied", "cancelled", "undelivered"].contains(&mail.state))
    {
        assert_eq!(told.matches(&failed.id).count(), 1);
    }
}
