//! Whose mail a request is about. The credential and the calling session decide, never the request.

use rookery_accounts::{BusCaller, Viewer};
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId, UserId};
use rookery_db::TenantTx;
use rookery_protocol::Code;
use rookery_protocol::presence::CallingSession;
use rookery_sessions::lineage;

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
    pub async fn of(tx: &mut TenantTx, from: &BusCaller) -> Result<Self> {
        Self::if_known(tx, from).await?.ok_or_else(|| {
            let detail = "the calling session is not one that this device has told the server of";
            let hint =
                "`rookery doctor` checks the hooks, and `rookery policy explain .` the rules";
            Code::UnknownCaller.because(detail, hint).into()
        })
    }

    pub async fn if_known(tx: &mut TenantTx, from: &BusCaller) -> Result<Option<Self>> {
        let BusCaller { caller, device, is_person } = from;
        let own = Self {
            user: caller.user,
            viewer: caller.viewer,
            device: *device,
            session: None,
            is_subagent: false,
            is_person: *is_person,
        };
        let Some(calling) = &caller.session else { return Ok(Some(own)) };
        let found = top_session(tx, from, calling).await?;
        Ok(found.map(|(session, is_below)| Self {
            session: Some(session),
            is_subagent: is_below || calling.subagent_id.is_some(),
            ..own
        }))
    }
}

/// The top session of the calling session, and whether the calling session is below it. Only a
/// session that this device has reported counts, and only if its top session can take mail.
async fn top_session(
    tx: &mut TenantTx,
    from: &BusCaller,
    calling: &CallingSession,
) -> Result<Option<(SessionId, bool)>> {
    let group = from.caller.viewer.group;
    let named = sqlx::query!(
        r#"select id, parent_id is null as "is_top!",
               not strayed and may_see($5, visibility, trust_group, teams) as "can_take_mail!"
           from sessions s
           where (native_id = $1 or (org_id = current_org() and short_id = $1))
           and owner_id = $2 and agent = coalesce($3, agent)
           and (device_id = $4
               or exists (select from presences where session_id = s.id and device_id = $4)
               or exists (select from sources where session_id = s.id and device_id = $4))"#,
        calling.session_id,
        from.caller.user.0,
        calling.agent as _,
        from.device as _,
        group.0,
    )
    .fetch_all(tx.conn())
    .await?;
    if let Some(top) = named.iter().find(|row| row.is_top && row.can_take_mail) {
        return Ok(Some((top.id, false)));
    }
    let subagents: Vec<SessionId> =
        named.iter().filter(|row| !row.is_top).map(|row| row.id).collect();
    for top in lineage::tops(tx, &subagents, lineage::MAX_DEPTH).await? {
        let usable = sqlx::query_scalar!(
            "select id from sessions
             where id = $1 and parent_id is null and not strayed
             and may_see($2, visibility, trust_group, teams)",
            top.id.0,
            group.0,
        );
        if let Some(top) = usable.fetch_optional(tx.conn()).await? {
            return Ok(Some((top, true)));
        }
    }
    Ok(None)
}
