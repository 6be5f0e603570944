//! A first sign-in with an address that the provider does not answer for. Its person shows once that
//! the address is theirs, with their password or an enrollment token. From then on the account counts.

use jiff::Timestamp;
use rookery_common::error::{self, Result};
use rookery_common::ids::{OrgId, TrustGroupId};
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::Code;
use rookery_protocol::identity::EnrollToken;

use super::browser::{Arrival, Destination};
use super::id_token::Identity;
use super::provider::Client;
use super::{gone, people};
use crate::browsers::Browser;
use crate::secret::{Purpose, Secret};
use crate::throttle::{Budget, guarded};
use crate::{Accounts, hashing};

/// What the form needs.
pub struct Question {
    pub ticket: String,
    pub email: String,
    pub was_wrong: bool,
}

#[derive(sqlx::FromRow)]
struct Waiting {
    slug: String,
    subject: String,
    email: String,
    signed_in_at: Option<Time>,
    #[sqlx(flatten)]
    destination: Destination,
}

pub(super) async fn ask(
    mut tx: TenantTx,
    browser: &Browser,
    who: Identity,
    destination: &Destination,
) -> Result<Question> {
    let ticket = Secret::generate(Purpose::SignIn, tx.org())?;
    let store = sqlx::query(
        "with old as (delete from oidc_unverified where org_id = current_org() and expires_at < now())
         insert into oidc_unverified (ticket_hash, browser_hash, subject, email, signed_in_at, then_path, link_hash)
         values ($1, $2, $3, $4, $5, $6, $7)",
    );
    let store = store.bind(ticket.hash()).bind(browser.hash()).bind(&who.subject).bind(&who.email);
    let store = store
        .bind(who.signed_in_at.map(Time))
        .bind(&destination.then_path)
        .bind(&destination.link_hash);
    store.execute(tx.conn()).await?;
    tx.commit().await?;
    Ok(Question { ticket: ticket.reveal(), email: who.email, was_wrong: false })
}

pub async fn answer(
    accounts: &Accounts,
    address: Budget,
    browser: &Browser,
    ticket: &str,
    proof: String,
) -> Result<Arrival> {
    let db = &accounts.db;
    let ticket = Secret::parse(ticket).ok_or_else(gone)?;
    let find = sqlx::query_as(
        "select *, (select slug from orgs where id = org_id) from oidc_unverified
         where ticket_hash = $1 and browser_hash = $2 and expires_at > now()",
    );
    let find = find.bind(ticket.hash()).bind(browser.hash());
    let waiting: Waiting =
        find.fetch_optional(db.begin(ticket.org).await?.conn()).await?.ok_or_else(gone)?;
    let budgets = Budget::of_stranger(address, &waiting.slug, &waiting.email);
    let group = match guarded(db, &budgets, check(db, ticket.org, &waiting.email, proof)).await {
        Err(error::Error::Refused(problem)) if problem.code == Code::Unauthorized => {
            let question =
                Question { ticket: ticket.reveal(), email: waiting.email, was_wrong: true };
            return Ok(Arrival::Unverified(question));
        }
        checked => checked?,
    };
    let mut tx = db.begin(ticket.org).await?;
    let client = Client::load(&mut tx).await?;
    let spend = sqlx::query("delete from oidc_unverified where ticket_hash = $1");
    if spend.bind(ticket.hash()).execute(tx.conn()).await?.rows_affected() == 0 {
        return Err(gone().into());
    }
    let user = people::bind(&mut tx, &client.issuer, &waiting.subject, &waiting.email).await?;
    let signed_in_at: Option<Timestamp> = waiting.signed_in_at.map(|time| time.0);
    waiting.destination.reach(tx, browser, user, group, signed_in_at).await
}

/// A password also shows the right to its trust group. A token is left unused, to enroll a device.
/// Someone who enrolled first has no password, so their used token does for their first sign-in.
async fn check(db: &Db, org: OrgId, email: &str, proof: String) -> Result<Option<TrustGroupId>> {
    let wrong =
        || Code::Unauthorized.because("that is neither the password nor a token", "try again");
    if let Some(secret) =
        proof.parse().ok().and_then(|token: EnrollToken| Secret::parse(&token.secret))
    {
        let open = sqlx::query(
            "select from invites where secret_hash = $1 and email = $2 and expires_at > now() and (used_at is null or exists (
                 select from users u where org_id = current_org() and email = $2 and password_hash = ''
                 and not exists (select from oidc_subjects where user_id = u.id)))",
        );
        let open = open
            .bind(secret.hash())
            .bind(email)
            .fetch_optional(db.begin(org).await?.conn())
            .await?;
        return Ok(open.map(|_| None).ok_or_else(wrong)?);
    }
    let query = sqlx::query_as(
        "select password_hash, coalesce(password_group, id) from users
         where org_id = current_org() and email = $1 and is_active and password_hash is not null",
    );
    let (hash, group) =
        query.bind(email).fetch_optional(db.begin(org).await?.conn()).await?.unzip();
    Ok(hashing::verify(proof, hash).await?.then_some(group).ok_or_else(wrong)?)
}
