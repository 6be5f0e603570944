//! Replaces a device's credential, which the device asks for daily.
//!
//! The new secret contains the credential's id, a sequence number and the server's signature. A
//! server that was restored from an earlier backup can therefore recognize it, and need not lock
//! the device out.

use rookery_common::error::Result;
use rookery_common::ids::{CredentialId, random};
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::identity::Rotated;
use uuid::Uuid;

use crate::audit::Action;
use crate::caller::CredentialKind;
use crate::secret::{Purpose, Secret};
use crate::{Caller, SigningKey};

/// Issues the next secret. The old one works until the new one is first used, so a device that
/// loses the answer is not locked out.
pub async fn offer(db: &Db, key: &SigningKey, caller: &Caller) -> Result<Rotated> {
    if !matches!(caller.kind, CredentialKind::Device | CredentialKind::Service) {
        return Err(Code::Forbidden
            .because("only a device's own credential rotates", "log in or mint again")
            .into());
    }
    let id = caller.credential;
    let mut tx = db.begin(caller.org).await?;
    let number = sqlx::query_scalar!(
        "update credentials set rotations = rotations + 1 where id = $1 returning rotations",
        id.0,
    )
    .fetch_one(tx.conn())
    .await?;
    let signed = [&id.0.as_bytes()[..], &number.to_be_bytes(), &random::<16>()?].concat();
    let payload = [&signed[..], key.sign_rotation(&signed).as_ref()].concat();
    let next = Secret::of(Purpose::Device, caller.org, &payload);
    sqlx::query!("update credentials set next_hash = $2 where id = $1", id.0, next.hash())
        .execute(tx.conn())
        .await?;
    Action::Rotate.by(caller).commit(tx).await?;
    Ok(Rotated { credential: next.reveal() })
}

/// Makes the offered secret the current one. The old one works a little longer, for the device's
/// processes that still hold it.
pub(super) async fn complete(mut tx: TenantTx, credential: CredentialId) -> Result<()> {
    sqlx::query!(
        "update credentials
         set previous_hash = secret_hash, secret_hash = next_hash, next_hash = null, rotated_at = now()
         where id = $1 and next_hash is not null",
        credential.0,
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await
}

/// Accepts a signed secret that is newer than any that the database knows, as happens after a
/// restore. Returns false if the secret has no valid signature.
pub(super) async fn adopt_signed(db: &Db, key: &SigningKey, secret: &Secret) -> Result<bool> {
    let Some((id, number)) = secret.payload().and_then(|payload| verify(key, &payload)) else {
        return Ok(false);
    };
    let mut tx = db.begin(secret.org).await?;
    sqlx::query!(
        "update credentials set next_hash = $2, rotations = $3 where id = $1 and rotations < $3",
        id.0,
        secret.hash(),
        number,
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await.map(|()| true)
}

fn verify(key: &SigningKey, payload: &[u8]) -> Option<(CredentialId, i32)> {
    let (signed, signature) = payload.split_last_chunk::<64>()?;
    let (id, after) = signed.split_first_chunk()?;
    let number = i32::from_be_bytes(*after.first_chunk()?);
    key.verify_rotation(signed, signature).then_some((CredentialId(Uuid::from_bytes(*id)), number))
}
