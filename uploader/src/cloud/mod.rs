//! Pushes messages to sessions in vendors' clouds, through each vendor's own CLI and its login.

mod acp;
pub mod added;
mod claude;
mod cli;
mod courier;
mod devin;
mod id;

use rookery_protocol::presence::Presence;
use rookery_protocol::{Agent, Problem};

pub use courier::Adapter;
pub use id::CloudId;
use id::Vendor;

use crate::Result;

pub struct Session {
    pub id: CloudId,
    /// Idle where the CLI cannot tell, since a push may then start a turn.
    pub presence: Presence,
    /// A clone of its repository on this device.
    pub directory: Option<String>,
}

/// Why a vendor's sessions could not be listed.
type Unlisted = (Agent, Problem);

pub fn sessions() -> Result<(Vec<Session>, Vec<Unlisted>)> {
    let added = added::load()?;
    let directory = |id: &CloudId| Some(added.iter().find(|it| it.id == *id)?.directory.clone());
    let claudes = added.iter().filter(|it| it.id.vendor == Vendor::Claude);
    let mut found: Vec<_> = claudes.map(|it| (it.id.clone(), Presence::Idle)).collect();
    let mut problems = Vec::new();
    match cli::find(Agent::Devin).map(|_| devin::list()) {
        Some(Ok(listed)) => found.extend(listed),
        Some(Err(problem)) => problems.push((Agent::Devin, problem)),
        None => {}
    }
    let session = |(id, presence)| Session { directory: directory(&id), id, presence };
    Ok((found.into_iter().map(session).collect(), problems))
}

/// As it is just now.
fn presence(id: &CloudId) -> Result<Presence> {
    Ok(match id.vendor {
        Vendor::Claude => Presence::Idle,
        Vendor::Devin => {
            devin::list()?.into_iter().find(|it| it.0 == *id).map_or(Presence::Ended, |it| it.1)
        }
    })
}

/// Returns once the vendor has taken the text.
fn push(id: &CloudId, text: &str) -> Result<()> {
    match id.vendor {
        Vendor::Claude => claude::push(id, text),
        Vendor::Devin => devin::push(id, text),
    }
}
