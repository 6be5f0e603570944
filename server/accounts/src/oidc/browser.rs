//! A browser's way to the provider and back: the authorization code flow, with PKCE.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{OrgId, TrustGroupId, UserId};
use rookery_db::{TenantTx, Time, storable};
use rookery_protocol::{Code, Problem, text};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::callback::{self, Callback};
use super::id_token::{self, Identity};
use super::provider::{self, Client};
use super::remote::{self, Remote, Vendor};
use super::trial::Trial;
use super::{gone, people, terminal, unverified};
use crate::audit::{Action, Actor};
use crate::browsers::{self, Browser};
use crate::login::{self, Origin};
use crate::secret::{Purpose, Secret, unguessable};
use crate::throttle::Budget;
use crate::{Accounts, cookie, orgs, policy, trust};

const MAX_PATH_BYTES: usize = 4096;

/// A sign-in ends at a page, or at a terminal's code.
#[derive(sqlx::FromRow)]
pub(super) struct Destination {
    pub then_path: String,
    pub link_hash: Option<Vec<u8>>,
}

/// What a sign-in is for.
pub struct Goal {
    pub(super) org: OrgId,
    pub(super) is_fresh: bool,
    pub(super) destination: Destination,
    /// It is made with settings that wait for it.
    pub(super) trial_link: Option<String>,
}

impl Goal {
    pub async fn page(accounts: &Accounts, org: &str, then: &str, is_fresh: bool) -> Result<Self> {
        let org = orgs::find(&accounts.db, org).await?.ok_or_else(provider::none)?;
        let then_path = if then.len() <= MAX_PATH_BYTES { cookie::local_path(then) } else { "/" };
        let destination = Destination { then_path: then_path.into(), link_hash: None };
        Ok(Self { org, is_fresh, destination, trial_link: None })
    }

