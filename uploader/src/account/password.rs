//! Changes or resets the user's password.

use rookery_protocol::identity::{EnrollToken, PasswordChange, PasswordReset};

use super::login;
use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::http::{Client, Method};
use crate::{caller, terminal};

/// With `is_piped`, the current and the new password are two lines of standard input.
pub fn change(is_piped: bool) -> Result<()> {
    let client = login::client()?;
    let current = match is_piped {
        true => terminal::read_piped_password()?,
        false => terminal::ask_password("Current password: ")?,
    };
    let change = PasswordChange { current, new: new_password(is_piped)? };
    client.execute(Method::PUT, "/v1/password", &change)
}

pub fn reset(token: String, is_piped: bool) -> Result<()> {
    let EnrollToken { url, pin, .. } = token.parse()?;
    // The device's credential is sent only to the server that it enrolled with, whatever the token
    // says.
    let own = Enrollment::load().ok().filter(|own| own.url == url && !caller::is_agent());
    let client = match &own {
        Some(own) => own.anonymous_client()?,
        None => Client::new(&url, pin.as_deref())?,
    };
    let device_credential = own.map(|own| own.device.credential);

    let reset = PasswordReset { token, password: new_password(is_piped)?, device_credential };
    client.execute(Method::POST, "/v1/password/reset", &reset)
}

fn new_password(is_piped: bool) -> Result<String> {
    if is_piped { terminal::read_piped_password() } else { terminal::ask_new_password() }
}
