//! Masks text that is already stored, and keeps it masked when it is uploaded again.
//!
//! A redaction is one request to mask a value, some lines or the policy's patterns. Its masks are
//! written into the archive, and the sessions that changed are then parsed again.

mod dry_run;
pub mod files;
pub mod finds;
pub mod fingerprints;
pub mod keys;
mod locate;
pub mod plan;
pub mod preview;
pub mod redactions;
pub mod report;
mod selection;
pub mod stored;

use std::collections::HashMap;

use rookery_common::error::{Error, Result};
use rookery_common::ids::UserId;
use rookery_db::TenantTx;
use rookery_protocol::Code;
use rookery_protocol::policy::Policy;
use rookery_protocol::redact::texts::mask_texts;
use rookery_protocol::redact::{self, Redactor, Syntax};
use rookery_protocol::sync::WorkingDirectory;

use crate::fingerprints::{HashKey, MaskedLines, ValueFingerprint, find_values};
pub use crate::plan::Target;
pub use crate::selection::Choice;

/// How many times parts of one line can be masked in turn.
const MAX_LINE_PASSES: usize = 64;

/// Everything that masks text on its way into storage.
#[derive(Clone)]
pub struct Masks {
    key: HashKey,
    redactor: Option<Redactor>,
    /// Sorted by the hashes of their prefixes.
    values: Vec<ValueFingerprint>,
    /// The key is the harness's id of a session, or `None` for all of the owner's sessions.
    lines: HashMap<Option<String>, MaskedLines>,
    /// The organization's `mask_counter` when these were read.
    pub counter: i64,
}

impl Masks {
    /// Only the values that one redaction masks, and the patterns that it applies.
    pub async fn of_redaction(
        tx: &mut TenantTx,
        redaction: uuid::Uuid,
        redactor: Option<Redactor>,
    ) -> Result<Self> {
        Ok(Self { redactor, values: stored::values(tx, Some(redaction)).await?, ..Self::none(tx) })
    }

    /// The built-in rules, the policy's patterns and all masked values. A transcript also needs
    /// [`Self::with_lines`].
    pub async fn of(tx: &mut TenantTx, policy: &Policy) -> Result<Self> {
        let counter = sqlx::query_scalar!("select mask_counter from orgs where id = current_org()")
            .fetch_one(tx.conn())
            .await?;
        let redactor = Some(policy.redactor().map_err(Error::Damaged)?);
        let values = if counter == 0 { Vec::new() } else { stored::values(tx, None).await? };
        Ok(Self { redactor, values, counter, ..Self::none(tx) })
    }

    pub(crate) fn none(tx: &TenantTx) -> Self {
        let key = HashKey::of(tx.org());
        Self { key, redactor: None, values: Vec::new(), lines: HashMap::new(), counter: 0 }
    }

    /// Adds the masked lines of these sessions of one owner, for an upload.
    pub async fn with_lines(
        mut self,
        tx: &mut TenantTx,
        owner: UserId,
        ids: &[String],
    ) -> Result<Self> {
        if self.counter == 0 {
            return Ok(self);
        }
        for row in stored::lines(tx, owner, ids).await? {
            let fingerprints = row.fingerprints;
            if fingerprints.rules_version < redact::VERSION {
                for session in row.found_in {
                    self.lines
                        .entry(Some(session))
                        .or_default()
                        .expect_changed(&fingerprints.lines);
                }
            }
            self.lines.entry(row.native_id).or_default().extend(fingerprints.lines);
        }
        Ok(self)
    }

    /// Adds the masked lines for archived bytes, in which a line matches only by its exact hash.
    pub async fn with_stored_lines(
        mut self,
        tx: &mut TenantTx,
        owner: UserId,
        ids: &[String],
    ) -> Result<Self> {
        for row in stored::lines(tx, owner, ids).await? {
            self.lines.entry(row.native_id).or_default().extend(row.fingerprints.lines);
        }
        Ok(self)
    }

    /// Returns how many masks were written.
    pub fn apply(&self, bytes: &mut [u8], syntax: Syntax, session: Option<&str>) -> usize {
        // A line was hashed with whatever masks it had at the time, so lines are tried both before
        // and after the other masks.
        let mut masks = self.mask_lines(bytes, syntax, session);
        masks += self.redactor.as_ref().map_or(0, |redactor| redactor.redact(bytes, syntax));
        masks += self.mask_values(bytes, syntax);
        masks + if masks > 0 { self.mask_lines(bytes, syntax, session) } else { 0 }
    }

    pub fn apply_to_text(&self, text: &mut String) -> usize {
        let mut bytes = std::mem::take(text).into_bytes();
        let masks = self.apply(&mut bytes, Syntax::Text, None);
        *text = String::from_utf8_lossy(&bytes).into_owned();
        masks
    }

    pub fn apply_to_directory(&self, place: &mut WorkingDirectory) {
        let WorkingDirectory { directory, resolved, worktree, checkout, remote, real_remote } =
            place;
        let optional = [resolved, worktree, checkout, remote, real_remote];
        for name in optional.into_iter().flatten().chain([directory]) {
            self.apply_to_text(name);
        }
    }

    fn mask_values(&self, bytes: &mut [u8], syntax: Syntax) -> usize {
        if self.values.is_empty() {
            return 0;
        }
        mask_texts(bytes, syntax, "value", &mut |text, spans| {
            find_values(self.key, &self.values, text, spans);
        })
    }

    fn mask_lines(&self, bytes: &mut [u8], syntax: Syntax, session: Option<&str>) -> usize {
        let Some(session) = session else { return 0 };
        let sets = [None, Some(session.to_owned())].map(|scope| self.lines.get(&scope));
        if sets.iter().all(Option::is_none) {
            return 0;
        }
        // A line that had a part masked may have been hashed again, for another part.
        let pass = |_| {
            mask_texts(bytes, syntax, "line", &mut |text, spans| {
                sets.iter().flatten().for_each(|set| set.find(self.key, text, spans));
            })
        };
        (0..MAX_LINE_PASSES).map(pass).take_while(|masks| *masks > 0).sum()
    }
}

/// A mask would change what a policy means, so a policy must not hold a masked value at all.
pub async fn refuse_masked_values(tx: &mut TenantTx, policy_json: &str) -> Result<()> {
    let masks = Masks { values: stored::values(tx, None).await?, ..Masks::none(tx) };
    if masks.mask_values(&mut policy_json.as_bytes().to_vec(), Syntax::Json) == 0 {
        return Ok(());
    }
    let hint = "take it out of the policy first; a masked value needs no pattern";
    Err(Code::Conflict.because("the policy holds a value that is to be masked", hint).into())
}
