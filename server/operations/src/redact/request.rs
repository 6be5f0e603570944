//! Checks a request for a redaction, stores its masks and queues its job.

use std::collections::BTreeSet;

use rookery_accounts::audit::Action;
use rookery_accounts::{Admin, Caller, Person, policy};
use rookery_common::error::{Error, Result};
use rookery_db::TenantTx;
use rookery_masks::finds::MaskCounts;
use rookery_masks::fingerprints::{HashKey, MIN_VALUE_BYTES, ValueFingerprint};
use rookery_masks::plan::{Permission, Plan, Target};
use rookery_masks::preview::preview;
use rookery_masks::redactions::{self, NewRedaction};
use rookery_masks::stored::{Fingerprints, Scope};
use rookery_masks::{keys, report};
use rookery_protocol::Code;
use rookery_protocol::masking::{MaskPreview, Redaction};
use rookery_protocol::redact::{self, is_ordinary_text};
use uuid::Uuid;

use super::Redactions;

const MAX_VALUE_BYTES: usize = 16 * 1024;

/// Someone who may mask lines, and in whose sessions.
pub struct Requester<'a> {
    caller: &'a Caller,
    permission: Permission,
}

impl<'a> Requester<'a> {
    pub fn owner(Person(caller): &'a Person) -> Self {
        Self { caller, permission: Permission::Owner }
    }

    pub fn admin(Admin(caller): &'a Admin) -> Self {
        Self { caller, permission: Permission::Admin }
    }

    pub async fn preview(&self, redactions: &Redactions, target: &Target) -> Result<MaskPreview> {
        keys::load(&redactions.db, &redactions.objects).await?;
        let mut tx = redactions.db.begin(self.caller.org).await?;
        let plan =
            Plan::new(&redactions.objects, &mut tx, self.caller, target, self.permission).await?;
        preview(&redactions.objects, &redactions.reads, &mut tx, self.caller, &plan).await
    }

    /// With the id of a preview, it refuses to do anything but what that showed.
    pub async fn mask(
        &self,
        redactions: &Redactions,
        target: &Target,
        previewed: Option<&str>,
    ) -> Result<Redaction> {
        let Self { caller, permission } = *self;
        let keys = keys::load(&redactions.db, &redactions.objects).await?;
        let mut tx = redactions.db.begin(caller.org).await?;
        // A line's hash would not match if a job changed the line meanwhile.
        redactions::lock(&mut tx).await?;
        let mut plan = Plan::new(&redactions.objects, &mut tx, caller, target, permission).await?;
        if let Some(previewed) = previewed
            && preview(&redactions.objects, &redactions.reads, &mut tx, caller, &plan).await?.id
                != previewed
        {
            let detail = "the text has changed since the preview, so nothing was masked";
            return Err(Code::Conflict.because(detail, "preview it again").into());
        }
        let reaches_others = permission == Permission::Admin;
        if reaches_others && target.all_copies {
            plan.add_unreadable_copies(&redactions.objects, &mut tx, caller).await?;
        }

        let sessions_to_mask = Vec::from_iter(plan.sessions_to_mask);
        let redaction = NewRedaction {
            scope: Some(&sessions_to_mask),
            applies_patterns: false,
            reaches_others,
        };
        let id = queue(&mut tx, caller, redaction).await?;
        for (scope, lines) in plan.fingerprints {
            let fingerprints =
                Fingerprints { lines, rules_version: redact::VERSION, ..Fingerprints::default() };
            fingerprints.encrypted(keys)?.insert(&mut tx, id, scope).await?;
        }
        for session in plan.damaged {
            MaskCounts { unreadable: 1, ..MaskCounts::none_in(session) }
                .insert(&mut tx, id)
                .await?;
        }
        let copies = if target.all_copies { ", and its copies" } else { "" };
        let what = format!("message {}{copies}", target.number);
        // The audit log omits the sessions with copies, because admins may be unable to read those.
        Action::Redact.by(caller).about(what).on(&[plan.session]).commit(tx).await?;
        state(redactions, caller, &id.to_string()).await
    }
}

/// Masks a value, such as a leaked secret, wherever it is stored now or arrives later.
pub async fn value(
    redactions: &Redactions,
    Admin(admin): &Admin,
    value: &str,
) -> Result<Redaction> {
    let value = value.trim_start_matches('\u{feff}').trim();
    if !(MIN_VALUE_BYTES..=MAX_VALUE_BYTES).contains(&value.len()) || is_ordinary_text(value) {
        let hint =
            format!("give the secret itself, of {MIN_VALUE_BYTES} to {MAX_VALUE_BYTES} bytes");
        return Err(Code::BadRequest
            .because("that value is too short, too long or too ordinary to mask", hint)
            .into());
    }
    let unix = value.replace("\r\n", "\n");
    let forms = BTreeSet::from([unix.replace('\n', "\r\n"), unix, value.into()]);
    let fingerprint = |form: &String| ValueFingerprint::of(HashKey::of(admin.org), form.as_bytes());
    let fingerprints = Fingerprints {
        values: forms.iter().filter_map(fingerprint).collect(),
        ..Fingerprints::default()
    };
    let stored = fingerprints.encrypted(keys::load(&redactions.db, &redactions.objects).await?)?;

    let mut tx = redactions.db.begin(admin.org).await?;
    let redaction = NewRedaction { scope: None, applies_patterns: false, reaches_others: true };
    let id = queue(&mut tx, admin, redaction).await?;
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
    let redaction = NewRedaction { scope: None, applies_patterns: true, reaches_others: true };
    let id = queue(&mut tx, admin, redaction).await?;
    Action::Redact.by(admin).about("the patterns, everywhere").commit(tx).await?;
    state(redactions, admin, &id.to_string()).await
}

async fn queue(tx: &mut TenantTx, caller: &Caller, redaction: NewRedaction<'_>) -> Result<Uuid> {
    let id = Uuid::new_v4();
    policy::lock_exclusive(tx).await?;
    redaction.queue(tx, id, Some(caller.user)).await?;
    Ok(id)
}

/// How far a redaction has come, for whoever asked for it or an admin.
pub async fn state(redactions: &Redactions, caller: &Caller, id: &str) -> Result<Redaction> {
    report::state(
        &redactions.db,
        &redactions.reads,
        redactions.indexes.purged_with_copy(&redactions.db, caller.org).await?,
        caller,
        id,
    )
    .await
}
