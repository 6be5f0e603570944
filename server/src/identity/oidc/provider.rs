//! An organization's provider, as its admins set it.

use rookery_protocol::oidc::{Provider, ProviderChange, SignInMethod};
use rookery_protocol::{Code, Problem};

use super::remote::Remote;
use crate::app::App;
use crate::audit::Action;
use crate::db::{Db, TenantTx};
use crate::error::Result;
use crate::identity::{Admin, Person, hashing};

const LONGEST_FIELD: usize = 1024;

/// It holds the secret, so it can be neither printed nor serialized.
#[derive(sqlx::FromRow)]
pub(super) struct Client {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    is_required: bool,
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

    pub fn is_same(&self, other: &Self) -> bool {
        self.issuer == other.issuer && self.client_id == other.client_id
    }

    fn shown(self) -> Provider {
        let Self { issuer, client_id, client_secret, is_required } = self;
        Provider { issuer, client_id, has_secret: client_secret.is_some(), required: is_required }
    }
}

pub(super) fn none() -> Problem {
    Code::NotFound.because(
        "no organization of that name has single sign-on",
        "check the name, or use your password",
    )
}

pub async fn settings(db: &Db, Admin(admin): &Admin) -> Result<Option<Provider>> {
    Ok(Client::find(&mut db.begin(admin.org).await?).await?.map(Client::shown))
}

pub async fn configure(
    app: &App,
    Admin(admin): &Admin,
    change: ProviderChange,
) -> Result<Provider> {
    let ProviderChange { issuer, client_id, client_secret, required } = change;
    let (issuer, client_id) = (issuer.trim().to_owned(), client_id.trim().to_owned());
    let is_plain = |it: &String| it.len() <= LONGEST_FIELD && !it.contains(char::is_control);
    if client_id.is_empty()
        || ![&issuer, &client_id].into_iter().chain(&client_secret).all(is_plain)
    {
        let hint = format!("give each as one line of at most {LONGEST_FIELD} bytes");
        return Err(Code::BadRequest
            .because("the issuer, client id or secret is unusable", hint)
            .into());
    }
    Remote::discover(app, &issuer).await?;

    let mut tx = app.db.begin(admin.org).await?;
    crate::policy::hold_alone(&mut tx).await?;
    let old = Client::find(&mut tx).await?;
    let kept = old.as_ref().and_then(|it| it.client_secret.clone());
    // Otherwise an admin could read the secret, by having it sent to a server of their own.
    if client_secret.is_none()
        && kept.is_some()
        && old.as_ref().is_some_and(|it| it.issuer != issuer)
    {
        return Err(Code::BadRequest
            .because(
                "the stored secret belongs to another issuer",
                "give the new issuer's client secret",
            )
            .into());
    }
    let client_secret = client_secret.or(kept).filter(|it| !it.is_empty());
    let new = Client { issuer, client_id, client_secret, is_required: required };
    let is_same = old.is_some_and(|old| old.is_same(&new));
    if required && !(is_same && admin.is_from_provider()) {
        let hint = "save it without requiring it, sign in through it (`rookery login --sso`), then require it";
        return Err(Code::Conflict
            .because("only a login that came through this provider can require it", hint)
            .into());
    }
    let store = sqlx::query(
        "insert into oidc_providers (issuer, client_id, client_secret, is_required) values ($1, $2, $3, $4)
         on conflict (org_id) do update set issuer = $1, client_id = $2, client_secret = $3, is_required = $4",
    );
    store
        .bind(&new.issuer)
        .bind(&new.client_id)
        .bind(&new.client_secret)
        .bind(required)
        .execute(tx.conn())
        .await?;
    if !is_same {
        disown_sign_ins(&mut tx).await?;
    }
    if required {
        let end = "delete from credentials where org_id = current_org() and device_id is null and not is_from_provider";
        sqlx::query(end).execute(tx.conn()).await?;
    }
    let shown = new.shown();
    Action::SetProvider.by(admin).about(serde_json::json!(shown).to_string()).commit(tx).await?;
    Ok(shown)
}

pub async fn remove(db: &Db, Admin(admin): &Admin) -> Result<()> {
    let mut tx = db.begin(admin.org).await?;
    crate::policy::hold_alone(&mut tx).await?;
    let remove = sqlx::query_scalar(
        "with unbound as (delete from oidc_subjects where org_id = current_org())
         delete from oidc_providers where org_id = current_org() returning issuer",
    );
    let issuer: Option<String> = remove.fetch_optional(tx.conn()).await?;
    let Some(issuer) = issuer else { return Ok(()) };
    disown_sign_ins(&mut tx).await?;
    Action::RemoveProvider.by(admin).about(issuer).commit(tx).await
}

/// What an earlier provider vouched for says nothing about the next.
async fn disown_sign_ins(tx: &mut TenantTx) -> Result<()> {
    let disown = sqlx::query(
        "with attempts as (delete from oidc_attempts where org_id = current_org()),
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
    let stop = "update oidc_providers set is_required = false where org_id = current_org() and is_required";
    Ok(sqlx::query(stop).execute(tx.conn()).await?.rows_affected() > 0)
}
