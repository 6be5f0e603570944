//! `admin invite`.

use std::path::PathBuf;

use clap::Args;
use rookery_protocol::Code;
use rookery_protocol::admin::{BatchInviteRequest, InviteRequest, Invites};
use rookery_protocol::identity::Role;

use crate::client::Client;
use crate::commands::devices::report_invite;
use crate::{Result, home, io_problem, terminal};

#[derive(Args)]
pub struct Invite {
    /// One address or several
    #[arg(required_unless_present = "file")]
    emails: Vec<String>,
    /// A list or a CSV file of addresses, or - for standard input
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// admin or member
    #[arg(long, default_value = "member")]
    role: Role,
}

impl Invite {
    pub fn run(self, client: &Client, json: bool) -> Result<()> {
        let Self { emails, file, role } = self;
        let words =
            emails.iter().flat_map(|it| it.split([',', ';'])).filter(|it| !it.trim().is_empty());
        let mut emails: Vec<String> = words.map(Into::into).collect();
        match (file, &emails[..]) {
            (None, [email]) => {
                let request = InviteRequest { email: email.clone(), role };
                return report_invite(json, &client.post("/v1/admin/invites", &request)?);
            }
            (None, _) => {}
            (Some(file), _) if file.as_os_str() == "-" => {
                let list =
                    std::io::read_to_string(std::io::stdin()).map_err(io_problem("read", &file))?;
                emails.extend(addresses_in(&list)?);
            }
            (Some(file), _) => {
                file.metadata().map_err(io_problem("read", &file))?;
                emails.extend(addresses_in(&home::read_text(&file)?)?);
            }
        }
        if emails.is_empty() {
            return Err(Code::BadRequest.because("the list has no address", "put one on each line"));
        }
        let all: Invites =
            client.post("/v1/admin/invites/batch", &BatchInviteRequest { emails, role })?;
        terminal::report(json, &all, || {
            all.invites.iter().map(|it| it.to_text()).collect::<Vec<_>>().join("\n\n")
        })
    }
}

/// Names, other columns, comments and a heading are passed over. A row with no address is not.
fn addresses_in(list: &str) -> Result<Vec<String>> {
    let is_gap = |c: char| c.is_whitespace() || ",;<>\"\u{feff}".contains(c);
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
            .extend(found.map(|it| it.trim_matches('\'').trim_start_matches("mailto:").to_owned()));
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
