//! Turns a bearer token into a caller. Every request asks the database, so a revocation takes
//! effect at once.

use rookery_common::error::Result;
use rookery_common::ids::{CredentialId, DeviceId, TrustGroupId, UserId};
use rookery_db::Db;
use rookery_protocol::identity::Role;
use rookery_protocol::{Code, Problem};

use crate::caller::CredentialKind;
use crate::secret::Secret;
use crate::tokens::Claims;
use crate::trust::LockedSide;
use crate::{Caller, SigningKey, Viewer, rotation};

pub async fn authenticate(db: &Db, key: &SigningKey, bearer: Option<&str>) -> Result<Caller> {
    let bearer = bearer
        .ok_or_else(|| Code::Unauthorized.because("the request has no bearer token", "send one"))?;
    let secret = Secret::parse(bearer);
    let claims = key.verify(bearer);
    let org = claims
        .as_ref()
        .map(Claims::org)
        .or(secret.as_ref().map(|secret| secret.org))
        .ok_or_else(unknown)?;
    let secret = secret.filter(|_| claims.is_none());
    let find = || {
        sqlx::query!(
            r#"select id as "id!: CredentialId", user_id as "user_id!: UserId", role as "role!: Role",
                   is_service as "is_service!", is_active as "is_active!", is_revoked as "is_revoked!",
                   device_id as "device_id: DeviceId", expires_at, is_next,
                   is_from_provider as "is_from_provider!", trust_group as "trust_group!: TrustGroupId",
                   has_other_groups as "has_other_groups!", locked_side as "locked_side: LockedSide"
               from find_credential($1, $2, $3, $4)"#,
            org.0,
            secret.as_ref().map(Secret::hash),
            claims.as_ref().map(Claims::parent) as _,
            claims.as_ref().map(Claims::device) as _,
        )
        .fetch_optional(db.outside_tenants())
    };
    let row = match (find().await?, &secret) {
        (None, Some(secret)) if rotation::adopt_signed(db, key, secret).await? => find().await?,
        (row, _) => row,
    };
    let row = row.ok_or_else(unknown)?;
    tracing::Span::current().record("org", tracing::field::display(org));
    if !row.is_active {
        return Err(Code::Revoked
            .because(
                "this account has been deactivated",
                "ask an admin; `rookery unenroll` clears this device",
            )
            .into());
    }
    if row.is_revoked {
        return Err(Code::Revoked
            .because(
                "this device has been revoked",
                "enroll it again with a new token, or run `rookery unenroll`",
            )
            .into());
    }
    if row.is_next == Some(true) {
        // The device has used the credential that a rotation offered, so it has saved it.
        rotation::complete(db.begin(org).await?, row.id).await?;
    }
    let (kind, device) = match (claims, row.device_id) {
        (Some(claims), _) => (CredentialKind::Minted(claims.scopes.clone()), Some(claims.device())),
        (None, None) => (CredentialKind::Login, None),
        (None, device) => {
            (if row.is_service { CredentialKind::Service } else { CredentialKind::Device }, device)
        }
    };
    let expires_at = row.expires_at.map(|time| time.0);
    Ok(Caller {
        org,
        user: row.user_id,
        viewer: Viewer {
            user: row.user_id,
            group: row.trust_group,
            has_other_groups: row.has_other_groups,
        },
        locked_side: row.locked_side,
        role: row.role,
        kind,
        device,
        credential: row.id,
        expires_at,
        is_from_provider: row.is_from_provider,
        session: None,
    })
}

fn unknown() -> Problem {
    Code::Unauthorized.because(
        "the server does not know this credential, or it has expired",
        "log in again with `rookery login`, or enroll with a new token",
    )
}
