//! A cloud session's id. It tells its vendor, and no CLI can mistake it for a flag or a prompt.

use std::fmt;
use std::str::FromStr;

use rookery_protocol::Agent;
use rookery_protocol::presence::is_id;
use serde::{Deserialize, Serialize};

use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Vendor {
    Claude,
    Devin,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CloudId {
    pub(super) vendor: Vendor,
    text: String,
}

impl CloudId {
    /// Takes an id as the vendor's own list spells it.
    pub(super) fn listed(vendor: Vendor, text: &str) -> Option<Self> {
        is_id(text).then(|| Self { vendor, text: text.into() })
    }

    pub fn agent(&self) -> Agent {
        match self.vendor {
            Vendor::Claude => Agent::Claude,
            Vendor::Devin => Agent::Devin,
        }
    }
}

/// Also takes a session's link.
impl FromStr for CloudId {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let link = given.trim().split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let (site, last) = link.rsplit_once('/').unwrap_or(("", link));
        let after = |prefix| last.strip_prefix(prefix).filter(|rest: &&str| !rest.is_empty());
        let of_devin = after("devin-").or(site.ends_with("devin.ai/sessions").then_some(last));
        let id = match (after("session_").or(after("cse_")), of_devin) {
            (Some(rest), _) => Self::listed(Vendor::Claude, &format!("session_{rest}")),
            (_, Some(rest)) => Self::listed(Vendor::Devin, &format!("devin-{rest}")),
            _ => None,
        };
        id.ok_or_else(|| {
            "a cloud session's id starts with `session_`, `cse_` or `devin-`; its link also works"
                .into()
        })
    }
}

impl TryFrom<String> for CloudId {
    type Error = String;

    fn try_from(given: String) -> Result<Self, String> {
        given.parse()
    }
}

impl From<CloudId> for String {
    fn from(id: CloudId) -> Self {
        id.text
    }
}

impl fmt::Display for CloudId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
