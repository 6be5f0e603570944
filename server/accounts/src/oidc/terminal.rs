//! Signs a terminal in through a browser on any machine. The person must sign in and then type the
//! terminal's code, so merely following a link gives nothing away.

use rookery_common::error::Result;
use rookery_common::ids::UserId;
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::oidc::{TerminalOutcome, TerminalSignIn};

use super::browser::{Destination, SignInRequest};
use super::client::Client;
use super::{own_url, unknown_sign_in};
use crate::audit::Action;
use crate::login::{self, Origin};
use crate::secret::{Purpose, Secret, normalize_code, typed_code};
use crate::{Accounts, Caller, Human};

const MAX_TRIES: i32 = 5;

/// What the code form needs.
pub struct Prompt {
    /// Only the browser that signed in has it, so no other site can send the form.
    pub ticket: String,
    pub device: Option<String>,
    pub is_proof: bool,
    pub was_wrong: bool,
}

/// Starts a terminal's sign-in. With `is_proof`, it ends in a single-use stand-in for the password
/// instead of a login.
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
    sqlx::query!(
        "with expired as (delete from oidc_terminals where user_id = $3 and expires_at < now())
         insert into oidc_terminals (secret_hash, link_hash, user_id, device_id, is_proof, code)
         values ($1, $2, $3, $4, $5, $6)",
        secret.hash(),
        link.hash(),
        person.user.0,
        person.device as _,
        is_proof,
        normalize_code(&code),
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await?;
    Ok(TerminalSignIn {
        url: own_url(accounts, &format!("/v1/oidc/terminal?link={}", link.reveal())),
        code,
        secret: secret.reveal(),
    })
}

pub async fn goal(db: &Db, link: &str) -> Result<SignInRequest> {
    let link = Secret::parse(link).ok_or_else(unknown_sign_in)?;
    let is_fresh = sqlx::query_scalar!(
        "select is_proof from oidc_terminals where link_hash = $1 and not is_done and expires_at > now()",
        link.hash(),
    )
        .fetch_optional(db.begin(link.org).await?.conn())
        .await?
        .ok_or_else(unknown_sign_in)?;
    let destination = Destination { then_path: "/".into(), link_hash: Some(link.hash()) };
    Ok(SignInRequest { org: link.org, is_fresh, destination, trial_link: None })
}

pub(super) async fn prompt(mut tx: TenantTx, link_hash: &[u8], user: UserId) -> Result<Prompt> {
    let ticket = Secret::generate(Purpose::SignIn, tx.org())?;
    let terminal = sqlx::query!(
        "update oidc_terminals set ticket_hash = $2
         where link_hash = $1 and not is_done and expires_at > now()
         returning user_id, is_proof, (select name from devices where id = device_id) as device",
        link_hash,
        ticket.hash(),
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(unknown_sign_in)?;
    if terminal.user_id != user {
        return Err(Code::Forbidden
            .because("that terminal is someone else's", "sign in as the owner of the device")
            .into());
    }
    tx.commit().await?;
    Ok(Prompt {
        ticket: ticket.reveal(),
        device: terminal.device,
        is_proof: terminal.is_proof,
        was_wrong: false,
    })
}

/// Checks a typed code. Returns the form again if the code was wrong.
pub async fn enter_code(db: &Db, ticket: &str, typed: &str) -> Result<Option<Prompt>> {
    let ticket = Secret::parse(ticket).ok_or_else(unknown_sign_in)?;
    let mut tx = db.begin(ticket.org).await?;
    // A second tap on the button waits for the first, and gets the same answer.
    let was_done = sqlx::query_scalar!(
        r#"select is_done and code = $2 as "was_done!" from oidc_terminals where ticket_hash = $1 for update"#,
        ticket.hash(),
        normalize_code(typed),
    );
    if was_done.fetch_optional(tx.conn()).await? == Some(true) {
        return Ok(None);
    }
    let terminal = sqlx::query!(
        "update oidc_terminals
         set is_done = code = $2, tries = tries + 1, expires_at = case
             when code = $2 then now() + interval '2 minutes'
             when tries + 1 >= $3 then now()
             else expires_at end
         where ticket_hash = $1 and not is_done and tries < $3 and expires_at > now()
         returning is_done, is_proof, (select name from devices where id = device_id) as device",
        ticket.hash(),
        normalize_code(typed),
        MAX_TRIES,
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(unknown_sign_in)?;
    tx.commit().await?;
    Ok((!terminal.is_done).then(|| Prompt {
        ticket: ticket.reveal(),
        device: terminal.device,
        is_proof: terminal.is_proof,
        was_wrong: true,
    }))
}

pub async fn poll(db: &Db, Human(person): &Human, secret: &str) -> Result<TerminalOutcome> {
    let secret = Secret::parse(secret).ok_or_else(unknown_sign_in)?;
    let mut tx = db.begin(person.org).await?;
    let terminal = sqlx::query!(
        "select is_done, is_proof from oidc_terminals
         where secret_hash = $1 and user_id = $2 and expires_at > clock_timestamp()
         for update",
        secret.hash(),
        person.user.0,
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(unknown_sign_in)?;
    let done = terminal.is_done;
    if !done || terminal.is_proof {
        return Ok(TerminalOutcome { done, login: None });
    }
    // The row stays for the browser, which may send its code twice.
    sqlx::query!(
        "update oidc_terminals set expires_at = now() where secret_hash = $1",
        secret.hash()
    )
    .execute(tx.conn())
    .await?;
    let origin = Origin::Provider { signed_in_at: None };
    let login = login::issue(tx, person.user, person.viewer.group, origin, None).await?;
    Ok(TerminalOutcome { done, login: Some(login) })
}

pub(crate) async fn spend_proof(db: &Db, person: &Caller, proof: &Secret) -> Result<()> {
    let mut tx = db.begin(person.org).await?;
    let delete = sqlx::query!(
        "delete from oidc_terminals
         where secret_hash = $1 and user_id = $2 and is_proof and is_done and expires_at > now()",
        proof.hash(),
        person.user.0,
    );
    if delete.execute(tx.conn()).await?.rows_affected() == 0 {
        return Err(unknown_sign_in().into());
    }
    Action::Prove.by(person).commit(tx).await
}
