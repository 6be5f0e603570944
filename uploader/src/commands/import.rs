//! The `import` command.

use std::path::PathBuf;

use clap::Args;
use rookery_protocol::Code;
use rookery_protocol::text::{one_line, pluralize};
use serde_json::json;

use super::scope::ScopeFlag;
use super::{output, table};
use crate::error::Result;
use crate::import::{self, ImportReceipt};

const MAX_SKIPPED_SHOWN: usize = 20;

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
    pub fn run(self, json: bool) -> Result<()> {
        let receipt = import::run(&self.path, self.scope.get(), self.dry_run)?;
        output::report(json, &receipt, || describe(&receipt))?;
        let failed = || {
            Code::Io.because(
                format!("{} could not be imported", pluralize(receipt.failed, "file")),
                "mend them, and import again; the rest is not sent twice",
            )
        };
        (receipt.failed == 0).then_some(()).ok_or_else(failed)
    }
}

fn describe(receipt: &ImportReceipt) -> String {
    let verb = if receipt.dry_run { "Would take" } else { "Took" };
    let mut lines = vec![format!(
        "{verb} {}, and skipped {}.",
        pluralize(receipt.taken.len() as u64, "source"),
        receipt.skipped.len()
    )];
    lines.extend(
        (!receipt.taken.is_empty()).then(|| {
            table::render(&json!(receipt.taken), &["agent", "session_id", "role", "path"])
        }),
    );
    lines.extend(receipt.skipped.iter().take(MAX_SKIPPED_SHOWN).map(|skipped| {
        format!("skipped {}: {}", one_line(&skipped.path, 200), one_line(&skipped.reason, 300))
    }));
    lines.extend(
        (receipt.skipped.len() > MAX_SKIPPED_SHOWN)
            .then(|| "--json lists all that was skipped".into()),
    );
    lines.extend(
        receipt.warnings.iter().map(|warning| format!("warning: {}", one_line(warning, 400))),
    );
    lines.join("\n")
}
