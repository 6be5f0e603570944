//! The masks that a redaction of lines would store. A preview and the redaction share it.

use std::collections::{BTreeSet, HashMap};

use rookery_accounts::Caller;
use rookery_archive::Objects;
use rookery_common::error::{Error, Result};
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_history::messages::Messages;
use rookery_protocol::masking::MaskLines;
use rookery_protocol::{Code, Problem};
use rookery_sessions::address::Address;
use rookery_sessions::names;

use crate::fingerprints::LineFingerprint;
use crate::locate::{Located, copies, locate};
use crate::selection::{Choice, Selection};
use crate::stored::Scope;

/// What someone asks to have masked.
pub struct Target {
    pub session: String,
    pub number: u32,
    pub choice: Choice,
    pub all_copies: bool,
}

impl TryFrom<&MaskLines> for Target {
    type Error = Problem;

    fn try_from(request: &MaskLines) -> Result<Self, Problem> {
        let address = Address::parse(&request.address)?;
        let hint = "write SESSION/N, SESSION/N:LINE or SESSION/N:FIRST-LAST, as `read` shows them";
        let number = address
            .number
            .ok_or_else(|| Code::BadRequest.because("the address names no message", hint))?;
        let (first, last) = address.lines.unwrap_or((1, usize::MAX));
        if first == 0 {
            return Err(Code::NotFound.because("the message has no text on those lines", hint));
        }
        Ok(Self {
            session: address.session.into(),
            number,
            choice: Choice::Lines(vec![first..=last]),
            all_copies: request.all_copies,
        })
    }
}

/// In whose sessions the caller may mask lines.
#[derive(Clone, Copy, PartialEq)]
pub enum Permission {
    /// Only in their own.
    Owner,
    /// In any session that they can read. Copies are masked in all sessions.
    Admin,
}

pub struct Plan {
    pub session: SessionId,
    pub(crate) selection: Selection,
    /// The sessions whose files hold the text.
    pub sessions_to_mask: BTreeSet<SessionId>,
    pub fingerprints: HashMap<Scope, Vec<LineFingerprint>>,
    /// Sessions that could not be searched for copies.
    pub damaged: Vec<SessionId>,
    all_copies: bool,
}

impl Plan {
    /// Covers only sessions that the caller can read.
    pub async fn new(
        objects: &Objects,
        tx: &mut TenantTx,
        caller: &Caller,
        target: &Target,
        permission: Permission,
    ) -> Result<Self> {
        let session = match permission {
            Permission::Admin => names::resolve(tx, caller, &target.session).await?,
            Permission::Owner => names::resolve_own(tx, caller, &target.session).await?,
        };
        let selection = select(tx, session, target).await?;
        let located = locate(objects, tx, session, &selection).await?;
        if located.is_empty() {
            let hint = "mask the whole message, or delete the session";
            return Err(Code::Conflict
                .because("those lines cannot be told apart in the archive", hint)
                .into());
        }
        let mut plan = Self {
            session,
            selection,
            sessions_to_mask: BTreeSet::new(),
            fingerprints: HashMap::new(),
            damaged: Vec::new(),
            all_copies: target.all_copies,
        };
        plan.add(tx, located).await?;
        if target.all_copies {
            let sessions = match permission {
                Permission::Admin => readable_sessions(tx, caller).await?,
                Permission::Owner => {
                    let mut own = names::select_own("select s.id from sessions s", caller);
                    own.build_query_scalar().fetch_all(tx.conn()).await?
                }
            };
            plan.add_copies(objects, tx, sessions).await?;
        }
        Ok(plan)
    }

    /// Adds the copies that an admin cannot read. Nothing that comes of this may reach an answer.
    pub async fn add_unreadable_copies(
        &mut self,
        objects: &Objects,
        tx: &mut TenantTx,
        admin: &Caller,
    ) -> Result<()> {
        let sessions = sqlx::query_scalar!(
            r#"select id as "id!: SessionId" from sessions where org_id = current_org()
               except
               select s.id from sessions s
               where s.org_id = current_org()
                 and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))"#,
            admin.viewer.group.0,
        )
        .fetch_all(tx.conn())
        .await?;
        self.add_copies(objects, tx, sessions).await
    }

    async fn add_copies(
        &mut self,
        objects: &Objects,
        tx: &mut TenantTx,
        sessions: Vec<SessionId>,
    ) -> Result<()> {
        for session in sessions {
            match self.add_copies_in(objects, tx, session).await {
                Err(Error::Damaged(_)) => self.damaged.push(session),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn add_copies_in(
        &mut self,
        objects: &Objects,
        tx: &mut TenantTx,
        session: SessionId,
    ) -> Result<()> {
        for copy in copies(tx, session, &self.selection).await? {
            let located = locate(objects, tx, session, &copy).await?;
            self.add(tx, located).await?;
        }
        Ok(())
    }

    async fn add(&mut self, tx: &mut TenantTx, located: Vec<Located>) -> Result<()> {
        // A subagent and its parent have the same owner.
        let Some(first) = located.first() else { return Ok(()) };
        let owner =
            sqlx::query_scalar!("select owner_id from sessions where id = $1", first.session.0)
                .fetch_one(tx.conn())
                .await?;
        for Located { session, fingerprint, is_distinctive } in located {
            // A later fork is a new session, so a mask for all copies covers all of the owner's sessions.
            let session_id = (!(self.all_copies && is_distinctive)).then_some(session);
            self.sessions_to_mask.insert(session);
            self.fingerprints
                .entry(Scope { owner_id: Some(owner), session_id })
                .or_default()
                .push(fingerprint);
        }
        Ok(())
    }
}

async fn readable_sessions(tx: &mut TenantTx, caller: &Caller) -> Result<Vec<SessionId>> {
    let sessions = sqlx::query_scalar!(
        "select s.id from sessions s
         where s.org_id = current_org()
           and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))",
        caller.viewer.group.0,
    );
    Ok(sessions.fetch_all(tx.conn()).await?)
}

async fn select(tx: &mut TenantTx, session: SessionId, target: &Target) -> Result<Selection> {
    let mut messages = Messages::of(tx, session).await?;
    let number =
        rookery_sessions::joined::message_number(tx, session, &target.session, target.number)
            .await?;
    let position = messages.position(number).unwrap_or(usize::MAX);
    let (_, text) = messages.at(tx, position).await?.ok_or_else(|| {
        Code::NotFound.because("the session has no such message", "`read` shows their numbers")
    })?;
    Ok(Selection::new(number, text, &target.choice)?)
}
