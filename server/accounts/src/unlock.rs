//! Moves a device or login into the trust group that holds the person's private sessions.
//!
//! Both sides must take part. Otherwise whoever recovered an account could pull the person's own
//! devices into their group. Only the requester moves, since an admin may hold the rest of its
//! group.

use rookery_common::error::Result;
use rookery_common::ids::{CredentialId, DeviceId, TrustGroupId, UserId};
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::Code;
use rookery_protocol::identity::{UnlockCode, UnlockTarget};

use crate::secret::{normalize_code, typed_code};
use crate::throttle::Budget;
use crate::{Human, browsers, policy, trust};

/// A device or login that is about to move to another trust group.
pub struct Unlock {
    credential: CredentialId,
    user: UserId,
    device: Option<DeviceId>,
    device_name: Option<String>,
    browser_hash: Option<Vec<u8>>,
    created_at: Time,
    pub old_group: TrustGroupId,
    pub new_group: TrustGroupId,
}

/// Issues the code that the person then types on a device or login of the group to be joined.
pub async fn code(db: &Db, Human(person): &Human) -> Result<UnlockCode> {
    let code = typed_code::<12>()?;
    let mut tx = db.begin(person.org).await?;
    let Time(expires_at) = sqlx::query_scalar!(
        r#"update credentials set unlock_code = $2, unlock_until = now() + interval '10 minutes'
           where id = $1
           returning unlock_until as "unlock_until!""#,
        person.credential.0,
        normalize_code(&code),
    )
    .fetch_one(tx.conn())
    .await?;
    tx.commit().await.map(|()| UnlockCode { code, expires_at })
}

/// Returns the budget that wrong codes are charged to.
pub fn code_budget(Human(person): &Human) -> Budget {
    Budget::of_known_client(person.user, person.viewer.group.0.as_bytes())
}

/// Returns the group that a current or former password opens.
pub async fn check_password(
    db: &Db,
    Human(person): &Human,
    password: String,
) -> Result<TrustGroupId> {
    let group = trust::group_of_password(db, person.org, person.user, password).await?;
    let hint = "give the one that you had before the reset or invite";
    Ok(group.ok_or_else(|| Code::Unauthorized.because("the password is wrong", hint))?)
}

impl Unlock {
    /// Prepares to move whatever shows `code` into the caller's group.
    pub async fn by_code(tx: &mut TenantTx, Human(person): &Human, code: &str) -> Result<Self> {
        let credential = sqlx::query_scalar!(
            "select id from credentials where user_id = $1 and unlock_code = $2 and unlock_until > now()",
            person.user.0,
            normalize_code(code),
        )
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(|| {
            Code::Unauthorized.because(
                "no device or login of yours shows that code, or it has expired",
                "get a new one there with `rookery devices unlock`",
            )
        })?;
        Self::prepare(tx, credential, person.viewer.group).await
    }

    /// Prepares to move the caller into the group that `check_password` returned.
    pub async fn of_caller(
        tx: &mut TenantTx,
        Human(person): &Human,
        group: TrustGroupId,
    ) -> Result<Self> {
        Self::prepare(tx, person.credential, group).await
    }

    /// Locks the policy exclusively, so that no upload adds a session to the group being left.
    async fn prepare(
        tx: &mut TenantTx,
        credential: CredentialId,
        new_group: TrustGroupId,
    ) -> Result<Self> {
        policy::lock_exclusive(tx).await?;
        let row = sqlx::query!(
            r#"select c.user_id, c.device_id, d.name as "device_name?", c.browser_hash, c.created_at,
                   coalesce(c.trust_group, d.trust_group) as "group!: TrustGroupId"
               from credentials c left join devices d on d.id = c.device_id
               where c.id = $1 and d.revoked_at is null"#,
            credential.0,
        )
        .fetch_optional(tx.conn())
        .await?
        .filter(|row| row.group != new_group)
        .ok_or_else(|| {
            Code::Conflict.because(
                "that opens nothing which the device or login cannot see already",
                "use a device that was enrolled earlier, or the password that you had then",
            )
        })?;
        // Without this check, an admin could talk someone into moving their sessions to a group
        // that the admin started with a reset.
        let is_backwards = sqlx::query_scalar!(
            r#"select own.created_at < target.created_at
                   and exists (select from devices where trust_group = own.id) as "is_backwards!"
               from trust_groups own, trust_groups target
               where own.id = $1 and target.id = $2"#,
            row.group.0,
            new_group.0,
        );
        if is_backwards.fetch_one(tx.conn()).await? {
            let detail = "what asks to be unlocked was there before what would unlock it";
            let hint =
                "do it the other way round: run `rookery devices unlock` on the newer device";
            return Err(Code::Conflict.because(detail, hint).into());
        }
        Ok(Self {
            credential,
            user: row.user_id,
            device: row.device_id,
            device_name: row.device_name,
            browser_hash: row.browser_hash,
            created_at: row.created_at,
            old_group: row.group,
            new_group,
        })
    }

    /// Describes what moves, for the person who confirms it.
    pub fn target(&self) -> UnlockTarget {
        UnlockTarget { device: self.device_name.clone(), since: self.created_at.0 }
    }

    /// Moves the device or login, the tokens that it minted, and the old group's revoked and expired
    /// devices. The caller must then move those devices' sessions.
    pub async fn move_credentials(&self, tx: &mut TenantTx) -> Result<()> {
        sqlx::query!(
            "with moved as (
                 update devices set trust_group = $2
                 where trust_group = $1
                 and (id = $4 or minted_by = $3 or revoked_at is not null or expires_at < now())
             )
             update credentials
             set unlock_code = null, trust_group = case when device_id is null then $2 end
             where id = $3",
            self.old_group.0,
            self.new_group.0,
            self.credential.0,
            self.device as _,
        )
        .execute(tx.conn())
        .await?;
        match &self.browser_hash {
            Some(hash) => browsers::confirm(tx, self.user, hash, self.new_group).await,
            None => Ok(()),
        }
    }
}
