//! Normalizes the e-mail addresses and names that people type.

use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::{Code, Problem, text};

/// Trims an address and puts it in lower case, or refuses what is not an address.
pub fn normalize_email(given: &str) -> Result<String, Problem> {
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
            format!("`{}` is no e-mail address", text::one_line(given, 80)),
            "write it as name@example.com",
        )),
    }
}

/// Keeps letters, digits, `.` and `_`, and joins the words with `-`.
pub fn sanitize_name(wanted: &str) -> String {
    let words = text::prefix(wanted, 60).split(|c: char| !c.is_alphanumeric() && !"._".contains(c));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    if name.is_empty() { "unnamed".into() } else { name }
}
