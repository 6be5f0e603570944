//! The `import` command.

use std::path::PathBuf;

use clap::Args;
use rookery_protocol::Code;
use rookery_protocol::text::{one_line, pluralize};
use serde_json::json;

use super::output::{self, Outcome};
use super::scope::ScopeFlag;
use super::table;
use crate::error::Result;
use crate::import::{self, ImportReceipt, Skip};

/// Every file that the server lacks is listed, and this many of the other skipped ones.
const MAX_HARMLESS_SHOWN: usize = 20;

#[derive(Args)]
pub struct Import {
    /// A file, a folder, an old home folder, or a tar or zip file of any of them
    path: PathBuf,
    /// Print the receipt, and send nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Import {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let receipt = import::run(&self.path, self.scope.get(), self.dry_run)?;
        output::report(json, &receipt, || describe(&receipt))?;
        if receipt.is_empty() {
            let why = match &receipt.skipped[..] {
                [] => "it has no files".into(),
                [only] => one_line(&only.reason, 300),
                all => format!("all its {} were skipped", pluralize(all.len() as u64, "file")),
            };
            let code = if receipt.failed > 0 { Code::Io } else { Code::BadRequest };
            return Err(code.because(
                format!("nothing can be imported from {}: {why}", self.path.display()),
                "give transcripts, a harness's folder or a JSON export that your rules allow",
            ));
        }
        Ok(if receipt.is_complete() { Outcome::Complete } else { Outcome::Incomplete })
    }
}

fn describe(receipt: &ImportReceipt) -> String {
    let verb = if receipt.dry_run { "Would take" } else { "Took" };
    let mut lines = vec![format!(
        "{verb} {}, and skipped {}.",
        pluralize(receipt.taken.len() as u64, "source"),
        receipt.skipped.len()
    )];
    let stored = receipt.count(Skip::AlreadyStored) as u64;
    lines.extend(
        (stored > 0).then(|| format!("The server already has {}.", pluralize(stored, "source"))),
    );
    lines.extend(
        (!receipt.taken.is_empty()).then(|| {
            table::render(&json!(receipt.taken), &["agent", "session_id", "role", "path"])
        }),
    );
    let (lost, harmless): (Vec<_>, Vec<_>) =
        receipt.skipped.iter().partition(|skipped| skipped.cause.is_loss());
    lines.extend(lost.iter().chain(harmless.iter().take(MAX_HARMLESS_SHOWN)).map(|skipped| {
        format!("skipped {}: {}", one_line(&skipped.path, 200), one_line(&skipped.reason, 300))
    }));
    lines.extend(
        (harmless.len() > MAX_HARMLESS_SHOWN).then(|| "--json lists all that was skipped".into()),
    );
    lines.extend(
        receipt.warnings.iter().map(|warning| format!("warning: {}", one_line(warning, 400))),
    );
    lines.join("\n")
}
