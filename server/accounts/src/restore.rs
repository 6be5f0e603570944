//! What the access record, a restore and the review after a restore write to this crate's tables.
//!
//! An organization's `replay_since` is set until the access record has been replayed into it. Its
//! `review_since` is set while it is closed for a review.

use rookery_common::error::Result;
use rookery_common::ids::UserId;
use rookery_db::{TenantTx, Time};
use serde_json::Value;
use sqlx::PgConnection;

/// Stores the time of the newest note in the access record, so that a restore notices if it is missing.
pub async fn mark_access_recorded(tx: &mut TenantTx, recorded_at: Time) -> Result<()> {
    sqlx::query!(
        "update orgs set access_recorded_at = $1 where id = current_org()",
        recorded_at as _
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Has every index rebuilt, and every device ask again what the server holds. It runs before the
/// database is migrated, so it must work on every earlier schema.
pub async fn start_new_epochs(connection: &mut PgConnection) -> Result<()> {
    sqlx::query!("update orgs set epoch = gen_random_uuid()").execute(connection).await?;
    Ok(())
}

/// Marks every organization as needing the changes of access that were made after `since`.
pub async fn require_replay(
    connection: &mut PgConnection,
    since: Time,
    needs_review: bool,
) -> Result<()> {
    sqlx::query!(
        "update orgs
         set replay_since = $1, reviewer_id = null,
             review_since = coalesce(review_since, case when $2 then $1::timestamptz end)",
        since as _,
        needs_review,
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// Takes the secret from a recorded row of `oidc_providers`, if that is the same provider.
pub async fn fill_in_client_secret(tx: &mut TenantTx, provider: &Value) -> Result<()> {
    sqlx::query!(
        "update oidc_providers set client_secret = $1 ->> 'client_secret'
         where org_id = current_org() and client_secret is null
           and issuer = $1::jsonb ->> 'issuer' and client_id = $1 ->> 'client_id'",
        provider,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Names these devices after their ids until their rows are replayed. Names are unique, and two
/// devices may have swapped theirs.
pub async fn free_device_names(tx: &mut TenantTx, ids: &[&str]) -> Result<()> {
    sqlx::query!("update devices set name = id::text where id = any($1::text[]::uuid[])", ids as _)
        .execute(tx.conn())
        .await?;
    Ok(())
}

/// Ends the replay, and closes the organization unless the record was complete. Returns whether it
/// is now closed, which it may also have been before the backup.
pub async fn finish_replay(tx: &mut TenantTx, was_complete: bool) -> Result<bool> {
    let is_closed = sqlx::query_scalar!(
        r#"update orgs
           set review_since = coalesce(review_since, case when not $1 then replay_since end),
               replay_since = null
           where id = current_org()
           returning review_since is not null as "is_closed!""#,
        was_complete,
    );
    Ok(is_closed.fetch_one(tx.conn()).await?)
}

/// Ends all logins, invites and reset tokens. Without a complete record nobody can tell which of
/// them were ended after the snapshot, and each is easy to get again.
pub async fn end_short_lived_access(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!(
        "update credentials set expires_at = now()
         where org_id = current_org() and device_id is null and expires_at > now()"
    )
    .execute(tx.conn())
    .await?;
    sqlx::query!(
        "update invites set expires_at = now() where org_id = current_org() and expires_at > now()"
    )
    .execute(tx.conn())
    .await?;
    sqlx::query!(
        "update users set reset_hash = null where org_id = current_org() and reset_hash is not null"
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Returns false, and changes nothing, unless the user is an active admin.
pub async fn set_reviewer(tx: &mut TenantTx, user: UserId) -> Result<bool> {
    let updated = sqlx::query!(
        "update orgs set reviewer_id = $1
         where id = current_org()
           and exists (select from users where id = $1 and role = 'admin' and is_active)",
        user.0,
    );
    Ok(updated.execute(tx.conn()).await?.rows_affected() > 0)
}

/// Opens the organization.
pub async fn finish_review(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!(
        "update orgs set review_since = null, reviewer_id = null where id = current_org()"
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
