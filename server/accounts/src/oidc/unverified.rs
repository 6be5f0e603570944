//! Handles a first sign-in with an e-mail address that the provider has not verified. The person
//! proves once that the address is theirs, with their password or an enrollment token. Their
//! account at the provider is then bound to them.

use rookery_common::error::{self, Result};
use rookery_common::ids::{OrgId, TrustGroupId};
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::Code;
use rookery_protocol::identity::EnrollToken;

use super::browser::{Destination, NextStep};
use super::client::Client;
use super::id_token::Identity;
use super::{subjects, unknown_sign_in};
use crate::browsers::Browser;
use crate::secret::{Purpose, Secret};
use crate::throttle::{Budget, throttled};
use crate::{Accounts, hashing};

/// What the form needs.
pub struct Question {
    pub ticket: String,
    pub email: String,
    pub was_wrong: bool,
}

pub(super) async fn ask(
    mut tx: TenantTx,
    browser: &Browser,
    identity: Identity,
    destination: &Destination,
) -> Result<Question> {
    let ticket = Secret::generate(Purpose::SignIn, tx.org())?;
    sqlx::query!(
        "with expired as (delete from oidc_unverified where org_id = current_org() and expires_at < now())
         insert into oidc_unverified
             (ticket_hash, browser_hash, subject, email, signed_in_at, then_path, link_hash)
         values ($1, $2, $3, $4, $5, $6, $7)",
        ticket.hash(),
        browser.hash(),
        identity.subject,
        identity.email,
        identity.signed_in_at.map(Time),
        destination.then_path,
        destination.link_hash,
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await?;
    Ok(Question { ticket: ticket.reveal(), email: identity.email, was_wrong: false })
}

pub async fn answer(
    accounts: &Accounts,
    address: Budget,
    browser: &Browser,
    ticket: &str,
    proof: String,
) -> Result<NextStep> {
    let db = &accounts.db;
    let ticket = Secret::parse(ticket).ok_or_else(unknown_sign_in)?;
    let waiting = sqlx::query!(
        r#"select subject, email, signed_in_at, then_path, link_hash,
               (select slug from orgs where id = org_id) as "slug!"
           from oidc_unverified
           where ticket_hash = $1 and browser_hash = $2 and expires_at > now()"#,
        ticket.hash(),
        browser.hash(),
    )
    .fetch_optional(db.begin(ticket.org).await?.conn())
    .await?
    .ok_or_else(unknown_sign_in)?;
    let budgets = Budget::of_unknown_client(address, &waiting.slug, &waiting.email);
    let group = match throttled(db, &budgets, check(db, ticket.org, &waiting.email, proof)).await {
        Err(error::Error::Refused(problem)) if problem.code == Code::Unauthorized => {
            let question =
                Question { ticket: ticket.reveal(), email: waiting.email, was_wrong: true };
            return Ok(NextStep::Unverified(question));
        }
        checked => checked?,
    };
    let mut tx = db.begin(ticket.org).await?;
    let client = Client::load(&mut tx).await?;
    let delete = sqlx::query!("delete from oidc_unverified where ticket_hash = $1", ticket.hash());
    if delete.execute(tx.conn()).await?.rows_affected() == 0 {
        return Err(unknown_sign_in().into());
    }
    let user = subjects::bind(&mut tx, &client.issuer, &waiting.subject, &waiting.email).await?;
    let signed_in_at = waiting.signed_in_at.map(|time| time.0);
    let destination = Destination { then_path: waiting.then_path, link_hash: waiting.link_hash };
    destination.finish(tx, browser, user, group, signed_in_at).await
}

/// Checks a password or an enrollment token. A password also proves the right to its trust group,
/// which is returned. A token is left unused, so that it can still enroll a device. Someone who
/// enrolled first has no password, so their used token is accepted for their first sign-in.
async fn check(db: &Db, org: OrgId, email: &str, proof: String) -> Result<Option<TrustGroupId>> {
    let wrong =
        || Code::Unauthorized.because("that is neither the password nor a token", "try again");
    if let Some(secret) =
        proof.parse().ok().and_then(|token: EnrollToken| Secret::parse(&token.secret))
    {
        let invite = sqlx::query_scalar!(
            "select id from invites
             where secret_hash = $1 and email = $2 and expires_at > now()
             and (used_at is null or exists (
                 select from users u
                 where org_id = current_org() and email = $2 and password_hash = ''
                 and not exists (select from oidc_subjects where user_id = u.id)))",
            secret.hash(),
            email,
        )
        .fetch_optional(db.begin(org).await?.conn())
        .await?;
        return Ok(invite.map(|_| None).ok_or_else(wrong)?);
    }
    let user = sqlx::query!(
        r#"select password_hash as "password_hash!", coalesce(password_group, id) as "group!: TrustGroupId"
           from users
           where org_id = current_org() and email = $1 and is_active and password_hash is not null"#,
        email,
    )
    .fetch_optional(db.begin(org).await?.conn())
    .await?;
    let (hash, group) = user.map(|user| (user.password_hash, user.group)).unzip();
    Ok(hashing::verify(proof, hash).await?.then_some(group).ok_or_else(wrong)?)
}
