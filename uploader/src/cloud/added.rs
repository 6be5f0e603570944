//! The list of cloud sessions that the user has added.

use std::path::PathBuf;

use rookery_protocol::Code;
use serde::{Deserialize, Serialize};

use super::id::CloudId;
use crate::error::Result;
use crate::{files, home};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct AddedSession {
    pub id: CloudId,
    /// A clone of its repository, by which rules and approval judge it.
    pub directory: String,
    /// The path of its vendor's CLI. The daemon lacks the `PATH` of the shell that added the
    /// session.
    pub program: PathBuf,
}

fn path() -> Result<PathBuf> {
    Ok(home::config_folder()?.join("cloud.json"))
}

pub fn load() -> Result<Vec<AddedSession>> {
    let remedy = "mend it, or delete it and add the sessions again";
    Ok(files::read_json(&path()?, remedy)?.unwrap_or_default())
}

fn save(all: &[AddedSession]) -> Result<()> {
    files::write_private(&path()?, &serde_json::to_vec_pretty(all).unwrap_or_default())
}

pub fn add(added: AddedSession) -> Result<()> {
    let mut all = load()?;
    all.retain(|earlier| earlier.id != added.id);
    all.push(added);
    save(&all)
}

pub fn remove(id: &CloudId) -> Result<()> {
    let mut all = load()?;
    if all.extract_if(.., |added| added.id == *id).count() == 0 {
        return Err(Code::NotFound
            .because(format!("{id} has not been added"), "`rookery cloud list` shows what has"));
    }
    save(&all)
}
