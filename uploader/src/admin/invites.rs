//! Invites people, one at a time or from a list.

use std::io;
use std::path::Path;

use rookery_protocol::Code;
use rookery_protocol::admin::{BatchInviteRequest, Invite, InviteRequest, Invites};
use rookery_protocol::identity::Role;
use serde_json::Value;

use crate::account::login;
use crate::error::{Result, io_problem};
use crate::files;

pub enum Invited {
    One(Invite),
    Several(Invites),
}

/// Each of `emails` may hold several addresses. `list` is a file with more, or `-` for standard
/// input.
pub fn invite(emails: &[String], list: Option<&Path>, role: Role) -> Result<Invited> {
    let client = login::client()?;
    let words = emails.iter().flat_map(|argument| argument.split([',', ';']));
    let mut emails: Vec<String> =
        words.filter(|word| !word.trim().is_empty()).map(Into::into).collect();
    if let (None, [email]) = (list, &emails[..]) {
        let request = InviteRequest { email: email.clone(), role };
        return client.post("/v1/admin/invites", &request).map(Invited::One);
    }
    if let Some(list) = list {
        emails.extend(addresses_in(&read_list(list)?)?);
    }
    if emails.is_empty() {
        return Err(Code::BadRequest.because("the list has no address", "put one on each line"));
    }
    client
        .post("/v1/admin/invites/batch", &BatchInviteRequest { emails, role })
        .map(Invited::Several)
}

pub fn list() -> Result<Value> {
    login::client()?.get("/v1/admin/invites")
}

fn read_list(path: &Path) -> Result<String> {
    if path.as_os_str() == "-" {
        return io::read_to_string(io::stdin()).map_err(io_problem("read", path));
    }
    // A missing file would otherwise be read as an empty one.
    path.metadata().map_err(io_problem("read", path))?;
    files::read_text(path)
}

/// Skips names, other columns, comments and a heading. Any other row with no address is an error.
fn addresses_in(list: &str) -> Result<Vec<String>> {
    let is_gap =
        |character: char| character.is_whitespace() || ",;<>\"\u{feff}".contains(character);
    let rows = list.lines().zip(1..).map(|(row, number)| (row.trim_matches(is_gap), number));
    let mut addresses = Vec::new();
    for (at, (row, number)) in
        rows.filter(|(row, _)| !row.is_empty() && !row.starts_with('#')).enumerate()
    {
        let is_heading = || at == 0 && row.to_lowercase().contains("mail");
        if !row.contains('@') && !is_heading() {
            let detail = format!("line {number} of the list has no e-mail address");
            return Err(Code::BadRequest.because(detail, "mend or remove it; nobody was invited"));
        }
        let found = row.split(is_gap).filter(|word| word.contains('@'));
        addresses
            .extend(found.map(|address| {
                address.trim_matches('\'').trim_start_matches("mailto:").to_owned()
            }));
    }
    Ok(addresses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        for list in [
            "a@x.test\no'b@x.test",
            "\u{feff}Name,E-Mail\r\n\"A, a\",\"a@x.test\"\r\n,\r\nB;o'b@x.test\r\n",
            "# the team\n\nA <a@x.test>; B <mailto:o'b@x.test>\n",
        ] {
            assert_eq!(addresses_in(list).unwrap(), ["a@x.test", "o'b@x.test"]);
        }
        assert!(addresses_in("a@x.test\n\nb.x.test").unwrap_err().detail.contains("line 3"));
    }
}
