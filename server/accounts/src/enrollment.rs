//! Exchanges an invite for a device's credential.

use rookery_common::error::{Error, Result};
use rookery_common::ids::{TrustGroupId, UserId};
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::identity::{EnrollRequest, EnrollToken, Enrolled, Role};

use crate::audit::Action;
use crate::secret::Secret;
use crate::{devices, hashing, oidc, trust, users};

struct Invite {
    email: String,
    role: Role,
    user_id: Option<UserId>,
    trust_group: Option<TrustGroupId>,
}

/// Who is enrolling, according to the invite and the password that came with it.
enum Enrollee {
    NewMember {
        password_hash: String,
    },
    /// There is no group when only an admin's invite vouches for the person.
    Member {
        user: UserId,
        group: Option<TrustGroupId>,
    },
}

/// Enrolls a device, and creates its owner's account if they are new. A refusal leaves the token
/// unused.
pub async fn enroll(db: &Db, request: EnrollRequest) -> Result<Enrolled> {
    let token: EnrollToken = request.token.parse()?;
    let secret = Secret::parse(&token.secret).ok_or_else(invalid_token)?;
    // Hash between transactions, so that no connection waits on it.
    let invite = lock_invite(&mut db.begin(secret.org).await?, &secret).await?;
    let is_passwordless = oidc::is_required(&mut db.begin(secret.org).await?).await?;
    let enrollee = match (invite.user_id, request.password) {
        (Some(user), Some(password)) if invite.trust_group.is_none() => {
            let group = trust::group_of_password(db, secret.org, user, password).await?;
            Enrollee::Member { user, group }
        }
        (Some(user), _) => Enrollee::Member { user, group: invite.trust_group },
        (None, _) if is_passwordless => {
            Enrollee::NewMember { password_hash: hashing::NO_PASSWORD.into() }
        }
        (None, Some(password)) => {
            Enrollee::NewMember { password_hash: hashing::hash(password).await? }
        }
        (None, None) => {
            let detail = format!("{} is new here and needs a password", invite.email);
            let hint = "enroll at a terminal, or pipe one in with `--password-stdin`";
            return Err(Code::PasswordRequired.because(detail, hint).into());
        }
    };

    let mut tx = db.begin(secret.org).await?;
    let invite = lock_invite(&mut tx, &secret).await?;
    let (user, group) = match enrollee {
        Enrollee::Member { user, group: Some(group) } => (user, group),
        Enrollee::Member { user, group: None } => (user, trust::new_group(&mut tx, user).await?),
        Enrollee::NewMember { password_hash } => {
            let user = users::add(&mut tx, &invite.email, invite.role, &password_hash).await?;
            (user, trust::first_group(&mut tx, user).await?)
        }
    };
    sqlx::query!("update invites set used_at = now() where secret_hash = $1", secret.hash())
        .execute(tx.conn())
        .await?;
    let device = devices::add_with_credential(&mut tx, user, group, &request.device_name).await?;
    Action::AddDevice.by(user).about(&device.device_name).commit(tx).await?;
    Ok(device)
}

async fn lock_invite(tx: &mut TenantTx, secret: &Secret) -> Result<Invite> {
    let invite = sqlx::query_as!(
        Invite,
        r#"select i.email, i.role, i.trust_group, u.id as "user_id?"
           from invites i left join users u on u.org_id = i.org_id and u.email = i.email
           where i.secret_hash = $1 and i.used_at is null and i.expires_at > now()
           and u.is_active is not false
           for update of i"#,
        secret.hash(),
    );
    invite.fetch_optional(tx.conn()).await?.ok_or_else(invalid_token)
}

fn invalid_token() -> Error {
    let detail = "this enrollment token is used, expired or unknown";
    Code::Unauthorized.because(detail, "ask an admin for a new one: `rookery admin invite`").into()
}
