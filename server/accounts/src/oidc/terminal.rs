//! A terminal's sign-in, made in a browser anywhere. Its person must sign in and then type the
//! terminal's code, so following a link gives nothing away.

use rookery_common::error::Result;
use rookery_common::ids::UserId;
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::oidc::{TerminalOutcome, TerminalSignIn};

use super::browser::{Destination, Goal};
use super::provider::Client;
use super::{gone, own_url};
use crate::audit::Action;
use crate::login::{self, Origin};
use crate::secret::{Purpose, Secret, normal_code, typed_code};
use crate::{Accounts, Caller, Human};

const TRIES: i32 = 5;

/// What the code form needs.
pub struct Prompt {
    /// Only the browser that signed in has it, so no other site can send the form.
    pub ticket: String,
    pub device: Option<String>,
    pub is_proof: bool,
    pub was_wrong: bool,
}

pub async fn begin(
    accounts: &Accounts,
    Human(person): &Human,
    is_proof: bool,
) -> Result<TerminalSignIn> {
    let mut tx = accounts.db.begin(person.org).await?;
    Client::load(&mut tx).await?;
    let secret = Secret::generate(Purpose::Proof, person.org)?;
    let link = Secret::generate(Purpose::SignIn, person.org)?;
    let code = typed_code::<8>()?;
    let store = sqlx::query(
        "with old as (delete from oidc_terminals where user_id = $3 and expires_at < now())
         insert into oidc_terminals (secret_hash, link_hash, user_id, device_id, is_proof, code) values ($1, $2, $3, $4, $5, $6)",
    );
    let store = store.bind(secret.hash()).bind(link.hash()).bind(person.user).bind(person.device);
    store.bind(is_proof).bind(normal_code(&code)).execute(tx.conn()).await?;
    tx.commit().await?;
    Ok(TerminalSignIn {
        url: own_url(accounts, &format!("/v1/oidc/terminal?link={}", link.reveal())),
        code,
        secret: secret.reveal(),
    })
}

pub async fn goal(db: &Db, link: &str) -> Result<Goal> {
    let link = Secret::parse(link).ok_or_else(gone)?;
    let find = sqlx::query_scalar(
        "select is_proof from oidc_terminals where link_hash = $1 and not is_done and expires_at > now()",
    );
    let is_fresh = find
        .bind(link.hash())
        .fetch_optional(db.begin(link.org).await?.conn())
        .await?
        .ok_or_else(gone)?;
    let destination = Destination { then_path: "/".into(), link_hash: Some(link.hash().into()) };
    Ok(Goal { org: link.org, is_fresh, destination, trial_link: None })
}

pub(super) async fn prompt(mut tx: TenantTx, link_hash: &[u8], user: UserId) -> Result<Prompt> {
    let ticket = Secret::generate(Purpose::SignIn, tx.org())?;
    let offer = sqlx::query_as(
        "update oidc_terminals set ticket_hash = $2 where link_hash = $1 and not is_done and expires_at > now()
         returning user_id, is_proof, (select name from devices where id = device_id)",
    );
    let (owner, is_proof, device): (UserId, _, _) = offer
        .bind(link_hash)
        .bind(ticket.hash())
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(gone)?;
    if owner != user {
        return Err(Code::Forbidden
            .because("that terminal is someone else's", "sign in as the owner of the device")
            .into());
    }
    tx.commit().await?;
    Ok(Prompt { ticket: ticket.reveal(), device, is_proof, was_wrong: false })
}

/// The form again, after a wrong code.
pub async fn enter_code(db: &Db, ticket: &str, typed: &str) -> Result<Option<Prompt>> {
    let ticket = Secret::parse(ticket).ok_or_else(gone)?;
    let mut tx = db.begin(ticket.org).await?;
    // A second tap on the button waits for the first, and gets the same answer.
    let was_done = sqlx::query_scalar(
        "select is_done and code = $2 from oidc_terminals where ticket_hash = $1 for update",
    );
    if was_done.bind(ticket.hash()).bind(normal_code(typed)).fetch_optional(tx.conn()).await?
        == Some(true)
    {
        return Ok(None);
    }
    let enter = sqlx::query_as(
        "update oidc_terminals set is_done = code = $2, tries = tries + 1, expires_at = case
             when code = $2 then now() + interval '2 minutes' when tries + 1 >= $3 then now() else expires_at end
         where ticket_hash = $1 and not is_done and tries < $3 and expires_at > now()
         returning is_done, is_proof, (select name from devices where id = device_id)",
    );
    let enter = enter.bind(ticket.hash()).bind(normal_code(typed));
    let (is_done, is_proof, device): (bool, _, _) =
        enter.bind(TRIES).fetch_optional(tx.conn()).await?.ok_or_else(gone)?;
    tx.commit().await?;
    Ok((!is_done).then(|| Prompt { ticket: ticket.reveal(), device, is_proof, was_wrong: true }))
}

pub async fn poll(db: &Db, Human(person): &Human, secret: &str) -> Result<TerminalOutcome> {
    let secret = Secret::parse(secret).ok_or_else(gone)?;
    let mut tx = db.begin(person.org).await?;
    let find = sqlx::query_as(
        "select is_done, is_proof from oidc_terminals where secret_hash = $1 and user_id = $2 and expires_at > clock_timestamp() for update",
    );
    let (done, is_proof): (bool, bool) = find
        .bind(secret.hash())
        .bind(person.user)
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(gone)?;
    if !done || is_proof {
        return Ok(TerminalOutcome { done, login: None });
    }
    // The row stays for the browser, which may send its code twice.
    sqlx::query("update oidc_terminals set expires_at = now() where secret_hash = $1")
        .bind(secret.hash())
        .execute(tx.conn())
        .await?;
    let origin = Origin::Provider { signed_in_at: None };
    let login = login::issue(tx, person.user, person.viewer.group, origin, None).await?;
    Ok(TerminalOutcome { done, login: Some(login) })
}

pub(crate) async fn spend_proof(db: &Db, person: &Caller, proof: &Secret) -> Result<()> {
    let mut tx = db.begin(person.org).await?;
    let spend = sqlx::query(
        "delete from oidc_terminals where secret_hash = $1 and user_id = $2 and is_proof and is_done and expires_at > now()",
    );
    if spend.bind(proof.hash()).bind(person.user).execute(tx.conn()).await?.rows_affected() == 0 {
        return Err(gone().into());
    }
    Action::Prove.by(person).commit(tx).await
}
