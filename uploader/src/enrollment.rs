//! Which server this device belongs to, and the state that goes with that.

use std::path::PathBuf;

use rookery_protocol::Code;
use rookery_protocol::identity::Enrolled;
use serde::{Deserialize, Serialize};

use crate::client::Client;
use crate::{Result, home};

#[derive(Clone, Serialize, Deserialize)]
pub struct Enrollment {
    pub url: String,
    #[serde(flatten)]
    pub device: Enrolled,
    /// Keys the hashes of unredacted bytes that the server keeps, so that it cannot guess at them.
    pub proof_key: String,
}

impl Enrollment {
    pub fn path() -> Result<PathBuf> {
        Ok(home::config_folder()?.join("enrollment.json"))
    }

    pub fn load() -> Result<Self> {
        let hint = "ask an admin for a token, and run `rookery enroll TOKEN`";
        let found = home::read_json(&Self::path()?, &format!("restore it, or {hint}"))?;
        found.ok_or_else(|| Code::NotEnrolled.because("this device is not enrolled", hint))
    }

    pub fn save(&self) -> Result<()> {
        home::write_private(&Self::path()?, &serde_json::to_vec_pretty(self).unwrap_or_default())
    }

    /// State is kept for each server, organization and device, so none can pass to another.
    pub fn state_file(&self, name: &str) -> Result<PathBuf> {
        let Enrolled { instance, org, device_id, .. } = &self.device;
        let org: String = org.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
        Ok(home::state_folder()?
            .join(format!("{}-{org}-{}", instance.simple(), device_id.simple()))
            .join(name))
    }

    /// A client whose answers include every upload that this device has waited for.
    pub fn client(&self) -> Result<Client> {
        let reached = std::fs::read_to_string(self.state_file("reached")?).ok();
        let client = Client::new(&self.url)?.with_bearer(&self.device.credential);
        Ok(client.after(reached.and_then(|counter| counter.parse().ok())))
    }

    pub fn remember_reached(&self, counter: u64) -> Result<()> {
        home::write_private(&self.state_file("reached")?, counter.to_string().as_bytes())
    }
}
