//! Asking for a redaction.

use std::collections::BTreeSet;

use rookery_accounts::audit::Action;
use rookery_accounts::{Admin, Caller, Person, policy};
use rookery_common::error::{Error, Result};
use rookery_common::ids::{SessionId, UserId};
use rookery_db::TenantTx;
use rookery_masks::fingerprints::{Key, MIN_VALUE, ValuePrint};
use rookery_masks::keys;
use rookery_masks::plan::{Plan, Reach, Target};
use rookery_masks::preview::preview;
use rookery_masks::report::{self, Find};
use rookery_masks::stored::{Prints, Scope};
use rookery_protocol::Code;
use rookery_protocol::masking::{MaskPreview, Redaction};
use rookery_protocol::redact::{self, is_ordinary};
use uuid::Uuid;

use super::{Redactions, job};
use crate::erase;

const MAX_VALUE: usize = 16 * 1024;

/// Someone who may mask lines, and in whose sessions.
pub struct Requester<'a> {
    caller: &'a Caller,
    reach: Reach,
}

impl<'a> Requester<'a> {
    pub fn owner(Person(caller): &'a Person) -> Self {
        Self { caller, reach: Reach::Own }
    }

    pub fn admin(Admin(caller): &'a Admin) -> Self {
        Self { caller, reach: Reach::Anyone }
    }

    pub async fn preview(&self, redactions: &Redactions, target: &Target) -> Result<MaskPreview> {
        keys::load(&redactions.db, &redactions.objects).await?;
        let mut tx = redactions.db.begin(self.caller.org).await?;
        let plan = Plan::new(&redactions.objects, &mut tx, self.caller, target, self.reach).await?;
        preview(&redactions.objects, &redactions.reads, &mut tx, self.caller, &plan).await
    }

    /// With the id of a preview, it refuses to do anything but what that showed.
    pub async fn mask(
        &self,
        redactions: &Redactions,
        target: &Target,
        previewed: Option<&str>,
    ) -> Result<Redaction> {
        let Self { caller, reach } = *self;
        let keys = keys::load(&redactions.db, &redactions.objects).await?;
        let mut tx = redactions.db.begin(caller.org).await?;
        // A line's hash would not match if a job changed the line meanwhile.
        job::keep_out(&mut tx).await?;
        let mut plan = Plan::new(&redactions.objects, &mut tx, caller, target, reach).await?;
        if let Some(previewed) = previewed
            && preview(&redactions.objects, &redactions.reads, &mut tx, caller, &plan).await?.id
                != previewed
        {
            let detail = "the text has changed since the preview, so nothing was masked";
            return Err(Code::Conflict.because(detail, "preview it again").into());
        }
        let reaches_others = reach == Reach::Anyone;
        if reaches_others && target.all_copies {
            plan.add_unreadable_copies(&redactions.objects, &mut tx, caller).await?;
        }

        let holders = Vec::from_iter(plan.holders);
        let order = Order { scope: Some(&holders), applies_patterns: false, reaches_others };
        let id = order.start(&mut tx, caller).await?;
        for (scope, lines) in plan.prints {
            let prints = Prints { lines, rules_version: redact::VERSION, ..Prints::default() };
            prints.encrypted(keys)?.insert(&mut tx, id, scope).await?;
        }
        for session in plan.damaged {
            Find { unreadable: 1, ..Find::none_in(session) }.record(&mut tx, id).await?;
        }
        let copies = if target.all_copies { ", and its copies" } else { "" };
        let what = format!("message {}{copies}", target.number);
        // Not the sessions with copies: admins read this record, and may be unable to read those.
        Action::Redact.by(caller).about(what).on(&[plan.session]).commit(tx).await?;
        state(redactions, caller, &id.to_string()).await
    }
}

pub async fn value(
    redactions: &Redactions,
    Admin(admin): &Admin,
    value: &str,
) -> Result<Redaction> {
    let value = value.trim_start_matches('\u{feff}').trim();
    if !(MIN_VALUE..=MAX_VALUE).contains(&value.len()) || is_ordinary(value) {
        let hint = format!("give the secret itself, of {MIN_VALUE} to {MAX_VALUE} bytes");
        return Err(Code::BadRequest
            .because("that value is too short, too long or too ordinary to mask", hint)
            .into());
    }
    let unix = value.replace("\r\n", "\n");
    let forms = BTreeSet::from([unix.replace('\n', "\r\n"), unix, value.into()]);
    let print = |form: &String| ValuePrint::of(Key::of(admin.org), form.as_bytes());
    let prints = Prints { values: forms.iter().filter_map(print).collect(), ..Prints::default() };
    let stored = prints.encrypted(keys::load(&redactions.db, &redactions.objects).await?)?;

    let mut tx = redactions.db.begin(admin.org).await?;
    let order = Order { scope: None, applies_patterns: false, reaches_others: true };
    let id = order.start(&mut tx, admin).await?;
    stored.insert(&mut tx, id, Scope::default()).await?;
    let policy =
        serde_json::to_string(&policy::read(&mut tx).await?.policy).map_err(Error::internal)?;
    rookery_masks::refuse_masked_values(&mut tx, &policy).await?;
    Action::Redact.by(admin).about("a value, everywhere").commit(tx).await?;
    state(redactions, admin, &id.to_string()).await
}

/// Applies the built-in rules and the policy's patterns, as they are now, to all that is stored.
pub async fn patterns(redactions: &Redactions, Admin(admin): &Admin) -> Result<Redaction> {
    let mut tx = redactions.db.begin(admin.org).await?;
    let order = Order { scope: None, applies_patterns: true, reaches_others: true };
    let id = order.start(&mut tx, admin).await?;
    Action::Redact.by(admin).about("the patterns, everywhere").commit(tx).await?;
    state(redactions, admin, &id.to_string()).await
}

/// What the job is to do.
pub(super) struct Order<'a> {
    /// `None` for every session.
    pub scope: Option<&'a [SessionId]>,
    pub applies_patterns: bool,
    /// It may mask what the caller cannot read.
    pub reaches_others: bool,
}

impl Order<'_> {
    /// Each upload is either stored before this commits, or checked against its masks.
    async fn start(&self, tx: &mut TenantTx, caller: &Caller) -> Result<Uuid> {
        let id = Uuid::new_v4();
        policy::hold_alone(tx).await?;
        self.queue(tx, id, Some(caller.user)).await.map(|()| id)
    }

    pub async fn queue(&self, tx: &mut TenantTx, id: Uuid, by: Option<UserId>) -> Result<()> {
        let queue = sqlx::query(
            "with raised as (update orgs set mask_counter = mask_counter + 1 where id = current_org())
             insert into redactions (id, org_id, requested_by, scope, applies_patterns, reaches_others)
             values ($1, current_org(), $2, $3, $4, $5) returning pg_notify($6, '')::text",
        );
        let queue = queue.bind(id).bind(by).bind(self.scope).bind(self.applies_patterns);
        queue.bind(self.reaches_others).bind(erase::CHANNEL).execute(tx.conn()).await?;
        Ok(())
    }
}

/// How far a redaction has come, for whoever asked for it or an admin.
pub async fn state(redactions: &Redactions, caller: &Caller, id: &str) -> Result<Redaction> {
    report::state(
        &redactions.db,
        &redactions.reads,
        redactions.indexes.purged(caller.org),
        caller,
        id,
    )
    .await
}
