//! A form acts once, however often a browser sends it and whichever servers get it.

use std::time::Duration;

use maud::{Markup, PreEscaped};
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
    org: OrgId,
    id: Uuid,
    fields_hash: [u8; 32],
    cipher: Cipher,
}

#[derive(sqlx::FromRow)]
struct Earlier {
    outcome: Option<Vec<u8>>,
    is_recent: bool,
}

impl Submission {
    /// Fields can hold a password and an outcome a token, so both are keyed by the login's token.
    pub fn new(org: OrgId, id: Uuid, login_token: &str, fields: &[u8]) -> Result<Self> {
        let key = blake3::derive_key("rookery console fields", login_token.as_bytes());
        Ok(Self {
            org,
            id,
            fields_hash: blake3::keyed_hash(&key, fields).into(),
            cipher: Cipher::new("rookery console outcome", login_token.as_bytes())?,
        })
    }

    /// Runs the action, unless the same form was sent before: then this gives that one's outcome.
    pub async fn run_once(&self, db: &Db, action: impl Future<Output = Result<Markup>>) -> Outcome {
        if !self.claim(db).await.map_err(Error::for_client)? {
            return self.earlier_outcome(db).await.map_err(Error::for_client)?;
        }
        let outcome = action.await.map_err(Error::for_client);
        if let Err(error) = self.store(db, &outcome).await {
            tracing::warn!(%error, "the outcome of a form was not stored");
        }
        outcome
    }

    /// False for a repeat. A row outlasts the login that could repeat it, which ends within a day.
    async fn claim(&self, db: &Db) -> Result<bool> {
        let mut tx = db.begin(self.org).await?;
        let claim = sqlx::query(
            "with expired as (
                 delete from form_submissions where org_id = current_org() and id in (
                     select id from form_submissions where org_id = current_org() and id <> $1
                     and sent_at < now() - interval '1 day' limit 100 for update skip locked)
             )
             insert into form_submissions as earlier (id, fields_hash) values ($1, $2)
             on conflict (org_id, id) do update set fields_hash = $2, outcome = null, sent_at = now()
             where earlier.fields_hash <> $2",
        );
        let claimed = claim.bind(self.id).bind(self.fields_hash).execute(tx.conn()).await?;
        tx.commit().await?;
        Ok(claimed.rows_affected() == 1)
    }

    async fn store(&self, db: &Db, outcome: &Outcome) -> Result<()> {
        let encrypted = self.cipher.encrypt(&outcome.as_ref().map(|notice| &notice.0))?;
        let mut tx = db.begin(self.org).await?;
        let store = sqlx::query(
            "update form_submissions set outcome = $3
             where org_id = current_org() and id = $1 and fields_hash = $2",
        );
        store.bind(self.id).bind(self.fields_hash).bind(encrypted).execute(tx.conn()).await?;
        tx.commit().await
    }

    async fn earlier_outcome(&self, db: &Db) -> Result<Outcome> {
        let deadline = Instant::now() + OUTCOME_TIMEOUT;
        while Instant::now() < deadline {
            let query = sqlx::query_as(
                "select outcome, sent_at > now() - interval '2 minutes' as is_recent from form_submissions
                 where org_id = current_org() and id = $1 and fields_hash = $2",
            );
            let query = query.bind(self.id).bind(self.fields_hash);
            let earlier: Option<Earlier> =
                query.fetch_optional(db.begin(self.org).await?.conn()).await?;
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
