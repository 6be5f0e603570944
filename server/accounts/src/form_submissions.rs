//! Remembers which console forms were sent, so that a form which is sent twice acts once.

use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;
use uuid::Uuid;

/// Identifies one form with one set of values.
pub struct SubmissionKey {
    pub org: OrgId,
    pub form_id: Uuid,
    pub fields_hash: [u8; 32],
}

pub struct StoredSubmission {
    /// The encrypted outcome, once the action has finished.
    pub outcome: Option<Vec<u8>>,
    pub is_recent: bool,
}

/// Records a submission, and returns false if it is a repeat. Rows are kept for a day, which is as
/// long as the login that could repeat one lasts.
pub async fn claim(db: &Db, key: &SubmissionKey) -> Result<bool> {
    let mut tx = db.begin(key.org).await?;
    let claimed = sqlx::query!(
        "with expired as (
             delete from form_submissions where org_id = current_org() and id in (
                 select id from form_submissions
                 where org_id = current_org() and id <> $1 and sent_at < now() - interval '1 day'
                 limit 100 for update skip locked)
         )
         insert into form_submissions as earlier (id, fields_hash) values ($1, $2)
         on conflict (org_id, id) do update set fields_hash = $2, outcome = null, sent_at = now()
         where earlier.fields_hash <> $2",
        key.form_id,
        &key.fields_hash[..],
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await?;
    Ok(claimed.rows_affected() == 1)
}

pub async fn store_outcome(db: &Db, key: &SubmissionKey, encrypted: &[u8]) -> Result<()> {
    let mut tx = db.begin(key.org).await?;
    sqlx::query!(
        "update form_submissions set outcome = $3
         where org_id = current_org() and id = $1 and fields_hash = $2",
        key.form_id,
        &key.fields_hash[..],
        encrypted,
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await
}

pub async fn find(db: &Db, key: &SubmissionKey) -> Result<Option<StoredSubmission>> {
    let stored = sqlx::query_as!(
        StoredSubmission,
        r#"select outcome, sent_at > now() - interval '2 minutes' as "is_recent!"
           from form_submissions
           where org_id = current_org() and id = $1 and fields_hash = $2"#,
        key.form_id,
        &key.fields_hash[..],
    );
    Ok(stored.fetch_optional(db.begin(key.org).await?.conn()).await?)
}
