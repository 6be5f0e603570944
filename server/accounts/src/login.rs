//! A person's own credential.

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::{OrgId, TrustGroupId, UserId};
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::Code;
use rookery_protocol::identity::{Login, LoginRequest};

use crate::audit::Action;
use crate::browsers::Browser;
use crate::secret::{Purpose, Secret};
use crate::throttle::{Budget, guarded};
use crate::{Accounts, LoggedIn, hashing, normal_email, oidc, orgs, trust};

#[derive(sqlx::FromRow)]
struct Account {
    org_id: OrgId,
    id: UserId,
    password_hash: String,
    password_group: TrustGroupId,
}

/// A device or browser of the account's that the request comes from.
struct Known {
    id: Vec<u8>,
    group: TrustGroupId,
    /// It gives the login its group.
    is_confirmed: bool,
}

pub async fn log_in(
    accounts: &Accounts,
    address: Budget,
    request: LoginRequest,
    browser: Option<&Browser>,
) -> Result<Login> {
    let db = &accounts.db;
    let account = account(db, &request).await?;
    let known = match &account {
        Some(account) => recognize(accounts, account, &request, browser).await?,
        None => None,
    };
    let budgets = match account.as_ref().zip(known.as_ref()) {
        Some((account, known)) if known.group == account.password_group => {
            vec![Budget::of_known(account.id, &known.id)]
        }
        Some((account, _)) => vec![Budget::of_unconfirmed(account.id)],
        None => Budget::of_stranger(address, &request.org, &request.email),
    };
    let account = guarded(db, &budgets, verify(db, account, request.password)).await?;

    let mut tx = db.begin(account.org_id).await?;
    // Again, as the requirement or a new password may have come while this one was hashed.
    oidc::refuse_passwords(&mut tx).await?;
    let unchanged = sqlx::query(
        "select from users where id = $1 and password_hash = $2 and is_active for share",
    );
    let unchanged = unchanged.bind(account.id).bind(&account.password_hash);
    unchanged.fetch_optional(tx.conn()).await?.ok_or_else(wrong)?;
    let confirmed = known.filter(|known| known.is_confirmed).map(|known| known.group);
    let groups = Vec::from_iter(confirmed.into_iter().chain([account.password_group]));
    let group = trust::senior(&mut tx, account.id, &groups).await?;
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
) -> Result<Option<Known>> {
    if let Some(browser) = browser {
        let known = browser.find(&mut accounts.db.begin(account.org_id).await?, account.id).await?;
        return Ok(known.map(|(group, is_confirmed)| Known {
            id: browser.hash().into(),
            group,
            is_confirmed,
        }));
    }
    let device = trust::holder(accounts, account.id, request.device_credential.as_deref()).await?;
    let device = device.and_then(|device| device.any_device().ok());
    Ok(device.map(|device| Known {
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
    Err(wrong().into())
}

fn wrong() -> rookery_protocol::Problem {
    Code::Unauthorized
        .because("the organization, e-mail address or password is wrong", "check all three")
}

pub(super) enum Origin {
    Password,
    /// With a time, the login stands in for the password shortly after it.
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
    let Time(expires_at) = sqlx::query_scalar(
        "with expired as (delete from credentials where user_id = $2 and expires_at < now())
         insert into credentials (secret_hash, user_id, expires_at, is_from_provider, signed_in_at, trust_group, browser_hash)
         values ($1, $2, now() + interval '24 hours', $3, $4, $5, $6) returning expires_at",
    )
    .bind(secret.hash())
    .bind(user)
    .bind(is_from_provider)
    .bind(signed_in_at)
    .bind(group)
    .bind(browser.map(Browser::hash))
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
    let end = sqlx::query("delete from credentials where secret_hash = $1 and device_id is null");
    end.bind(secret.hash()).execute(tx.conn()).await?;
    tx.commit().await
}

async fn account(db: &Db, request: &LoginRequest) -> Result<Option<Account>> {
    let (Some(org), Ok(email)) =
        (orgs::find(db, &request.org).await?, normal_email(&request.email))
    else {
        return Ok(None);
    };
    let mut tx = db.begin(org).await?;
    oidc::refuse_passwords(&mut tx).await?;
    let query = "select org_id, id, password_hash, coalesce(password_group, id) as password_group from users
        where org_id = $1 and email = $2 and is_active and password_hash is not null";
    Ok(sqlx::query_as(query).bind(org).bind(email).fetch_optional(tx.conn()).await?)
}

pub async fn log_out(db: &Db, LoggedIn(person): &LoggedIn) -> Result<()> {
    let mut tx = db.begin(person.org).await?;
    sqlx::query("delete from credentials where id = $1")
        .bind(person.credential)
        .execute(tx.conn())
        .await?;
    Action::Logout.by(person).commit(tx).await
}
