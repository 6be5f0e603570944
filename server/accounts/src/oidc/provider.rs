//! An organization's provider, as its admins set it.

use rookery_common::error::Result;
use rookery_db::{Db, TenantTx};
use rookery_protocol::oidc::{Provider, ProviderChange, SignInMethod};
use rookery_protocol::{Code, Problem};
use sqlx::Postgres;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;

use super::callback::{self, Callback};
use super::remote::Remote;
use super::trial;
use crate::audit::{Action, Actor};
use crate::{Accounts, Admin, Caller, Person, hashing, policy};

const MAX_FIELD_BYTES: usize = 1024;

/// It holds the secret, so it can be neither printed nor serialized.
#[derive(sqlx::FromRow)]
pub(super) struct Client {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    is_required: bool,
    pub trusts_email: bool,
    pub hosted_domain: Option<String>,
    pub callback: Callback,
}

impl Client {
    async fn find(tx: &mut TenantTx) -> Result<Option<Self>> {
        let query =
            sqlx::query_as("select * from oidc_providers where org_id = current_org() for share");
        Ok(query.fetch_optional(tx.conn()).await?)
    }

    /// It cannot change until the transaction ends.
    pub async fn load(tx: &mut TenantTx) -> Result<Self> {
        Ok(Self::find(tx).await?.ok_or_else(none)?)
    }

    /// What a change comes to, beside the settings that it replaces.
    fn changed(change: ProviderChange, old: Option<&Self>) -> Result<Self, Problem> {
        let issuer = change.issuer.trim().to_owned();
        let client_id = change.client_id.trim().to_owned();
        let kept = old.and_then(|old| old.client_secret.clone());
        // Otherwise an admin could read the secret, by having it sent to a server of their own.
        if change.client_secret.is_none()
            && kept.is_some()
            && old.is_some_and(|old| old.issuer != issuer)
        {
            let hint = "give the new issuer's client secret";
            return Err(
                Code::BadRequest.because("the stored secret belongs to another issuer", hint)
            );
        }
        let registered = old.filter(|old| old.issuer == issuer && old.client_id == client_id);
        Ok(Self {
            callback: registered.map_or(Callback::Own, |old| old.callback),
            issuer,
            client_id,
            client_secret: change.client_secret.or(kept).filter(|secret| !secret.is_empty()),
            is_required: change.required,
            trusts_email: change.trust_email,
            hosted_domain: change
                .hosted_domain
                .map(|domain| domain.trim().to_lowercase())
                .filter(|domain| !domain.is_empty()),
        })
    }

    /// Whether a sign-in that worked with one shows that the other works.
    pub fn signs_in_as(&self, other: &Self) -> bool {
        self.is_client(other)
            && self.client_secret == other.client_secret
            && self.trusts_email == other.trusts_email
            && self.hosted_domain == other.hosted_domain
    }

    fn is_client(&self, other: &Self) -> bool {
        self.issuer == other.issuer && self.client_id == other.client_id
    }

    /// Binds its columns as `$1` to `$7`.
    pub fn bind_to<'q>(
        &self,
        query: Query<'q, Postgres, PgArguments>,
    ) -> Query<'q, Postgres, PgArguments> {
        let query = query
            .bind(&self.issuer)
            .bind(&self.client_id)
            .bind(&self.client_secret)
            .bind(self.is_required);
        query.bind(self.trusts_email).bind(&self.hosted_domain).bind(self.callback)
    }

    /// Makes it the organization's. The caller holds the policy alone.
    pub async fn install(&self, tx: &mut TenantTx, by: Actor, is_pairwise: bool) -> Result<()> {
        let old = Self::find(tx).await?;
        let store = sqlx::query(
            "insert into oidc_providers (issuer, client_id, client_secret, is_required, trusts_email, hosted_domain, callback)
             values ($1, $2, $3, $4, $5, $6, $7) on conflict (org_id) do update set issuer = $1, client_id = $2,
                 client_secret = $3, is_required = $4, trusts_email = $5, hosted_domain = $6, callback = $7",
        );
        self.bind_to(store).execute(tx.conn()).await?;
        trial::discard(tx).await?;
        // Required settings have been seen to work, so a new secret among them need end nobody's login.
        let is_same_client = old.as_ref().is_some_and(|old| old.is_client(self));
        let is_unchanged = old.as_ref().is_some_and(|old| old.signs_in_as(self));
        if !(is_unchanged || (is_same_client && self.is_required)) {
            disown_sign_ins(tx).await?;
        }
        if is_pairwise && !is_same_client {
            let unbind = sqlx::query(
                "delete from oidc_subjects where org_id = current_org() and issuer = $1",
            );
            unbind.bind(&self.issuer).execute(tx.conn()).await?;
        }
        if self.is_required {
            let end = "delete from credentials where org_id = current_org() and device_id is null and not is_from_provider";
            sqlx::query(end).execute(tx.conn()).await?;
        }
        Action::SetProvider.by(by).about(self.described()).write(tx).await
    }

    fn described(&self) -> String {
        serde_json::json!({
            "issuer": self.issuer, "client_id": self.client_id, "has_secret": self.client_secret.is_some(),
            "required": self.is_required, "trust_email": self.trusts_email, "hosted_domain": self.hosted_domain,
        })
        .to_string()
    }

    async fn shown(
        self,
        accounts: &Accounts,
        tx: &mut TenantTx,
        admin: &Caller,
    ) -> Result<Provider> {
        Ok(Provider {
            redirect_url: callback::url(accounts, tx, self.callback == Callback::Shared).await?,
            trial_url: trial::url(accounts, tx, admin.user).await?,
            issuer: self.issuer,
            client_id: self.client_id,
            has_secret: self.client_secret.is_some(),
            required: self.is_required,
            trust_email: self.trusts_email,
            hosted_domain: self.hosted_domain,
        })
    }
}

