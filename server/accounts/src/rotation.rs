//! A device's credential is replaced daily.
//!
//! A successor bears its credential's id, its number and the server's signature. So a server that was
//! restored from an earlier backup can tell it for one of its own, and need not lock the device out.

use rookery_common::error::Result;
use rookery_common::ids::{CredentialId, random};
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::identity::Rotated;
use uuid::Uuid;

use crate::audit::Action;
use crate::caller::Class;
use crate::secret::{Purpose, Secret};
use crate::{Caller, SigningKey};

/// The old secret holds until its successor is first used, so losing the answer, or dying before
/// it is saved, costs nothing.
pub async fn offer(db: &Db, key: &SigningKey, caller: &Caller) -> Result<Rotated> {
    if !matches!(caller.class, Class::Device | Class::Service) {
        return Err(Code::Forbidden
            .because("only a device's own credential rotates", "log in or mint again")
            .into());
    }
    let id = caller.credential;
    let mut tx = db.begin(caller.org).await?;
    let count =
        "update credentials set rotations = rotations + 1 where id = $1 returning rotations";
    let number: i32 = sqlx::query_scalar(count).bind(id).fetch_one(tx.conn()).await?;
    let signed = [&id.0.as_bytes()[..], &number.to_be_bytes(), &random::<16>()?].concat();
    let rest = [&signed[..], key.sign_rotation(&signed).as_ref()].concat();
    let next = Secret::of(Purpose::Device, caller.org, &rest);
    let offer = sqlx::query("update credentials set next_hash = $2 where id = $1");
    offer.bind(id).bind(next.hash()).execute(tx.conn()).await?;
    Action::Rotate.by(caller).commit(tx).await?;
    Ok(Rotated { credential: next.reveal() })
}

/// The old secret lasts a little longer, for the device's processes that still hold it.
pub(super) async fn complete(mut tx: TenantTx, credential: CredentialId) -> Result<()> {
    let promote = sqlx::query(
        "update credentials set previous_hash = secret_hash, secret_hash = next_hash, next_hash = null, rotated_at = now()
         where id = $1 and next_hash is not null",
    );
    promote.bind(credential).execute(tx.conn()).await?;
    tx.commit().await
}

/// Takes up a successor that is later than any that the database knows. False if it bears no signature.
pub(super) async fn recall(db: &Db, key: &SigningKey, secret: &Secret) -> Result<bool> {
    let Some((id, number)) = secret.rest().and_then(|rest| verify(key, &rest)) else {
        return Ok(false);
    };
    let mut tx = db.begin(secret.org).await?;
    let offer =
        "update credentials set next_hash = $2, rotations = $3 where id = $1 and rotations < $3";
    sqlx::query(offer).bind(id).bind(secret.hash()).bind(number).execute(tx.conn()).await?;
    tx.commit().await.map(|()| true)
}

fn verify(key: &SigningKey, rest: &[u8]) -> Option<(CredentialId, i32)> {
    let (signed, signature) = rest.split_last_chunk::<64>()?;
    let (id, after) = signed.split_first_chunk()?;
    let number = i32::from_be_bytes(*after.first_chunk()?);
    key.verify_rotation(signed, signature).then_some((CredentialId(Uuid::from_bytes(*id)), number))
}
