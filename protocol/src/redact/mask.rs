//! The text that replaces a secret.

use super::texts::Role;

/// How every mask that has room for words begins.
pub(super) const PREFIX: &[u8] = b"[REDACTED";

/// Overwrites `secret` with the most informative mask that fits. False if it was a mask already.
pub(super) fn write(secret: &mut [u8], kind: &str) -> bool {
    !is_mask(secret) && overwrite(secret, kind, Role::Content)
}

/// Also overwrites text that only begins with a mask. False if nothing changed.
pub(super) fn overwrite(secret: &mut [u8], kind: &str, role: Role) -> bool {
    let before = secret.to_vec();
    if matches!(role, Role::Gap | Role::Number) && !secret.iter().any(u8::is_ascii_alphabetic) {
        // A JSON number must stay one.
        secret.iter_mut().filter(|byte| byte.is_ascii_digit()).for_each(|digit| *digit = b'1');
        return secret != before;
    }
    secret.fill(b'*');
    let labels = [[PREFIX, b":", kind.as_bytes(), b"]"].concat(), [PREFIX, b"]"].concat()];
    if let Some(label) = labels.iter().find(|label| label.len() <= secret.len()) {
        secret[..label.len()].copy_from_slice(label);
    }
    secret != before
}

pub(super) fn is_mask(text: &[u8]) -> bool {
    text.starts_with(PREFIX) || text.iter().all(|&byte| byte == b'*')
}
