//! Sends a browser to the provider and handles its return: the authorization code flow, with PKCE.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{OrgId, TrustGroupId, UserId};
use rookery_db::{TenantTx, Time, without_nul};
use rookery_protocol::{Code, Problem, text};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::callback::{self, Callback};
use super::client::{Client, not_configured};
use super::id_token::{self, Identity};
use super::remote::{self, Remote, Vendor};
use super::trial::Trial;
use super::{subjects, terminal, unknown_sign_in, unverified};
use crate::audit::{Action, Actor};
use crate::browsers::{self, Browser};
use crate::login::{self, Origin};
use crate::secret::{Purpose, Secret, random_secret};
use crate::throttle::Budget;
use crate::{Accounts, cookie, orgs, policy, trust};

const MAX_PATH_BYTES: usize = 4096;

/// A sign-in ends at a page, or at a terminal's code.
pub(super) struct Destination {
    pub then_path: String,
    pub link_hash: Option<Vec<u8>>,
}

/// What a sign-in is for.
pub struct SignInRequest {
    pub(super) org: OrgId,
    pub(super) is_fresh: bool,
    pub(super) destination: Destination,
    /// Set when the sign-in tests settings that are not in effect yet.
    pub(super) trial_link: Option<String>,
}

impl SignInRequest {
    pub async fn page(accounts: &Accounts, org: &str, then: &str, is_fresh: bool) -> Result<Self> {
        let org = orgs::find(&accounts.db, org).await?.ok_or_else(not_configured)?;
        let then_path = if then.len() <= MAX_PATH_BYTES { cookie::local_path(then) } else { "/" };
        let destination = Destination { then_path: then_path.into(), link_hash: None };
        Ok(Self { org, is_fresh, destination, trial_link: None })
    }

    pub fn trial(link: &str) -> Result<Self> {
        let org = Secret::parse(link).ok_or_else(unknown_sign_in)?.org;
        let destination = Destination { then_path: "/admin/sign-in".into(), link_hash: None };
        Ok(Self { org, is_fresh: false, destination, trial_link: Some(without_nul(link)) })
    }
}

/// What the provider sends the browser back with.
#[derive(Deserialize)]
pub struct CallbackParams {
    state: String,
    code: Option<String>,
    error: Option<String>,
    iss: Option<String>,
}

/// What to show the browser next.
pub enum NextStep {
    Page { token: String, then_path: String },
    Terminal(terminal::Prompt),
    Unverified(unverified::Question),
}

/// A sign-in that has gone to the provider and not come back yet.
struct Attempt {
    nonce: String,
    verifier: String,
    is_fresh: bool,
    is_shared_callback: bool,
    trial_link: Option<String>,
    started_at: Time,
    then_path: String,
    link_hash: Option<Vec<u8>>,
}

async fn load_client(tx: &mut TenantTx, trial_link: Option<&str>) -> Result<Client> {
    match trial_link {
        Some(link) => Ok(Trial::load(tx, link).await?.client),
        None => Client::load(tx).await,
    }
}

/// Starts a sign-in, and returns the provider's URL for this browser. Anyone may ask, so each
/// sign-in that is left unfinished is charged to the client's address.
pub async fn start_at_provider(
    accounts: &Accounts,
    address: &Budget,
    goal: SignInRequest,
    browser: &Browser,
) -> Result<String> {
    let client =
        load_client(&mut accounts.db.begin(goal.org).await?, goal.trial_link.as_deref()).await?;
    address.charge(&accounts.db).await?;
    let remote = Remote::discover(accounts, &client.issuer).await?;
    let is_shared = client.callback.is_shared(remote.sends_issuer);
    let state = Secret::generate(Purpose::SignIn, goal.org)?;
    let nonce = random_secret()?;
    let verifier = random_secret()?;
    let mut tx = accounts.db.begin(goal.org).await?;
    sqlx::query!(
        "with expired as (
             delete from oidc_attempts
             where org_id = current_org() and started_at < now() - interval '10 minutes'
         )
         insert into oidc_attempts (state_hash, browser_hash, nonce, verifier, is_fresh, then_path,
             link_hash, is_shared_callback, trial_link)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        state.hash(),
        browser.hash(),
        nonce,
        verifier,
        goal.is_fresh,
        goal.destination.then_path,
        goal.destination.link_hash,
        is_shared,
        goal.trial_link,
    )
    .execute(tx.conn())
    .await?;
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
    let separator = if endpoint.contains('?') { '&' } else { '?' };
    Ok(format!("{endpoint}{separator}{}", remote::form(&fields)))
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

