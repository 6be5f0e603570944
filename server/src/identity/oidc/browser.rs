//! A browser's way to the provider and back: the authorization code flow, with PKCE.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rookery_protocol::{Code, text};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::provider::{self, Client};
use super::remote::{self, Remote};
use super::{gone, id_token, people, redirect_url, terminal};
use crate::app::App;
use crate::audit::{Action, Actor};
use crate::db::Time;
use crate::error::{Error, Result};
use crate::identity::login::{self, Origin};
use crate::identity::secret::{Purpose, Secret};
use crate::identity::throttle::Budget;
use crate::identity::{cookie, orgs};
use crate::ids::{OrgId, random};

const LONGEST_PATH: usize = 4096;

/// Where a sign-in leads.
pub struct Goal {
    pub(super) org: OrgId,
    pub(super) is_fresh: bool,
    pub(super) then_path: String,
    pub(super) link_hash: Option<[u8; 32]>,
}

impl Goal {
    pub async fn page(app: &App, org: &str, then: &str, is_fresh: bool) -> Result<Self> {
        let org = orgs::find(&app.db, org).await?.ok_or_else(provider::none)?;
        let then_path = if then.len() <= LONGEST_PATH { cookie::local_path(then) } else { "/" };
        Ok(Self { org, is_fresh, then_path: then_path.into(), link_hash: None })
    }
}

/// What the provider sends the browser back with.
#[derive(Deserialize)]
pub struct Answer {
    state: String,
    code: Option<String>,
    error: Option<String>,
    iss: Option<String>,
}

pub enum Arrival {
    Page { token: String, then_path: String },
    Terminal(terminal::Prompt),
}

#[derive(sqlx::FromRow)]
struct Attempt {
    nonce: String,
    verifier: String,
    is_fresh: bool,
    then_path: String,
    link_hash: Option<Vec<u8>>,
    started_at: Time,
}

pub fn unguessable() -> Result<String> {
    Ok(URL_SAFE_NO_PAD.encode(random::<32>()?))
}

/// The provider's URL for the browser that holds `mark`. Anyone may ask, so an address pays for
/// each sign-in that it leaves unfinished.
pub async fn depart(app: &App, address: &Budget, goal: Goal, mark: &str) -> Result<String> {
    let client = Client::load(&mut app.db.begin(goal.org).await?).await?;
    address.charge(&app.db).await?;
    let endpoint = Remote::discover(app, &client.issuer).await?.authorization_endpoint;
    let (state, nonce, verifier) =
        (Secret::generate(Purpose::SignIn, goal.org)?, unguessable()?, unguessable()?);
    let mut tx = app.db.begin(goal.org).await?;
    let store = sqlx::query(
        "with old as (delete from oidc_attempts where org_id = current_org() and started_at < now() - interval '10 minutes')
         insert into oidc_attempts (state_hash, browser_hash, nonce, verifier, is_fresh, then_path, link_hash)
         values ($1, sha256($2), $3, $4, $5, $6, $7)",
    );
    let store = store.bind(state.hash()).bind(mark.as_bytes()).bind(&nonce).bind(&verifier);
    store.bind(goal.is_fresh).bind(goal.then_path).bind(goal.link_hash).execute(tx.conn()).await?;
    tx.commit().await?;
    // Any `max_age` obliges the provider to say when it last checked the person.
    let age: &[_] = if goal.is_fresh {
        &[("max_age", "0"), ("prompt", "login")]
    } else {
        &[("max_age", "2592000")]
    };
    let request = remote::form(&[
        ("response_type", "code"),
        ("scope", "openid email"),
        ("client_id", &client.client_id),
        ("redirect_uri", &redirect_url(app)),
        ("state", &state.reveal()),
        ("nonce", &nonce),
        ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
        ("code_challenge_method", "S256"),
    ]);
    let joint = if endpoint.contains('?') { '&' } else { '?' };
    Ok(format!("{endpoint}{joint}{request}&{}", remote::form(age)))
}

pub async fn arrive(app: &App, address: &Budget, answer: Answer, mark: &str) -> Result<Arrival> {
    let state = Secret::parse(&answer.state).ok_or_else(gone)?;
    let mut tx = app.db.begin(state.org).await?;
    let take = sqlx::query_as(
        "delete from oidc_attempts where state_hash = $1 and browser_hash = sha256($2)
         and started_at > now() - interval '10 minutes' returning *",
    );
    let attempt = take
        .bind(state.hash())
        .bind(mark.as_bytes())
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(gone)?;
    tx.commit().await?;
    let arrival = complete(app, state.org, attempt, answer).await;
    match &arrival {
        Ok(_) => address.refund(&app.db).await?,
        Err(Error::Refused(problem)) => {
            let record = Action::LoginFailure.by(Actor::default()).about(&problem.detail);
            record.commit(app.db.begin(state.org).await?).await?;
        }
        Err(_) => {}
    }
    arrival
}

async fn complete(app: &App, org: OrgId, attempt: Attempt, answer: Answer) -> Result<Arrival> {
    let client = Client::load(&mut app.db.begin(org).await?).await?;
    // Organizations share the callback, so a code must not be handed to another one's provider.
    if answer.iss.is_some_and(|issuer| issuer != client.issuer) {
        return Err(Code::Unauthorized.because("another provider answered", "start again").into());
    }
    let code = answer.code.ok_or_else(|| {
        let why = text::one_line(answer.error.as_deref().unwrap_or("no code"), 60);
        Code::Unauthorized.because(format!("the provider declined: {why}"), "start again")
    })?;
    let remote = Remote::discover(app, &client.issuer).await?;
    let tokens = remote.redeem(&client, &code, &attempt.verifier, &redirect_url(app)).await?;
    let who = id_token::identify(&remote, &client, &tokens, &attempt.nonce).await?;
    let earliest = attempt.started_at.0.as_second() - i64::from(id_token::LEEWAY);
    if attempt.is_fresh && who.signed_in_at.is_none_or(|at| at.as_second() < earliest) {
        let hint = "sign out there and start again; it must honor `max_age` and report `auth_time`";
        return Err(Code::Unauthorized
            .because("the provider did not sign you in afresh", hint)
            .into());
    }
    let mut tx = app.db.begin(org).await?;
    if !Client::load(&mut tx).await?.is_same(&client) {
        return Err(gone().into());
    }
    let user = people::admit(&mut tx, &client.issuer, &who).await?;
    if let Some(link_hash) = attempt.link_hash {
        return terminal::prompt(tx, &link_hash, user).await.map(Arrival::Terminal);
    }
    let login = login::issue(tx, user, Origin::Provider { signed_in_at: who.signed_in_at }).await?;
    Ok(Arrival::Page { token: login.token, then_path: attempt.then_path })
}
