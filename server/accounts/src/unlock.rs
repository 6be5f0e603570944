//! The way back to one's private sessions: a device or login moves into their trust group.
//!
//! It takes both sides. Otherwise whoever recovered an account could pull the person's own devices
//! into their group. Only the one that asks moves, since an admin may hold the rest of its group.

use rookery_common::error::Result;
use rookery_common::ids::{CredentialId, DeviceId, TrustGroupId, UserId};
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::Code;
use rookery_protocol::identity::{ConfirmRequest, UnlockCode, UnlockTarget};

use crate::audit::Action;
use crate::secret::{normal_code, typed_code};
use crate::throttle::{Budget, guarded};
use crate::{Human, browsers, policy, trust};

/// The device or login that moves.
#[derive(sqlx::FromRow)]
struct Asking {
    id: CredentialId,
    user_id: UserId,
    device_id: Option<DeviceId>,
    device: Option<String>,
    trust_group: TrustGroupId,
    browser_hash: Option<Vec<u8>>,
    created_at: Time,
}

pub async fn code(db: &Db, Human(person): &Human) -> Result<UnlockCode> {
    let code = typed_code::<12>()?;
    let mut tx = db.begin(person.org).await?;
    let store = sqlx::query_scalar(
        "update credentials set unlock_code = $2, unlock_until = now() + interval '10 minutes'
         where id = $1 returning unlock_until",
    );
    let Time(expires_at) =
        store.bind(person.credential).bind(normal_code(&code)).fetch_one(tx.conn()).await?;
    tx.commit().await.map(|()| UnlockCode { code, expires_at })
}

pub async fn confirm(
    db: &Db,
    Human(person): &Human,
    request: &ConfirmRequest,
) -> Result<UnlockTarget> {
    let attempt = async {
        let mut tx = db.begin(person.org).await?;
        let find = sqlx::query_scalar(
            "select id from credentials where user_id = $1 and unlock_code = $2 and unlock_until > now()",
        );
        let find = find.bind(person.user).bind(normal_code(&request.code));
        let credential = find.fetch_optional(tx.conn()).await?.ok_or_else(|| {
            Code::Unauthorized.because(
                "no device or login of yours shows that code, or it has expired",
                "get a new one there with `rookery devices unlock`",
            )
        })?;
        let asking = Asking::load(&mut tx, credential, person.viewer.group).await?;
        let target = asking.shown();
        if !request.dry_run {
            asking.join(&mut tx, person.viewer.group).await?;
            Action::Unlock.by(person).about(target.to_text()).commit(tx).await?;
        }
        Ok(target)
    };
    let budget = Budget::of_known(person.user, person.viewer.group.0.as_bytes());
    guarded(db, &[budget], attempt).await
}

pub async fn by_password(db: &Db, Human(person): &Human, password: String) -> Result<()> {
    let group = trust::group_of_password(db, person.org, person.user, password).await?;
    let group = group.ok_or_else(|| {
        Code::Unauthorized.because(
            "the password is wrong",
            "give the one that you had before the reset or invite",
        )
    })?;
    let mut tx = db.begin(person.org).await?;
    let asking = Asking::load(&mut tx, person.credential, group).await?;
    asking.join(&mut tx, group).await?;
    Action::Unlock
        .by(person)
        .about(format!("{}, by password", asking.shown().to_text()))
        .commit(tx)
        .await
}

impl Asking {
    /// Holds the policy alone, so that no upload adds a session to the group that is being left.
    async fn load(
        tx: &mut TenantTx,
        credential: CredentialId,
        target: TrustGroupId,
    ) -> Result<Self> {
        policy::hold_alone(tx).await?;
        let query = sqlx::query_as(
            "select c.id, c.user_id, c.device_id, d.name as device, coalesce(c.trust_group, d.trust_group) as trust_group,
                 c.browser_hash, c.created_at
             from credentials c left join devices d on d.id = c.device_id where c.id = $1 and d.revoked_at is null",
        );
        let asking: Option<Self> = query.bind(credential).fetch_optional(tx.conn()).await?;
        let nothing_new = || {
            Code::Conflict.because(
                "that opens nothing which the device or login cannot see already",
                "use a device that was enrolled earlier, or the password that you had then",
            )
        };
        let asking =
            asking.filter(|asking| asking.trust_group != target).ok_or_else(nothing_new)?;
        // Or an admin could talk someone into taking their sessions along to a group that a reset began.
        let is_backwards = sqlx::query_scalar(
            "select own.created_at < target.created_at and exists (select from devices where trust_group = own.id)
             from trust_groups own, trust_groups target where own.id = $1 and target.id = $2",
        );
        if is_backwards.bind(asking.trust_group).bind(target).fetch_one(tx.conn()).await? {
            let detail = "what asks to be unlocked was there before what would unlock it";
            let hint =
                "do it the other way round: run `rookery devices unlock` on the newer device";
            return Err(Code::Conflict.because(detail, hint).into());
        }
        Ok(asking)
    }

    fn shown(&self) -> UnlockTarget {
        UnlockTarget { device: self.device.clone(), since: self.created_at.0 }
    }

    /// It takes along its tokens and what they uploaded, and what its group's ended devices left.
    async fn join(&self, tx: &mut TenantTx, target: TrustGroupId) -> Result<()> {
        let join = sqlx::query(
            "with moved as (
                 update devices set trust_group = $2 where trust_group = $1
                 and (id = $4 or minted_by = $3 or revoked_at is not null or expires_at < now()) returning id
             ), uploads as (
                 update sessions set trust_group = $2
                 where org_id = current_org() and trust_group = $1
                 and device_id not in (select id from devices where trust_group = $1 except select id from moved)
             )
             update credentials set unlock_code = null, trust_group = case when device_id is null then $2 end where id = $3",
        );
        let join = join.bind(self.trust_group).bind(target).bind(self.id).bind(self.device_id);
        join.execute(tx.conn()).await?;
        match &self.browser_hash {
            Some(hash) => browsers::confirm(tx, self.user_id, hash, target).await,
            None => Ok(()),
        }
    }
}