/// Handles the browser's return from the provider. `slug` is the organization in the callback's
/// URL, unless it came to the shared callback.
pub async fn handle_callback(
    accounts: &Accounts,
    address: &Budget,
    slug: Option<&str>,
    answer: CallbackParams,
    browser: &Browser,
) -> Result<NextStep> {
    let state = Secret::parse(&answer.state).ok_or_else(unknown_sign_in)?;
    let mut tx = accounts.db.begin(state.org).await?;
    let attempt = sqlx::query_as!(
        Attempt,
        "delete from oidc_attempts
         where state_hash = $1 and browser_hash = $2 and started_at > now() - interval '10 minutes'
         returning nonce, verifier, is_fresh, is_shared_callback, trial_link, started_at,
             then_path, link_hash",
        state.hash(),
        browser.hash(),
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(unknown_sign_in)?;
    let redirect_url = callback::url(accounts, &mut tx, attempt.is_shared_callback).await?;
    tx.commit().await?;
    let next_step = match redirect_url == callback::url_of(accounts, slug) {
        true => complete(accounts, state.org, attempt, answer, &redirect_url, browser).await,
        false => Err(wrong_provider().into()),
    };
    match &next_step {
        Ok(NextStep::Unverified(_)) => {}
        Ok(_) => address.refund(&accounts.db).await?,
        Err(Error::Refused(problem)) => {
            let record = Action::LoginFailure.by(Actor::default()).about(&problem.detail);
            record.commit(accounts.db.begin(state.org).await?).await?;
        }
        Err(_) => {}
    }
    next_step
}

fn wrong_provider() -> Problem {
    Code::Unauthorized.because("another provider answered", "start again")
}

async fn complete(
    accounts: &Accounts,
    org: OrgId,
    attempt: Attempt,
    answer: CallbackParams,
    redirect_url: &str,
    browser: &Browser,
) -> Result<NextStep> {
    let client =
        load_client(&mut accounts.db.begin(org).await?, attempt.trial_link.as_deref()).await?;
    let remote = Remote::discover(accounts, &client.issuer).await?;
    // A code must never be handed to any provider but the one that issued it (RFC 9207).
    let needs_issuer =
        remote.sends_issuer || (attempt.is_shared_callback && client.callback != Callback::Shared);
    if answer.iss.map_or(needs_issuer, |issuer| issuer != client.issuer) {
        return Err(wrong_provider().into());
    }
    let code = answer.code.ok_or_else(|| {
        let why = text::one_line(answer.error.as_deref().unwrap_or("no code"), 60);
        Code::Unauthorized.because(format!("the provider declined: {why}"), "start again")
    })?;
    let tokens = remote.redeem(&client, &code, &attempt.verifier, redirect_url).await?;
    let mut identity = id_token::identify(&remote, &client, &tokens, &attempt.nonce).await?;
    if attempt.is_fresh {
        identity.signed_in_at =
            Some(require_fresh_sign_in(&identity, remote.vendor(), attempt.started_at.0)?);
    }

    let destination = Destination { then_path: attempt.then_path, link_hash: attempt.link_hash };
    let mut tx = accounts.db.begin(org).await?;
    let user = if let Some(link) = &attempt.trial_link {
        policy::lock_exclusive(&mut tx).await?;
        Trial::load(&mut tx, link).await?.pass(&mut tx, &identity, remote.is_pairwise()).await?
    } else if !Client::load(&mut tx).await?.signs_in_as(&client) {
        return Err(unknown_sign_in().into());
    } else if let Some(user) =
        subjects::find_user(&mut tx, &client.issuer, &identity.subject).await?
    {
        user
    } else if identity.is_verified {
        subjects::bind(&mut tx, &client.issuer, &identity.subject, &identity.email).await?
    } else {
        return unverified::ask(tx, browser, identity, &destination)
            .await
            .map(NextStep::Unverified);
    };
    destination.finish(tx, browser, user, None, identity.signed_in_at).await
}

fn require_fresh_sign_in(
    identity: &Identity,
    vendor: Vendor,
    started_at: Timestamp,
) -> Result<Timestamp, Problem> {
    let earliest = started_at.as_second() - i64::from(id_token::LEEWAY_SECONDS);
    let checked_at =
        if vendor == Vendor::Google { Some(Timestamp::now()) } else { identity.signed_in_at };
    checked_at.filter(|at| at.as_second() >= earliest).ok_or_else(|| {
        let hint = "sign out there and start again; it must honor `max_age` and report `auth_time`";
        Code::Unauthorized.because("the provider did not sign you in afresh", hint)
    })
}

impl Destination {
    /// Finishes the sign-in. An admin may run the provider, so its word alone opens no private
    /// session: the login joins `proven_group`, or a group that the browser already has, or else a
    /// new one.
    pub async fn finish(
        self,
        mut tx: TenantTx,
        browser: &Browser,
        user: UserId,
        proven_group: Option<TrustGroupId>,
        signed_in_at: Option<Timestamp>,
    ) -> Result<NextStep> {
        if let Some(link_hash) = self.link_hash {
            return terminal::prompt(tx, &link_hash, user).await.map(NextStep::Terminal);
        }
        let mut groups = browser.groups(&mut tx, user).await?;
        groups.extend(proven_group);
        let group = trust::choose_group(&mut tx, user, &groups).await?;
        browsers::confirm(&mut tx, user, &browser.hash(), group).await?;
        let login =
            login::issue(tx, user, group, Origin::Provider { signed_in_at }, Some(browser)).await?;
        Ok(NextStep::Page { token: login.token, then_path: self.then_path })
    }
}