    pub fn trial(link: &str) -> Result<Self> {
        let org = Secret::parse(link).ok_or_else(gone)?.org;
        let destination = Destination { then_path: "/admin/sign-in".into(), link_hash: None };
        Ok(Self { org, is_fresh: false, destination, trial_link: Some(storable(link)) })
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
    Unverified(unverified::Question),
}

#[derive(sqlx::FromRow)]
struct Attempt {
    nonce: String,
    verifier: String,
    is_fresh: bool,
    is_shared_callback: bool,
    trial_link: Option<String>,
    started_at: Time,
    #[sqlx(flatten)]
    destination: Destination,
}

async fn client(tx: &mut TenantTx, trial_link: Option<&str>) -> Result<Client> {
    match trial_link {
        Some(link) => Ok(Trial::load(tx, link).await?.client),
        None => Client::load(tx).await,
    }
}

/// The provider's URL for this browser. Anyone may ask, so an address pays for each sign-in that it
/// leaves unfinished.
pub async fn depart(
    accounts: &Accounts,
    address: &Budget,
    goal: Goal,
    browser: &Browser,
) -> Result<String> {
    let client =
        client(&mut accounts.db.begin(goal.org).await?, goal.trial_link.as_deref()).await?;
    address.charge(&accounts.db).await?;
    let remote = Remote::discover(accounts, &client.issuer).await?;
    let is_shared = client.callback.is_shared(remote.names_itself);
    let state = Secret::generate(Purpose::SignIn, goal.org)?;
    let nonce = unguessable()?;
    let verifier = unguessable()?;
    let mut tx = accounts.db.begin(goal.org).await?;
    let store = sqlx::query(
        "with old as (delete from oidc_attempts where org_id = current_org() and started_at < now() - interval '10 minutes')
         insert into oidc_attempts (state_hash, browser_hash, nonce, verifier, is_fresh, then_path, link_hash, is_shared_callback, trial_link)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
    );
    let store = store
        .bind(state.hash())
        .bind(browser.hash())
        .bind(&nonce)
        .bind(&verifier)
        .bind(goal.is_fresh);
    let store = store.bind(goal.destination.then_path).bind(goal.destination.link_hash);
    store.bind(is_shared).bind(goal.trial_link).execute(tx.conn()).await?;
    let redirect_url = callback::url(accounts, &mut tx, is_shared).await?;
    tx.commit().await?;

    let state = state.reveal();
    let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
    let vendor = remote.vendor();
    let mut fields = vec![
        ("response_type", "code"),
        // Entra ID gives the principal name only with `profile`.
        (
            "scope",
            if vendor == Vendor::Microsoft { "openid email profile" } else { "openid email" },
        ),
        ("client_id", &client.client_id),
        ("redirect_uri", &redirect_url),
        ("state", &state),
        ("nonce", &nonce),
        ("code_challenge", &challenge),
        ("code_challenge_method", "S256"),
    ];
    fields.extend(client.hosted_domain.as_deref().map(|domain| ("hd", domain)));
    fields.extend(freshness_fields(vendor, goal.is_fresh));
    let endpoint = &remote.authorization_endpoint;
    let joint = if endpoint.contains('?') { '&' } else { '?' };
    Ok(format!("{endpoint}{joint}{}", remote::form(&fields)))
}

/// Any `max_age` obliges a provider to say when it last checked the person. Google takes neither that
/// nor `prompt=login`: the most that it can be asked is to have the person choose and agree again.
fn freshness_fields(vendor: Vendor, is_fresh: bool) -> Vec<(&'static str, &'static str)> {
    match (vendor, is_fresh) {
        (Vendor::Google, true) => vec![("prompt", "select_account consent")],
        (Vendor::Google, false) => Vec::new(),
        (_, true) => vec![("max_age", "0"), ("prompt", "login")],
        (_, false) => vec![("max_age", "2592000")],
    }
}

/// `slug` is that of the callback which the answer came to, if it is an organization's own.
pub async fn arrive(
    accounts: &Accounts,
    address: &Budget,
    slug: Option<&str>,
    answer: Answer,
    browser: &Browser,
) -> Result<Arrival> {
    let state = Secret::parse(&answer.state).ok_or_else(gone)?;
    let mut tx = accounts.db.begin(state.org).await?;
    let take = sqlx::query_as(
        "delete from oidc_attempts where state_hash = $1 and browser_hash = $2
         and started_at > now() - interval '10 minutes' returning *",
    );
    let take = take.bind(state.hash()).bind(browser.hash());
    let attempt: Attempt = take.fetch_optional(tx.conn()).await?.ok_or_else(gone)?;
    let redirect_url = callback::url(accounts, &mut tx, attempt.is_shared_callback).await?;
    tx.commit().await?;
    let arrival = match redirect_url == callback::url_of(accounts, slug) {
        true => complete(accounts, state.org, attempt, answer, &redirect_url, browser).await,
        false => Err(mixed_up().into()),
    };
    match &arrival {
        Ok(Arrival::Unverified(_)) => {}
        Ok(_) => address.refund(&accounts.db).await?,
        Err(Error::Refused(problem)) => {
            let record = Action::LoginFailure.by(Actor::default()).about(&problem.detail);
            record.commit(accounts.db.begin(state.org).await?).await?;
        }
        Err(_) => {}
    }
    arrival
}

fn mixed_up() -> Problem {
    Code::Unauthorized.because("another provider answered", "start again")
}

async fn complete(
    accounts: &Accounts,
    org: OrgId,
    attempt: Attempt,
    answer: Answer,
    redirect_url: &str,
    browser: &Browser,
) -> Result<Arrival> {
    let client = client(&mut accounts.db.begin(org).await?, attempt.trial_link.as_deref()).await?;
    let remote = Remote::discover(accounts, &client.issuer).await?;
    // A code must never be handed to any provider but the one that issued it (RFC 9207).
    let needs_issuer =
        remote.names_itself || (attempt.is_shared_callback && client.callback != Callback::Shared);
    if answer.iss.map_or(needs_issuer, |issuer| issuer != client.issuer) {
        return Err(mixed_up().into());
    }
    let code = answer.code.ok_or_else(|| {
        let why = text::one_line(answer.error.as_deref().unwrap_or("no code"), 60);
        Code::Unauthorized.because(format!("the provider declined: {why}"), "start again")
    })?;
    let tokens = remote.redeem(&client, &code, &attempt.verifier, redirect_url).await?;
    let mut who = id_token::identify(&remote, &client, &tokens, &attempt.nonce).await?;
    if attempt.is_fresh {
        who.signed_in_at = Some(fresh_time(&who, remote.vendor(), attempt.started_at.0)?);
    }

    let mut tx = accounts.db.begin(org).await?;
    let user = if let Some(link) = &attempt.trial_link {
        policy::hold_alone(&mut tx).await?;
        Trial::load(&mut tx, link).await?.pass(&mut tx, &who, remote.is_pairwise()).await?
    } else if !Client::load(&mut tx).await?.signs_in_as(&client) {
        return Err(gone().into());
    } else if let Some(user) = people::bound(&mut tx, &client.issuer, &who.subject).await? {
        user
    } else if who.is_verified {
        people::bind(&mut tx, &client.issuer, &who.subject, &who.email).await?
    } else {
        return unverified::ask(tx, browser, who, &attempt.destination)
            .await
            .map(Arrival::Unverified);
    };
    attempt.destination.reach(tx, browser, user, None, who.signed_in_at).await
}

fn fresh_time(who: &Identity, vendor: Vendor, started_at: Timestamp) -> Result<Timestamp, Problem> {
    let earliest = started_at.as_second() - i64::from(id_token::LEEWAY);
    let checked_at =
        if vendor == Vendor::Google { Some(Timestamp::now()) } else { who.signed_in_at };
    checked_at.filter(|at| at.as_second() >= earliest).ok_or_else(|| {
        let hint = "sign out there and start again; it must honor `max_age` and report `auth_time`";
        Code::Unauthorized.because("the provider did not sign you in afresh", hint)
    })
}

impl Destination {
    /// An admin may run the provider, so its word opens no private session. The login is in `shown`,
    /// or in the group that the browser has already, or else in a new one.
    pub async fn reach(
        self,
        mut tx: TenantTx,
        browser: &Browser,
        user: UserId,
        shown: Option<TrustGroupId>,
        signed_in_at: Option<Timestamp>,
    ) -> Result<Arrival> {
        if let Some(link_hash) = self.link_hash {
            return terminal::prompt(tx, &link_hash, user).await.map(Arrival::Terminal);
        }
        let mut groups = browser.groups(&mut tx, user).await?;
        groups.extend(shown);
        let group = trust::senior(&mut tx, user, &groups).await?;
        browsers::confirm(&mut tx, user, &browser.hash(), group).await?;
        let login =
            login::issue(tx, user, group, Origin::Provider { signed_in_at }, Some(browser)).await?;
        Ok(Arrival::Page { token: login.token, then_path: self.then_path })
    }
}
