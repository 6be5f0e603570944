//! From a bearer token to a caller. Every request asks the database, so revoking takes hold at once.

use rookery_common::error::Result;
use rookery_common::ids::{CredentialId, DeviceId, TrustGroupId, UserId};
use rookery_db::{Db, Time};
use rookery_protocol::identity::Role;
use rookery_protocol::{Code, Problem};

use crate::caller::Class;
use crate::secret::Secret;
use crate::trust::LockedSide;
use crate::{Caller, SigningKey, Viewer, rotation};

#[derive(sqlx::FromRow)]
struct Row {
    id: CredentialId,
    user_id: UserId,
    #[sqlx(try_from = "String")]
    role: Role,
    is_service: bool,
    is_active: bool,
    device_id: Option<DeviceId>,
    is_revoked: bool,
    is_from_provider: bool,
    trust_group: TrustGroupId,
    has_other_groups: bool,
    locked_side: Option<LockedSide>,
    expires_at: Option<Time>,
    /// It is the successor that a rotation offered, in use for the first time.
    is_next: Option<bool>,
}

pub async fn authenticate(db: &Db, key: &SigningKey, bearer: Option<&str>) -> Result<Caller> {
    let bearer = bearer
        .ok_or_else(|| Code::Unauthorized.because("the request has no bearer token", "send one"))?;
    let secret = Secret::parse(bearer);
    let claims = key.verify(bearer);
    let org = claims
        .as_ref()
        .map(|it| it.org())
        .or(secret.as_ref().map(|it| it.org))
        .ok_or_else(unknown)?;
    let secret = secret.filter(|_| claims.is_none());
    let find = || {
        sqlx::query_as::<_, Row>("select * from find_credential($1, $2, $3, $4)")
            .bind(org)
            .bind(secret.as_ref().map(Secret::hash))
            .bind(claims.as_ref().map(|it| it.parent()))
            .bind(claims.as_ref().map(|it| it.device()))
            .fetch_optional(db.outside_tenants())
    };
    let row = match (find().await?, &secret) {
        (None, Some(secret)) if rotation::recall(db, key, secret).await? => find().await?,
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
        rotation::complete(db.begin(org).await?, row.id).await?;
    }
    let (class, device) = match (claims, row.device_id) {
        (Some(claims), _) => (Class::Minted(claims.scopes.clone()), Some(claims.device())),
        (None, None) => (Class::Login, None),
        (None, device) => (if row.is_service { Class::Service } else { Class::Device }, device),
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
        class,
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
