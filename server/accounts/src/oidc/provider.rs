//! Lets admins show, set and remove their organization's provider.

use rookery_common::error::Result;
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::oidc::{Provider, ProviderChange, SignInMethod};

use super::callback::{self, Callback};
use super::client::{self, Client};
use super::remote::Remote;
use super::trial;
use crate::audit::Action;
use crate::{Accounts, Admin, Caller, Person, hashing, policy};

const MAX_FIELD_BYTES: usize = 1024;

/// Describes the settings for an admin, without the secret.
async fn describe(
    accounts: &Accounts,
    tx: &mut TenantTx,
    admin: &Caller,
    client: Client,
) -> Result<Provider> {
    Ok(Provider {
        redirect_url: callback::url(accounts, tx, client.callback == Callback::Shared).await?,
        trial_url: trial::url(accounts, tx, admin.user).await?,
        issuer: client.issuer,
        client_id: client.client_id,
        has_secret: client.client_secret.is_some(),
        required: client.is_required,
        trust_email: client.trusts_email,
        hosted_domain: client.hosted_domain,
    })
}

pub async fn settings(accounts: &Accounts, Admin(admin): &Admin) -> Result<Option<Provider>> {
    let mut tx = accounts.db.begin(admin.org).await?;
    let Some(client) = Client::find(&mut tx).await? else { return Ok(None) };
    describe(accounts, &mut tx, admin, client).await.map(Some)
}

/// Saves the settings, and returns those in effect. If they have a `trial_url`, they are still the
/// old ones.
pub async fn configure(
    accounts: &Accounts,
    Admin(admin): &Admin,
    change: ProviderChange,
) -> Result<Provider> {
    let is_plain =
        |field: &str| field.len() <= MAX_FIELD_BYTES && !field.contains(char::is_control);
    let domain = change.hosted_domain.as_deref().unwrap_or_default();
    let secret = change.client_secret.as_deref().unwrap_or_default();
    let fields = [change.issuer.trim(), change.client_id.trim(), domain.trim(), secret];
    if change.client_id.trim().is_empty() || !fields.into_iter().all(is_plain) {
        let hint = format!("give each as one line of at most {MAX_FIELD_BYTES} bytes");
        return Err(Code::BadRequest
            .because("the issuer, client id, secret or domain is unusable", hint)
            .into());
    }
    let remote = Remote::discover(accounts, change.issuer.trim()).await?;

    let mut tx = accounts.db.begin(admin.org).await?;
    policy::lock_exclusive(&mut tx).await?;
    let old = Client::find(&mut tx).await?;
    let new = Client::changed(change, old.as_ref())?;
    let is_unchanged = old.as_ref().is_some_and(|old| old.signs_in_as(&new));
    let in_effect = match old {
        Some(old) if old.is_required && !is_unchanged => {
            trial::store(&mut tx, admin.user, &new).await?;
            Action::TryProvider.by(admin).about(new.described()).write(&mut tx).await?;
            old
        }
        _ if new.is_required && !(is_unchanged && is_from_provider(&mut tx, admin).await?) => {
            let detail = "only a login that came through this provider, with these very settings, can require it";
            let hint = "save it without requiring it, sign in through it (`rookery login --sso`), then require it";
            return Err(Code::Conflict.because(detail, hint).into());
        }
        _ => {
            new.install(&mut tx, admin.into(), remote.is_pairwise()).await?;
            new
        }
    };
    let provider = describe(accounts, &mut tx, admin, in_effect).await?;
    tx.commit().await.map(|()| provider)
}

/// Checks the admin's login again under the lock, since a change of settings clears this flag.
async fn is_from_provider(tx: &mut TenantTx, admin: &Caller) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from credentials where id = $1 and is_from_provider) as "exists!""#,
        admin.credential.0,
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

pub async fn remove(db: &Db, Admin(admin): &Admin) -> Result<()> {
    let mut tx = db.begin(admin.org).await?;
    policy::lock_exclusive(&mut tx).await?;
    let issuer = sqlx::query_scalar!(
        "with unbound as (delete from oidc_subjects where org_id = current_org())
         delete from oidc_providers where org_id = current_org() returning issuer",
    )
    .fetch_optional(tx.conn())
    .await?;
    let Some(issuer) = issuer else { return Ok(()) };
    trial::discard(&mut tx).await?;
    client::invalidate_sign_ins(&mut tx).await?;
    Action::RemoveProvider.by(admin).about(issuer).commit(tx).await
}

/// Tells whether the person must sign in through the provider, or can use a password.
pub async fn method(db: &Db, Person(person): &Person) -> Result<SignInMethod> {
    let query = sqlx::query_scalar!(
        r#"select exists (
               select from oidc_providers p, users u
               where p.org_id = current_org() and u.id = $1 and (p.is_required or u.password_hash = $2)
           ) as "exists!""#,
        person.user.0,
        hashing::NO_PASSWORD,
    );
    Ok(SignInMethod { needs_provider: query.fetch_one(db.begin(person.org).await?.conn()).await? })
}

pub async fn is_required(tx: &mut TenantTx) -> Result<bool> {
    Ok(Client::find(tx).await?.is_some_and(|client| client.is_required))
}

pub async fn refuse_passwords(tx: &mut TenantTx) -> Result<()> {
    if is_required(tx).await? {
        let hint =
            "sign in through its provider; at a terminal, pass `--sso` in place of a password";
        return Err(Code::Forbidden
            .because("this organization requires single sign-on", hint)
            .into());
    }
    Ok(())
}

/// Allows passwords again. Returns whether single sign-on was required.
pub async fn stop_requiring(tx: &mut TenantTx) -> Result<bool> {
    trial::discard(tx).await?;
    let stop = sqlx::query!(
        "update oidc_providers set is_required = false where org_id = current_org() and is_required",
    );
    Ok(stop.execute(tx.conn()).await?.rows_affected() > 0)
}
