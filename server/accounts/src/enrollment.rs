//! Trading an invite for a device's credential.

use rookery_common::error::{Error, Result};
use rookery_common::ids::{CredentialId, TrustGroupId, UserId};
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::identity::{EnrollRequest, EnrollToken, Enrolled, Role};
use rookery_protocol::{Code, text};

use crate::audit::Action;
use crate::secret::{Purpose, Secret};
use crate::{hashing, oidc, trust};

#[derive(sqlx::FromRow)]
struct OpenInvite {
    email: String,
    #[sqlx(try_from = "String")]
    role: Role,
    user_id: Option<UserId>,
    trust_group: Option<TrustGroupId>,
}

/// What an invite and the password beside it come to.
enum Entry {
    NewMember {
        password_hash: String,
    },
    /// With no group, nothing but an admin's word says that it is them.
    Member {
        user: UserId,
        group: Option<TrustGroupId>,
    },
}

/// A refusal leaves the token unused.
pub async fn enroll(db: &Db, request: EnrollRequest) -> Result<Enrolled> {
    let token: EnrollToken = request.token.parse()?;
    let secret = Secret::parse(&token.secret).ok_or_else(spent)?;
    // Hash between transactions, so that no connection waits on it.
    let invite = open_invite(&mut db.begin(secret.org).await?, &secret).await?;
    let is_passwordless = oidc::is_required(&mut db.begin(secret.org).await?).await?;
    let entry = match (invite.user_id, request.password) {
        (Some(user), Some(password)) if invite.trust_group.is_none() => {
            let group = trust::group_of_password(db, secret.org, user, password).await?;
            Entry::Member { user, group }
        }
        (Some(user), _) => Entry::Member { user, group: invite.trust_group },
        (None, _) if is_passwordless => {
            Entry::NewMember { password_hash: hashing::NO_PASSWORD.into() }
        }
        (None, Some(password)) => {
            Entry::NewMember { password_hash: hashing::hash(password).await? }
        }
        (None, None) => {
            let detail = format!("{} is new here and needs a password", invite.email);
            let hint = "enroll at a terminal, or pipe one in with `--password-stdin`";
            return Err(Code::PasswordRequired.because(detail, hint).into());
        }
    };

    let mut tx = db.begin(secret.org).await?;
    let invite = open_invite(&mut tx, &secret).await?;
    let (user, group) = match entry {
        Entry::Member { user, group: Some(group) } => (user, group),
        Entry::Member { user, group: None } => (user, trust::new_group(&mut tx, user).await?),
        Entry::NewMember { password_hash } => {
            let user = add_user(&mut tx, &invite.email, invite.role, &password_hash).await?;
            (user, trust::first_group(&mut tx, user).await?)
        }
    };
    let spend = sqlx::query("update invites set used_at = now() where secret_hash = $1");
    spend.bind(secret.hash()).execute(tx.conn()).await?;
    let device = issue_device(&mut tx, user, group, &request.device_name).await?;
    Action::AddDevice.by(user).about(&device.device_name).commit(tx).await?;
    Ok(device)
}

pub(super) async fn issue_device(
    tx: &mut TenantTx,
    user: UserId,
    group: TrustGroupId,
    name: &str,
) -> Result<Enrolled> {
    let device = add_device(tx, user, group, name, None).await?;
    let secret = Secret::generate(Purpose::Device, tx.org())?;
    let issue = sqlx::query(
        "insert into credentials (secret_hash, user_id, device_id) values ($1, $2, $3)",
    );
    issue.bind(secret.hash()).bind(user).bind(device.device_id).execute(tx.conn()).await?;
    Ok(Enrolled { credential: secret.reveal(), ..device })
}

async fn open_invite(tx: &mut TenantTx, secret: &Secret) -> Result<OpenInvite> {
    let query = sqlx::query_as(
        "select i.email, i.role, i.trust_group, u.id as user_id
         from invites i left join users u on u.org_id = i.org_id and u.email = i.email
         where i.secret_hash = $1 and i.used_at is null and i.expires_at > now()
         and u.is_active is not false
         for update of i",
    );
    query.bind(secret.hash()).fetch_optional(tx.conn()).await?.ok_or_else(spent)
}

fn spent() -> Error {
    let detail = "this enrollment token is used, expired or unknown";
    Code::Unauthorized.because(detail, "ask an admin for a new one: `rookery admin invite`").into()
}

pub(super) async fn add_user(
    tx: &mut TenantTx,
    email: &str,
    role: Role,
    hash: &str,
) -> Result<UserId> {
    let insert = sqlx::query_scalar(
        "insert into users (email, role, password_hash) values ($1, $2, $3)
         on conflict do nothing returning id",
    );
    let user = insert.bind(email).bind(role.as_str()).bind(hash).fetch_optional(tx.conn()).await?;
    let user = user.ok_or_else(|| {
        Code::Conflict.because(format!("{email} has just joined"), "enroll again")
    })?;
    trust::first_group(tx, user).await.map(|_| user)
}

pub(super) fn plain_name(wanted: &str) -> String {
    let words = text::prefix(wanted, 60).split(|c: char| !c.is_alphanumeric() && !"._".contains(c));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    if name.is_empty() { "unnamed".into() } else { name }
}

/// A device with no credential yet. Names are unique for each person: a second `laptop` becomes
/// `laptop-2`. A token's has its parent and its end in `minted`.
pub(super) async fn add_device(
    tx: &mut TenantTx,
    user: UserId,
    group: TrustGroupId,
    wanted: &str,
    minted: Option<(CredentialId, jiff::Timestamp)>,
) -> Result<Enrolled> {
    let (minted_by, expires_at) = minted.unzip();
    loop {
        let add = sqlx::query_as(
            "with names as (
                 select n, $2 || case when n > 1 then '-' || n else '' end as name
                 from generate_series(1, 1 + (select count(*) from devices where user_id = $1)) n
             ), added as (
                 insert into devices (user_id, name, expires_at, trust_group, minted_by)
                 select $1, name, $3, $4, $5 from names where name not in (select name from devices where user_id = $1)
                 order by n limit 1 on conflict do nothing returning id, name
             )
             select instance.id, orgs.slug, users.email, added.id, added.name, instance.public_key, instance.public_url
             from instance, orgs, users, added
             where orgs.id = current_org() and users.id = $1",
        );
        let added = add
            .bind(user)
            .bind(plain_name(wanted))
            .bind(expires_at.map(Time))
            .bind(group)
            .bind(minted_by)
            .fetch_optional(tx.conn())
            .await?;
        if let Some((instance, org, email, device_id, device_name, server_key, public_url)) = added
        {
            return Ok(Enrolled {
                instance,
                org,
                email,
                device_id,
                device_name,
                credential: String::new(),
                server_key,
                public_url,
            });
        }
    }
}
