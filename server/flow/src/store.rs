//! A flow is one row with one document.

use rookery_accounts::Device;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{DeviceId, SessionId, TrustGroupId, UserId};
use rookery_db::{TenantTx, storable};
use rookery_protocol::flow::Flow;
use rookery_protocol::flow::calls::Workspace;
use rookery_protocol::policy::Policy;
use rookery_protocol::{Agent, Code, Problem};
use rookery_sessions::{register, visibility};

use crate::machine::{self, Derived};

#[derive(sqlx::FromRow)]
pub struct Stored {
    pub record_id: SessionId,
    pub short_id: String,
    pub owner_id: UserId,
    pub trust_group: TrustGroupId,
    pub device_id: DeviceId,
    pub worktree: String,
    pub is_open: bool,
    pub is_visible: bool,
    is_hidden: bool,
    document: String,
}

/// `$1` is the viewer's trust group.
macro_rules! select {
    ($rest:literal) => {
        concat!(
            "select f.record_id, s.short_id, s.owner_id, s.trust_group, f.device_id, f.worktree, f.state = 'open' as is_open,
                 may_see($1, s.visibility, s.trust_group, s.teams) as is_visible, s.visibility = 'hidden' as is_hidden, f.document
             from flows f join sessions s on s.id = f.record_id where ",
            $rest,
            " for update of f"
        )
    };
}

pub fn decode(document: &str) -> Option<Flow> {
    serde_json::from_str(document).ok().filter(machine::is_sound)
}

impl Stored {
    pub async fn named(tx: &mut TenantTx, viewer: TrustGroupId, id: &str) -> Result<Option<Self>> {
        let query = sqlx::query_as(select!(
            "s.org_id = current_org() and s.short_id = $2 and s.visibility <> 'hidden'"
        ));
        Ok(query
            .bind(viewer)
            .bind(storable(machine::flow_of(id)))
            .fetch_optional(tx.conn())
            .await?)
    }

    /// The worktree's newest flow. No other can be opened there until the transaction ends.
    pub async fn latest(tx: &mut TenantTx, device: Device, worktree: &str) -> Result<Option<Self>> {
        let lock = sqlx::query("select pg_advisory_xact_lock(5, hashtext($1::text || $2))");
        lock.bind(device.id).bind(worktree).execute(tx.conn()).await?;
        let query = sqlx::query_as(select!(
            "f.device_id = $2 and f.worktree = $3 order by f.record_id desc limit 1"
        ));
        let latest: Option<Self> = query
            .bind(device.viewer.group)
            .bind(device.id)
            .bind(worktree)
            .fetch_optional(tx.conn())
            .await?;
        if latest.as_ref().is_some_and(|it| it.is_hidden && it.is_open) {
            let detail = "policy hides this worktree's open flow, because of a folder that one of its sessions worked in";
            let hint = "ask an admin to change the rule or to purge what it hides; or use another worktree";
            return Err(Code::Withheld.because(detail, hint).into());
        }
        Ok(latest.filter(|it| !it.is_hidden))
    }

    /// Call it after [`Self::latest`] has found no open one.
    pub async fn create(tx: &mut TenantTx, device: Device, workspace: &Workspace) -> Result<Self> {
        let record =
            register::session(tx, device, Agent::Flow, &uuid::Uuid::new_v4().to_string(), None)
                .await?;
        let place = &workspace.place;
        register::places(tx, record, std::slice::from_ref(place)).await?;
        let insert = sqlx::query_scalar(
            "with added as (insert into flows (record_id, device_id, worktree, document) values ($1, $2, $3, ''))
             update sessions set cwd = $4, repo = $5, kept_private = $6 where id = $1 returning short_id",
        );
        let insert = insert.bind(record).bind(device.id).bind(&workspace.id).bind(&place.directory);
        let insert =
            insert.bind(place.remote.as_ref().or(place.checkout.as_ref())).bind(workspace.private);
        Ok(Self {
            record_id: record,
            short_id: insert.fetch_one(tx.conn()).await?,
            owner_id: device.owner,
            trust_group: device.viewer.group,
            device_id: device.id,
            worktree: workspace.id.clone(),
            is_open: true,
            is_visible: true,
            is_hidden: false,
            document: String::new(),
        })
    }

    pub fn flow(&self) -> Option<Flow> {
        decode(&self.document)
    }

    /// Frees the worktree, and leaves the document as it is.
    pub async fn set_aside(&self, mut tx: TenantTx) -> Result<()> {
        if self.is_open {
            tracing::error!(flow = self.short_id, "a flow cannot be read, and is set aside");
        }
        let update = sqlx::query("update flows set state = 'set_aside' where record_id = $1");
        update.bind(self.record_id).execute(tx.conn()).await?;
        tx.commit().await
    }

    pub fn unreadable(&self) -> Problem {
        Code::Conflict.because(
            format!(
                "the stored state of flow {} cannot be read, so it is set aside unchanged",
                self.short_id
            ),
            "tell your person; a new plan can be saved, at revision 0",
        )
    }

    /// The diff stays until its review has a verdict.
    pub async fn save(&self, tx: &mut TenantTx, flow: &Flow, new_diff: Option<&str>) -> Result<()> {
        let update = sqlx::query(
            "update flows set document = $2, state = case when $3 then 'closed' else state end,
                 diff = case when $4 then coalesce($5, diff) end, changed_at = now()
             where record_id = $1",
        );
        let update =
            update.bind(self.record_id).bind(serde_json::to_string(flow).map_err(Error::internal)?);
        let update = update.bind(flow.closure.is_some()).bind(flow.pending_review().is_some());
        update.bind(new_diff.map(storable)).execute(tx.conn()).await?;
        Ok(())
    }

    pub async fn diff(&self, tx: &mut TenantTx) -> Result<Option<String>> {
        let query = sqlx::query_scalar("select diff from flows where record_id = $1");
        Ok(query.bind(self.record_id).fetch_one(tx.conn()).await?)
    }

    /// Notes that the session worked on it, which may narrow its audience.
    pub async fn link(
        &self,
        tx: &mut TenantTx,
        policy: &Policy,
        session: Option<SessionId>,
    ) -> Result<visibility::Standing> {
        let insert = sqlx::query(
            "insert into flow_sessions (record_id, session_id, is_guest)
             select $1, id, owner_id <> $3 from sessions where id = $2 on conflict do nothing",
        );
        insert.bind(self.record_id).bind(session).bind(self.owner_id).execute(tx.conn()).await?;
        visibility::settle(tx, policy, self.record_id).await
    }
}

pub async fn erase(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query("delete from flows where record_id = any($1)")
        .bind(sessions)
        .execute(tx.conn())
        .await?;
    Ok(())
}
