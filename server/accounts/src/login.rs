//! Logs people in and out. A login is a person's own credential, and lasts for a day.

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::{OrgId, TrustGroupId, UserId};
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::Code;
use rookery_protocol::identity::{Login, LoginRequest};

use crate::audit::Action;
use crate::browsers::Browser;
use crate::names::normalize_email;
use crate::secret::{Purpose, Secret};
use crate::throttle::{Budget, throttled};
use crate::{Accounts, LoggedIn, hashing, oidc, orgs, trust};

struct Account {
    org_id: OrgId,
    id: UserId,
    password_hash: String,
    password_group: TrustGroupId,
}

/// A device or browser of the account's that the request comes from.
struct KnownClient {
    id: Vec<u8>,
    group: TrustGroupId,
    /// Only a confirmed client passes its trust group on to the login.
    is_confirmed: bool,
}

pub async fn log_in(
    accounts: &Accounts,
    address: Budget,
    request: LoginRequest,
    browser: Option<&Browser>,
) -> Result<Login> {
    let db = &accounts.db;
    let account = find_account(db, &request).await?;
    let known = match &account {
        Some(account) => recognize(accounts, account, &request, browser).await?,
        None => None,
    };
    let budgets = match account.as_ref().zip(known.as_ref()) {
        Some((account, known)) if known.group == account.password_group => {
            vec![Budget::of_known_client(account.id, &known.id)]
        }
        Some((account, _)) => vec![Budget::of_unconfirmed(account.id)],
        None => Budget::of_unknown_client(address, &request.org, &request.email),
    };
    let account = throttled(db, &budgets, verify(db, account, request.password)).await?;

    let mut tx = db.begin(account.org_id).await?;
    // Single sign-on may have become required, or the password changed, during the hashing.
    oidc::refuse_passwords(&mut tx).await?;
    sqlx::query_scalar!(
        "select id from users where id = $1 and password_hash = $2 and is_active for share",
        account.id.0,
        account.password_hash,
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(wrong_login)?;
    let confirmed = known.filter(|known| known.is_confirmed).map(|known| known.group);
    let groups = Vec::from_iter(confirmed.into_iter().chain([account.password_group]));
    let group = trust::choose_group(&mut tx, account.id, &groups).await?;
    if let Some(browser) = browser {
        browser.note_password(&mut tx, account.id, group).await?;
    }
    issue(tx, account.id, group, Origin::Password, browser).await
}

async fn recognize(
    accounts: &Accounts,
    account: &Account,
    request: &LoginRequest,
    browser: Option<&Browser>,
) -> Result<Option<KnownClient>> {
    if let Some(browser) = browser {
        let known = browser.find(&mut accounts.db.begin(account.org_id).await?, account.id).await?;
        return Ok(known.map(|(group, is_confirmed)| KnownClient {
            id: browser.hash(),
            group,
            is_confirmed,
        }));
    }
    let device =
        trust::authenticate_as(accounts, account.id, request.device_credential.as_deref()).await?;
    let device = device.and_then(|device| device.any_device().ok());
    Ok(device.map(|device| KnownClient {
        id: device.id.0.into(),
        group: device.viewer.group,
        is_confirmed: true,
    }))
}

async fn verify(db: &Db, account: Option<Account>, password: String) -> Result<Account> {
    let hash = account.as_ref().map(|account| account.password_hash.clone());
    match (hashing::verify(password, hash).await?, account) {
        (true, Some(account)) => return Ok(account),
        (false, Some(account)) => {
            Action::LoginFailure.by(account.id).commit(db.begin(account.org_id).await?).await?;
        }
        (_, None) => {}
    }
    Err(wrong_login().into())
}

fn wrong_login() -> rookery_protocol::Problem {
    Code::Unauthorized
        .because("the organization, e-mail address or password is wrong", "check all three")
}

pub(super) enum Origin {
    Password,
    /// For a few minutes after `signed_in_at`, the login can do what needs a password.
    Provider {
        signed_in_at: Option<Timestamp>,
    },
}

pub(super) async fn issue(
    mut tx: TenantTx,
    user: UserId,
    group: TrustGroupId,
    origin: Origin,
    browser: Option<&Browser>,
) -> Result<Login> {
    let secret = Secret::generate(Purpose::Login, tx.org())?;
    let (is_from_provider, signed_in_at) = match origin {
        Origin::Password => (false, None),
        Origin::Provider { signed_in_at } => {
            (true, signed_in_at.map(|at| Time(at.min(Timestamp::now()))))
        }
    };
    let Time(expires_at) = sqlx::query_scalar!(
        r#"with expired as (delete from credentials where user_id = $2 and expires_at < now())
           insert into credentials
               (secret_hash, user_id, expires_at, is_from_provider, signed_in_at, trust_group, browser_hash)
           values ($1, $2, now() + interval '24 hours', $3, $4, $5, $6)
           returning expires_at as "expires_at!""#,
        secret.hash(),
        user.0,
        is_from_provider,
        signed_in_at,
        group.0,
        browser.map(Browser::hash),
    )
    .fetch_one(tx.conn())
    .await?;
    Action::Login
        .by(user)
        .about(if is_from_provider { "through the provider" } else { "" })
        .commit(tx)
        .await?;
    Ok(Login { token: secret.reveal(), expires_at })
}

/// Ends a browser's earlier login, which nobody could log out of once its cookie is overwritten.
pub async fn end_replaced(db: &Db, token: Option<String>) -> Result<()> {
    let Some(secret) = token.as_deref().and_then(Secret::parse) else { return Ok(()) };
    let mut tx = db.begin(secret.org).await?;
    sqlx::query!(
        "delete from credentials where secret_hash = $1 and device_id is null",
        secret.hash()
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await
}

async fn find_account(db: &Db, request: &LoginRequest) -> Result<Option<Account>> {
    let (Some(org), Ok(email)) =
        (orgs::find(db, &request.org).await?, normalize_email(&request.email))
    else {
        return Ok(None);
    };
    let mut tx = db.begin(org).await?;
    oidc::refuse_passwords(&mut tx).await?;
    let account = sqlx::query_as!(
        Account,
        r#"select org_id, id, password_hash as "password_hash!",
               coalesce(password_group, id) as "password_group!: TrustGroupId"
           from users
           where org_id = $1 and email = $2 and is_active and password_hash is not null"#,
        org.0,
        email,
    );
    Ok(account.fetch_optional(tx.conn()).await?)
}

pub async fn log_out(db: &Db, LoggedIn(person): &LoggedIn) -> Result<()> {
    let mut tx = db.begin(person.org).await?;
    sqlx::query!("delete from credentials where id = $1", person.credential.0)
        .execute(tx.conn())
        .await?;
    Action::Logout.by(person).commit(tx).await
}
