//! Who is asking, and what their credential lets them do.

use jiff::Timestamp;
use rookery_common::ids::{CredentialId, DeviceId, OrgId, UserId};
use rookery_protocol::identity::{Role, Scope};
use rookery_protocol::presence::CallingSession;
use rookery_protocol::{Code, Problem};

use crate::audit::Actor;
use crate::trust::{LockedSide, Viewer};

/// The kind of credential that a request came with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CredentialKind {
    /// A person who signed in within the day.
    Login,
    /// A person's enrolled device.
    Device,
    /// A service account's device.
    Service,
    /// A short-lived token, which lives only as long as the credential that minted it.
    Minted(Vec<Scope>),
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub org: OrgId,
    pub user: UserId,
    pub viewer: Viewer,
    pub(super) locked_side: Option<LockedSide>,
    pub(super) role: Role,
    pub(super) kind: CredentialKind,
    pub(super) device: Option<DeviceId>,
    /// For a minted token, its parent.
    pub(super) credential: CredentialId,
    pub(super) expires_at: Option<Timestamp>,
    pub(super) is_from_provider: bool,
    /// The session that the request says it comes from.
    pub session: Option<CallingSession>,
}

/// A caller who may read sessions, with what its request says about the answer that it wants.
#[derive(Clone)]
pub struct QueryCaller {
    pub caller: Caller,
    /// A change counter that the caller has seen, perhaps on another server.
    pub after: u64,
    /// What this server is to the caller. It labels answers, and grants nothing.
    pub scope: rookery_protocol::ServerScope,
}

/// An admin who has logged in. A device is never one.
pub struct Admin(pub Caller);

/// Someone who has logged in.
pub struct LoggedIn(pub Caller);

/// A person, through their login or one of their enrolled devices.
pub struct Person(pub Caller);

/// A person, on a request that no session has made.
pub struct Human(pub Caller);

/// A person who has given their password with this very request, or just signed in at the provider.
pub struct Confirmed(pub Caller);

impl Confirmed {
    pub fn wanted() -> Problem {
        Code::PasswordRequired.because("this needs your password", "give it with the request")
    }
}

/// A caller who may send and receive messages.
pub struct BusCaller {
    pub caller: Caller,
    pub device: Option<DeviceId>,
    /// The caller is a logged-in person, and not a session.
    pub is_person: bool,
}

impl BusCaller {
    pub fn own_device(&self) -> Result<Device, Problem> {
        self.caller.any_device()
    }
}

/// A device that may upload.
#[derive(Clone, Copy)]
pub struct Device {
    pub org: OrgId,
    pub owner: UserId,
    pub viewer: Viewer,
    pub id: DeviceId,
}

impl Caller {
    pub fn has(&self, scope: Scope) -> bool {
        match &self.kind {
            CredentialKind::Login | CredentialKind::Device => true,
            CredentialKind::Service => scope == Scope::Upload,
            CredentialKind::Minted(scopes) => scopes.contains(&scope),
        }
    }

    pub fn require(&self, scope: Scope) -> Result<(), Problem> {
        let lacking = || {
            Code::Forbidden.because(
                format!("this credential lacks the scope `{scope}`"),
                "use one that has it",
            )
        };
        self.has(scope).then_some(()).ok_or_else(lacking)
    }

    pub fn logged_in(self) -> Result<LoggedIn, Problem> {
        let refusal = || {
            Code::Forbidden.because("this needs a person's login", "log in with `rookery login`")
        };
        (self.kind == CredentialKind::Login).then_some(LoggedIn(self)).ok_or_else(refusal)
    }

    pub fn admin(self) -> Result<Admin, Problem> {
        let LoggedIn(caller) = self.logged_in()?;
        let refusal = || Code::Forbidden.because("only an admin may do this", "ask an admin");
        (caller.role == Role::Admin).then_some(Admin(caller)).ok_or_else(refusal)
    }

    /// Explains why some of the person's private sessions are missing from answers, if any are.
    pub fn lock_notice(&self) -> Option<&'static str> {
        self.locked_side.map(LockedSide::notice)
    }

    /// Whether the person has the admin role, whatever credential they used.
    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    /// Whether this is a login through the organization's current sign-in provider.
    pub fn is_from_provider(&self) -> bool {
        self.kind == CredentialKind::Login && self.is_from_provider
    }

    pub fn person(self) -> Result<Person, Problem> {
        let refusal =
            || Code::Forbidden.because("a token cannot do this", "do it on an enrolled device");
        matches!(self.kind, CredentialKind::Login | CredentialKind::Device)
            .then_some(Person(self))
            .ok_or_else(refusal)
    }

    pub fn human(self) -> Result<Human, Problem> {
        let Person(caller) = self.person()?;
        let refusal =
            || Code::Forbidden.because("this is for people only", "leave it to your person");
        caller.session.is_none().then_some(Human(caller)).ok_or_else(refusal)
    }

    pub fn bus_caller(self) -> Result<BusCaller, Problem> {
        self.require(Scope::Bus)?;
        let is_person = self.kind == CredentialKind::Login && self.session.is_none();
        Ok(BusCaller { device: self.device, is_person, caller: self })
    }

    pub fn device(&self) -> Result<Device, Problem> {
        self.require(Scope::Upload).and_then(|()| self.any_device())
    }

    pub fn any_device(&self) -> Result<Device, Problem> {
        let device = self.device.map(|id| Device {
            org: self.org,
            owner: self.user,
            viewer: self.viewer,
            id,
        });
        device.ok_or_else(|| {
            Code::Forbidden.because("only a device may do this", "enroll one with `rookery enroll`")
        })
    }
}

impl From<&Caller> for Actor {
    fn from(caller: &Caller) -> Self {
        Self { user: Some(caller.user), device: caller.device }
    }
}

impl From<Device> for Actor {
    fn from(device: Device) -> Self {
        Self { user: Some(device.owner), device: Some(device.id) }
    }
}

impl From<UserId> for Actor {
    fn from(user: UserId) -> Self {
        Self { user: Some(user), device: None }
    }
}
