//! Organizations, people and devices, and the credentials that speak for them.

pub mod address;
pub mod audit;
mod authenticate;
pub mod browsers;
mod caller;
pub mod cookie;
pub mod device_tokens;
pub mod devices;
pub mod enrollment;
mod hashing;
pub mod invites;
mod key;
pub mod login;
pub mod oidc;
pub mod orgs;
pub mod passwords;
pub mod policy;
pub mod rotation;
mod secret;
pub mod teams;
pub mod throttle;
pub mod tokens;
pub mod trust;
pub mod unlock;
pub mod users;

use std::sync::Arc;

use rookery_db::Db;
use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::{Code, Problem};

pub use crate::authenticate::authenticate;
pub use crate::caller::{
    Admin, Asker, Caller, Confirmed, Correspondent, Device, Human, LoggedIn, Person,
};
pub use crate::key::SigningKey;
pub use crate::trust::Viewer;

/// What signing in and issuing credentials need.
#[derive(Clone)]
pub struct Accounts {
    pub db: Db,
    pub signing_key: Arc<SigningKey>,
    pub address: Arc<address::Address>,
    pub oidc: Arc<oidc::Options>,
}

/// E-mail addresses compare without case or surrounding space.
fn normal_email(given: &str) -> Result<String, Problem> {
    let email = given.trim().to_lowercase();
    let is_plain = !email.chars().any(|c| c.is_whitespace() || c.is_control());
    match email.split_once('@') {
        Some((name, host))
            if !name.is_empty()
                && !host.is_empty()
                && is_plain
                && email.len() <= MAX_NAME_BYTES =>
        {
            Ok(email)
        }
        _ => Err(Code::BadRequest.because(
            format!("`{}` is no e-mail address", rookery_protocol::text::one_line(given, 80)),
            "write it as name@example.com",
        )),
    }
}
