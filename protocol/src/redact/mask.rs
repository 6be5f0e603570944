//! The text that replaces a secret.

/// How every mask that has room for words begins.
pub(super) const OPENING: &[u8] = b"[REDACTED";

/// Overwrites `secret` with the most telling mask that fits. False if it was a mask already.
pub(super) fn write(secret: &mut [u8], kind: &str) -> bool {
    if is_mask(secret) {
        return false;
    }
    secret.fill(b'*');
    let labels = [[OPENING, b":", kind.as_bytes(), b"]"].concat(), [OPENING, b"]"].concat()];
    if let Some(label) = labels.iter().find(|label| label.len() <= secret.len()) {
        secret[..label.len()].copy_from_slice(label);
    }
    true
}

pub(super) fn is_mask(text: &[u8]) -> bool {
    text.starts_with(OPENING) || text.iter().all(|&byte| byte == b'*')
}
