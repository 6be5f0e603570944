//! Invites, and trading one for a device's credential.

use rookery_protocol::admin::{Invite, InviteRequest};
use rookery_protocol::identity::{EnrollRequest, EnrollToken, Enrolled, Role};
use rookery_protocol::{Code, text};

use super::secret::{Purpose, Secret};
use super::{Admin, normal_email, password};
use crate::app::App;
use crate::db::{Db, TenantTx, Time};
use crate::error::{Error, Result};
use crate::ids::{DeviceId, UserId};

pub async fn invite(app: &App, Admin(admin): &Admin, request: &InviteRequest) -> Result<Invite> {
    let mut tx = app.db.begin(admin.org).await?;
    let invite = issue(&mut tx, request, &app.public_url).await?;
    tx.commit().await?;
    Ok(invite)
}

pub async fn issue(tx: &mut TenantTx, request: &InviteRequest, url: &str) -> Result<Invite> {
    let secret = Secret::generate(Purpose::Invite, tx.org())?;
    let Time(expires_at) = sqlx::query_scalar(
        "insert into invites (secret_hash, email, role, expires_at)
         values ($1, $2, $3, now() + interval '7 days') returning expires_at",
    )
    .bind(secret.hash())
    .bind(normal_email(&request.email)?)
    .bind(request.role.as_str())
    .fetch_one(tx.conn())
    .await?;
    let token = EnrollToken { url: url.into(), pin: None, secret: secret.reveal() };
    Ok(Invite { enroll_token: token.to_string(), expires_at })
}

#[derive(sqlx::FromRow)]
struct OpenInvite {
    email: String,
    #[sqlx(try_from = "String")]
    role: Role,
    user_id: Option<UserId>,
}

/// A refusal leaves the token unused.
pub async fn enroll(db: &Db, request: EnrollRequest) -> Result<Enrolled> {
    let token: EnrollToken = request.token.parse()?;
    let secret = Secret::parse(&token.secret).ok_or_else(spent)?;
    // Hash between transactions, so that no connection waits on it.
    let invite = open_invite(&mut db.begin(secret.org).await?, &secret).await?;
    let password_hash = match (invite.user_id, request.password) {
        (Some(_), _) => None,
        (None, Some(password)) => Some(password::hash(password).await?),
        (None, None) => {
            let detail = format!("{} is new here and needs a password", invite.email);
            let hint = "enroll at a terminal, or pipe one in with `--password-stdin`";
            return Err(Code::PasswordRequired.because(detail, hint).into());
        }
    };

    let mut tx = db.begin(secret.org).await?;
    let invite = open_invite(&mut tx, &secret).await?;
    let user = match (invite.user_id, password_hash) {
        (Some(user), _) => user,
        (None, Some(hash)) => add_user(&mut tx, &invite.email, invite.role, &hash).await?,
        (None, None) => return Err(spent()),
    };
    let spend = sqlx::query("update invites set used_at = now() where secret_hash = $1");
    spend.bind(secret.hash()).execute(tx.conn()).await?;
    let device = issue_device(&mut tx, user, &request.device_name, None).await?;
    tx.commit().await?;
    Ok(device)
}

pub(super) async fn issue_device(
    tx: &mut TenantTx,
    user: UserId,
    name: &str,
    expires_at: Option<jiff::Timestamp>,
) -> Result<Enrolled> {
    let (device, device_name) = add_device(tx, user, name).await?;
    let credential = Secret::generate(Purpose::Device, tx.org())?;
    let (instance, org, email) = sqlx::query_as(
        "with issued as (
             insert into credentials (secret_hash, user_id, device_id, expires_at) values ($1, $2, $3, $4)
         )
         select instance.id, orgs.slug, users.email from instance, orgs, users
         where orgs.id = current_org() and users.id = $2",
    )
    .bind(credential.hash())
    .bind(user)
    .bind(device)
    .bind(expires_at.map(Time))
    .fetch_one(tx.conn())
    .await?;
    Ok(Enrolled {
        instance,
        org,
        email,
        device_id: device.0,
        device_name,
        credential: credential.reveal(),
    })
}

async fn open_invite(tx: &mut TenantTx, secret: &Secret) -> Result<OpenInvite> {
    let query = sqlx::query_as(
        "select i.email, i.role, u.id as user_id
         from invites i left join users u on u.org_id = i.org_id and u.email = i.email
         where i.secret_hash = $1 and i.used_at is null and i.expires_at > now()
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
    user.ok_or_else(|| {
        Code::Conflict.because(format!("{email} has just joined"), "enroll again").into()
    })
}

/// Names are unique for each person: a second `laptop` becomes `laptop-2`.
async fn add_device(tx: &mut TenantTx, user: UserId, wanted: &str) -> Result<(DeviceId, String)> {
    let words = text::prefix(wanted, 60).split(|c: char| !c.is_alphanumeric() && !"._".contains(c));
    let wanted = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let wanted = if wanted.is_empty() { "device".into() } else { wanted };
    let (mut name, mut attempt) = (wanted.clone(), 1);
    loop {
        let insert = sqlx::query_scalar(
            "insert into devices (user_id, name) values ($1, $2) on conflict do nothing returning id",
        );
        if let Some(id) = insert.bind(user).bind(&name).fetch_optional(tx.conn()).await? {
            return Ok((id, name));
        }
        attempt += 1;
        name = format!("{wanted}-{attempt}");
    }
}