pub(super) fn none() -> Problem {
    Code::NotFound.because(
        "no organization of that name has single sign-on",
        "check the name, or use your password",
    )
}

pub async fn settings(accounts: &Accounts, Admin(admin): &Admin) -> Result<Option<Provider>> {
    let mut tx = accounts.db.begin(admin.org).await?;
    let Some(client) = Client::find(&mut tx).await? else { return Ok(None) };
    client.shown(accounts, &mut tx, admin).await.map(Some)
}

/// Gives the settings that are in effect. With a `trial_url` those are still the old ones.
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
    policy::hold_alone(&mut tx).await?;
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
    let shown = in_effect.shown(accounts, &mut tx, admin).await?;
    tx.commit().await.map(|()| shown)
}

/// Asked again under the lock, since a change of settings takes it away.
async fn is_from_provider(tx: &mut TenantTx, admin: &Caller) -> Result<bool> {
    let query = sqlx::query_scalar(
        "select exists (select from credentials where id = $1 and is_from_provider)",
    );
    Ok(query.bind(admin.credential).fetch_one(tx.conn()).await?)
}

pub async fn remove(db: &Db, Admin(admin): &Admin) -> Result<()> {
    let mut tx = db.begin(admin.org).await?;
    policy::hold_alone(&mut tx).await?;
    let remove = sqlx::query_scalar(
        "with unbound as (delete from oidc_subjects where org_id = current_org())
         delete from oidc_providers where org_id = current_org() returning issuer",
    );
    let issuer: Option<String> = remove.fetch_optional(tx.conn()).await?;
    let Some(issuer) = issuer else { return Ok(()) };
    trial::discard(&mut tx).await?;
    disown_sign_ins(&mut tx).await?;
    Action::RemoveProvider.by(admin).about(issuer).commit(tx).await
}

/// What worked with earlier settings says nothing about the next.
async fn disown_sign_ins(tx: &mut TenantTx) -> Result<()> {
    let disown = sqlx::query(
        "with attempts as (delete from oidc_attempts where org_id = current_org()),
         unverified as (delete from oidc_unverified where org_id = current_org()),
         terminals as (delete from oidc_terminals where org_id = current_org())
         update credentials set is_from_provider = false, signed_in_at = null where org_id = current_org() and is_from_provider",
    );
    disown.execute(tx.conn()).await?;
    Ok(())
}

pub async fn method(db: &Db, Person(person): &Person) -> Result<SignInMethod> {
    let query = sqlx::query_scalar(
        "select exists (select from oidc_providers p, users u
         where p.org_id = current_org() and u.id = $1 and (p.is_required or u.password_hash = $2))",
    );
    let query = query.bind(person.user).bind(hashing::NO_PASSWORD);
    Ok(SignInMethod { needs_provider: query.fetch_one(db.begin(person.org).await?.conn()).await? })
}

pub async fn is_required(tx: &mut TenantTx) -> Result<bool> {
    Ok(Client::find(tx).await?.is_some_and(|it| it.is_required))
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

/// Whether it was required.
pub async fn stop_requiring(tx: &mut TenantTx) -> Result<bool> {
    trial::discard(tx).await?;
    let stop = "update oidc_providers set is_required = false where org_id = current_org() and is_required";
    Ok(sqlx::query(stop).execute(tx.conn()).await?.rows_affected() > 0)
}
