//! Masks the text that is stored outside the archive, one column at a time.

use std::collections::HashMap;
use std::time::Instant;

use futures_util::TryStreamExt;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_masks::Masks;
use rookery_masks::finds::MaskCounts;
use rookery_masks::redactions::Job;
use rookery_protocol::redact::Syntax;
use sqlx::AssertSqlSafe;

use super::job::{STEP_DURATION, load_masks};

struct Column {
    table: &'static str,
    name: &'static str,
    content: Content,
    /// The column that names a row's session. Finds in other rows are reported to nobody.
    session: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    /// Text that is unique among the rows that agree in the named column, and must stay so when it is
    /// masked. It is compared with no other rows, since the result would reveal what those hold.
    UniqueWithin(&'static str),
    Text,
    Json,
}

const fn column(
    table: &'static str,
    name: &'static str,
    content: Content,
    session: Option<&'static str>,
) -> Column {
    Column { table, name, content, session }
}

/// Every column of free text that is not derived from the archive. A feature that stores text
/// lists it here, and passes new text through [`Masks`]. An unfinished job stores its position in
/// this list, so add new columns at the end.
const COLUMNS: &[Column] = {
    use Content::{Json, Text, UniqueWithin};
    &[
        column("flows", "document", Json, Some("record_id")),
        column("flows", "diff", Text, Some("record_id")),
        column("mail", "body", Text, None),
        column("mail", "key", UniqueWithin("sender_id"), None),
        column("acceptances", "repo", Text, None),
        column("acceptances", "repo_pattern", Text, None),
        column("devices", "name", UniqueWithin("user_id"), None),
        column("sources", "path", Text, Some("session_id")),
        column("places", "directory", UniqueWithin("session_id"), Some("session_id")),
        column("places", "resolved", Text, Some("session_id")),
        column("places", "worktree", Text, Some("session_id")),
        column("places", "checkout", Text, Some("session_id")),
        column("places", "remote", Text, Some("session_id")),
        column("sessions", "name", UniqueWithin("device_id"), Some("id")),
        column("sessions", "cwd", Text, Some("id")),
        column("sessions", "repo", Text, Some("id")),
        column("audit", "detail", Text, None),
        column("places", "real_remote", Text, Some("session_id")),
        column("sessions", "recorded_repo", Text, Some("id")),
        // A resolved name may come from another session, so these finds are reported to nobody.
        column("places", "repo", Text, None),
        column("repo_claims", "repo", Text, None),
        column("repo_claims", "former_name", Text, None),
        column("lessons", "text", Text, None),
        column("lessons", "command", Text, None),
        column("lessons", "files", Json, None),
        column("lessons", "repo", Text, None),
        column("audit", "device_name", Text, None),
    ]
};

/// The columns are masked twice.
#[derive(Clone, Copy)]
pub enum Round {
    /// This comes before the archive, because closing a flow copies its document into the archive.
    First = 1,
    /// This catches text that was on its way into a column during the first round.
    Second = 2,
}

impl Round {
    pub fn is_unfinished(self, job: &Job) -> bool {
        job.scope.is_none() && (job.columns_done as usize) < self as usize * COLUMNS.len()
    }
}

/// Stops at the first column that it changes, so that it never locks rows of two tables.
pub async fn step(tx: &mut TenantTx, job: &mut Job, round: Round) -> Result<()> {
    let started = Instant::now();
    let masks = load_masks(tx, job).await?;
    while round.is_unfinished(job) && started.elapsed() < STEP_DURATION {
        let column = &COLUMNS[job.columns_done as usize % COLUMNS.len()];
        let pass = column.mask(tx, &masks).await?;
        job.columns_done += i32::from(pass.is_complete);
        for session in pass.masked.iter().flatten() {
            MaskCounts { masks: 1, ..MaskCounts::none_in(*session) }.insert(tx, job.id).await?;
        }
        if !pass.masked.is_empty() {
            break;
        }
    }
    Ok(())
}

struct Pass {
    /// The session of each row that was masked.
    masked: Vec<Option<SessionId>>,
    /// False if a row was rewritten between being read and being masked, so that it may still hold the text.
    is_complete: bool,
}

#[expect(clippy::disallowed_methods, reason = "the table and the column are data")]
impl Column {
    async fn mask(&self, tx: &mut TenantTx, masks: &Masks) -> Result<Pass> {
        let mut pass = Pass { masked: Vec::new(), is_complete: true };
        for (text, rows) in self.find(tx, masks).await? {
            let updated = self.replace(tx, &text, self.masked(masks, &text)).await?;
            pass.is_complete &= updated >= rows.len();
            pass.masked.extend(rows.into_iter().take(updated));
        }
        Ok(pass)
    }

    /// Returns how many rows had the text.
    async fn replace(&self, tx: &mut TenantTx, text: &str, mut masked: String) -> Result<usize> {
        let Self { table, name, .. } = self;
        let mut update = format!(
            "update {table} t set {name} = $2 where org_id = current_org() and {name} = $1"
        );
        if let Content::UniqueWithin(scope) = self.content {
            update += &format!(
                " and not exists (select from {table} where {scope} = t.{scope} and {name} = $2)"
            );
        }
        let mut updated = 0;
        loop {
            let query = sqlx::query(AssertSqlSafe(update.as_str())).bind(text).bind(&masked);
            updated += query.execute(tx.conn()).await?.rows_affected() as usize;
            if !matches!(self.content, Content::UniqueWithin(_)) || !self.contains(tx, text).await?
            {
                return Ok(updated);
            }
            masked.push('*');
        }
    }

    fn masked(&self, masks: &Masks, text: &str) -> String {
        let syntax = if self.content == Content::Json { Syntax::Json } else { Syntax::Text };
        let mut bytes = text.as_bytes().to_vec();
        masks.apply(&mut bytes, syntax, None);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Each text that needs a mask, with the session of each row that has it.
    async fn find(
        &self,
        tx: &mut TenantTx,
        masks: &Masks,
    ) -> Result<HashMap<String, Vec<Option<SessionId>>>> {
        let Self { table, name, .. } = self;
        let session = self.session.unwrap_or("null::bigint");
        let all = format!(
            "select {name}, {session} from {table} where org_id = current_org() and {name} <> ''"
        );
        let mut rows = sqlx::query_as(AssertSqlSafe(all)).fetch(tx.conn());
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        while let Some::<(String, _)>((text, session)) = rows.try_next().await? {
            if self.masked(masks, &text) != text {
                found.entry(text).or_default().push(session);
            }
        }
        Ok(found)
    }

    async fn contains(&self, tx: &mut TenantTx, text: &str) -> Result<bool> {
        let Self { table, name, .. } = self;
        let exists = format!(
            "select exists (select from {table} where org_id = current_org() and {name} = $1)"
        );
        Ok(sqlx::query_scalar(AssertSqlSafe(exists)).bind(text).fetch_one(tx.conn()).await?)
    }
}
