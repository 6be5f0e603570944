//! Who is asking, and what their credential lets them do.

use rookery_protocol::identity::Role;
use rookery_protocol::presence::CallingSession;
use rookery_protocol::{Code, Problem};

use super::secret::Secret;
use crate::db::Db;
use crate::error::Result;
use crate::ids::{DeviceId, OrgId, UserId};

/// A person, through their login or one of their devices.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Caller {
    #[sqlx(rename = "org_id")]
    pub org: OrgId,
    #[sqlx(rename = "user_id")]
    pub user: UserId,
    #[sqlx(try_from = "String")]
    role: Role,
    #[sqlx(rename = "device_id")]
    device: Option<DeviceId>,
    pub(super) secret_hash: Vec<u8>,
    expires: bool,
    /// The session that the request says it comes from.
    #[sqlx(skip)]
    pub session: Option<CallingSession>,
}

/// An admin who has logged in. A device is never one.
pub struct Admin(pub Caller);

/// An enrolled device.
#[derive(Clone, Copy)]
pub struct Device {
    pub org: OrgId,
    pub owner: UserId,
    pub id: DeviceId,
}

impl Caller {
    pub async fn authenticate(db: &Db, bearer: Option<&str>) -> Result<Self> {
        let refused = |detail| {
            Code::Unauthorized
                .because(detail, "log in again with `rookery login`, or enroll with a new token")
        };
        let unknown = || refused("the server does not know this credential, or it has expired");
        let bearer = bearer.ok_or_else(|| refused("the request has no bearer token"))?;
        let secret = Secret::parse(bearer).ok_or_else(unknown)?;
        let mut tx = db.begin(secret.org).await?;
        let caller = sqlx::query_as(
            "select c.org_id, c.user_id, u.role, c.device_id, c.secret_hash,
                 c.expires_at is not null as expires
             from credentials c join users u on u.id = c.user_id
             where c.secret_hash = $1 and (c.expires_at is null or c.expires_at > now())",
        )
        .bind(secret.hash())
        .fetch_optional(tx.conn())
        .await?;
        Ok(caller.ok_or_else(unknown)?)
    }

    pub fn is_login(&self) -> bool {
        self.device.is_none()
    }

    pub fn is_minted(&self) -> bool {
        self.device.is_some() && self.expires
    }

    pub fn admin(self) -> Result<Admin, Problem> {
        match (self.is_login(), self.role) {
            (true, Role::Admin) => Ok(Admin(self)),
            (true, Role::Member) => {
                Err(Code::Forbidden.because("only an admin may do this", "ask an admin"))
            }
            (false, _) => Err(Code::Forbidden.because(
                "a device's credential cannot administer",
                "log in as an admin with `rookery login`",
            )),
        }
    }

    pub fn device(&self) -> Result<Device, Problem> {
        let device = self.device.map(|id| Device { org: self.org, owner: self.user, id });
        device.ok_or_else(|| {
            Code::Forbidden.because("only a device may do this", "enroll one with `rookery enroll`")
        })
    }
}
