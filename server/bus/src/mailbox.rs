//! Whose mail a request is about. The credential and the calling session decide, never the request.

use rookery_accounts::{Correspondent, Viewer};
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId, UserId};
use rookery_db::TenantTx;
use rookery_protocol::Code;

#[derive(Clone, Copy)]
pub struct Mailbox {
    pub user: UserId,
    pub viewer: Viewer,
    pub device: Option<DeviceId>,
    /// Always a top session. `None` for a person, or a caller that cannot be identified.
    pub session: Option<SessionId>,
    /// A subagent sends as its top session, and never takes that session's mail.
    pub is_subagent: bool,
    pub is_person: bool,
}

impl Mailbox {
    pub async fn of(tx: &mut TenantTx, from: &Correspondent) -> Result<Self> {
        Self::if_known(tx, from).await?.ok_or_else(|| {
            let detail = "the calling session is not one that this device has told the server of";
            let hint =
                "`rookery doctor` checks the hooks, and `rookery policy explain .` the rules";
            Code::UnknownCaller.because(detail, hint).into()
        })
    }

    pub async fn if_known(tx: &mut TenantTx, from: &Correspondent) -> Result<Option<Self>> {
        let Correspondent { caller, device, is_person } = from;
        let own = Self {
            user: caller.user,
            viewer: caller.viewer,
            device: *device,
            session: None,
            is_subagent: false,
            is_person: *is_person,
        };
        let Some(calling) = &caller.session else { return Ok(Some(own)) };
        let query = sqlx::query_as(
            "with recursive line as (
                 select id, parent_id, visibility, trust_group, teams, strayed, 0 as depth from sessions s
                 where (native_id = $1 or (org_id = current_org() and short_id = $1))
                 and owner_id = $2 and agent = coalesce($3, agent)
                 and (device_id = $4 or exists (select from presences where session_id = s.id and device_id = $4)
                      or exists (select from sources where session_id = s.id and device_id = $4))
                 union all
                 select up.*, depth + 1 from line cross join lateral (
                     select id, parent_id, visibility, trust_group, teams, strayed from sessions where id = line.parent_id offset 0
                 ) up where depth < 64
             )
             select id, depth > 0 from line where parent_id is null and not strayed
             and may_see($5, visibility, trust_group, teams)
             order by depth limit 1",
        );
        let query = query
            .bind(&calling.session_id)
            .bind(caller.user)
            .bind(calling.agent.map(|it| it.as_str()));
        let found: Option<(SessionId, bool)> =
            query.bind(device).bind(caller.viewer.group).fetch_optional(tx.conn()).await?;
        Ok(found.map(|(session, is_below)| Self {
            session: Some(session),
            is_subagent: is_below || calling.subagent_id.is_some(),
            ..own
        }))
    }
}
