//! Makes a form act once, however often a browser sends it and whichever servers receive it.

use std::time::Duration;

use maud::{Markup, PreEscaped};
use rookery_accounts::form_submissions::{self, SubmissionKey};
use rookery_common::cipher::Cipher;
use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_db::Db;
use rookery_protocol::{Code, Problem};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

/// How long a repeat waits for the first submission's outcome.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub type Outcome = Result<Markup, Problem>;

/// One sending of one form.
pub struct Submission {
    key: SubmissionKey,
    cipher: Cipher,
}

impl Submission {
    /// Fields can hold a password and an outcome a token, so both are keyed by the login's token.
    pub fn new(org: OrgId, id: Uuid, login_token: &str, fields: &[u8]) -> Result<Self> {
        let hash_key = blake3::derive_key("rookery console fields", login_token.as_bytes());
        let fields_hash = blake3::keyed_hash(&hash_key, fields).into();
        Ok(Self {
            key: SubmissionKey { org, form_id: id, fields_hash },
            cipher: Cipher::new("rookery console outcome", login_token.as_bytes())?,
        })
    }

    /// Runs the action, unless the same form was sent before: then this gives that one's outcome.
    pub async fn run_once(&self, db: &Db, action: impl Future<Output = Result<Markup>>) -> Outcome {
        if !form_submissions::claim(db, &self.key).await.map_err(Error::for_client)? {
            return self.earlier_outcome(db).await.map_err(Error::for_client)?;
        }
        let outcome = action.await.map_err(Error::for_client);
        if let Err(error) = self.store(db, &outcome).await {
            tracing::warn!(%error, "the outcome of a form was not stored");
        }
        outcome
    }

    async fn store(&self, db: &Db, outcome: &Outcome) -> Result<()> {
        let encrypted = self.cipher.encrypt(&outcome.as_ref().map(|notice| &notice.0))?;
        form_submissions::store_outcome(db, &self.key, &encrypted).await
    }

    async fn earlier_outcome(&self, db: &Db) -> Result<Outcome> {
        let deadline = Instant::now() + OUTCOME_TIMEOUT;
        while Instant::now() < deadline {
            let earlier = form_submissions::find(db, &self.key).await?;
            // An old outcome may no longer be true.
            let earlier = earlier.filter(|earlier| earlier.is_recent).ok_or_else(already_sent)?;
            if let Some(encrypted) = earlier.outcome {
                let outcome: Result<String, Problem> =
                    self.cipher.decrypt(&encrypted).ok_or_else(already_sent)?;
                return Ok(outcome.map(PreEscaped));
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(Err(Code::Unavailable.because(
            "this form was sent twice, and the first one has not finished",
            "reload the page in a while to see whether it took effect",
        )))
    }
}

fn already_sent() -> Problem {
    Code::Conflict.because(
        "this form was sent before and is out of date, so nothing was done now",
        "check this page, and use its form if you still want the change",
    )
}
