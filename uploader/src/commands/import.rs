//! `import`: ships a snapshot of history from elsewhere, through the same gate as a sync.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::ProgressBar;
use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::query::DiagnosticsRequest;
use rookery_protocol::sync::IMPORTED;
use rookery_protocol::text::{counted, one_line};
use rookery_protocol::{Agent, Code, SourceRole};
use serde::Serialize;
use serde_json::{Value, json};

use super::local::ScopeFlag;
use super::table;
use crate::client::Client;
use crate::discover::{self, Content, Found, RowSink};
use crate::enrollment::Enrollment;
use crate::gate::{self, Judge};
use crate::sync::{Fate, Syncer};
use crate::{Result, io_problem, terminal, unpack};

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

#[derive(Serialize)]
struct Taken {
    path: String,
    agent: Agent,
    session_id: String,
    role: SourceRole,
}

#[derive(Serialize)]
struct Skipped {
    path: String,
    reason: String,
}

#[derive(Default, Serialize)]
struct Receipt {
    dry_run: bool,
    taken: Vec<Taken>,
    skipped: Vec<Skipped>,
    /// Of the skipped, those that could not be read or stored.
    failed: u64,
    /// Records that were archived, and gave no message.
    warnings: Vec<String>,
}

impl Import {
    pub fn run(self, json: bool) -> Result<()> {
        let given = self.path.canonicalize().map_err(|it| {
            Code::NotFound.because(
                format!("cannot find {}: {it}", self.path.display()),
                "give a file or a folder",
            )
        })?;
        let enrollment = Enrollment::load_in(self.scope.get())?;
        let unpacked = unpack::unpacked(&given)?;
        let top = unpacked
            .as_ref()
            .map_or(Ok(given), |it| it.path().canonicalize())
            .map_err(io_problem("read", &self.path))?;
        let (discovery, others) = discover::snapshot::discover(&top, unpacked.is_some());
        let name = |path: &Path| {
            path.strip_prefix(if top.is_file() { top.parent().unwrap_or(&top) } else { &top })
                .unwrap_or(path)
                .to_string_lossy()
                .into_owned()
        };
        let mut receipt = Receipt { dry_run: self.dry_run, ..Receipt::default() };
        discovery.problems.into_iter().for_each(|it| receipt.fail(String::new(), it.detail));

        let mut syncer = Syncer::new(&enrollment, enrollment.client()?)?;
        let mut judge = Judge::new(&Enrollment::load()?)?;
        syncer.ask_server()?;
        judge.acquaint(&discovery.found);
        let mut due = Vec::new();
        let mut keys = HashSet::new();
        for mut found in discovery.found.iter().cloned() {
            let file = name(found.content.path());
            match key(&found).and_then(|key| Ok((key, judge.ruling_on(&found)?))) {
                Err(cause) => receipt.fail(file, format!("it cannot be read: {cause}")),
                Ok((key, ruling)) => match ruling.verdict {
                    verdict if gate::destination(verdict.mode) != Some(enrollment.scope) => {
                        receipt.skip(file, format!("withheld: {}", verdict.rule))
                    }
                    _ if !keys.insert(key.clone()) => {
                        receipt.skip(file, "a copy of another file here".into())
                    }
                    _ => {
                        found.source.key = key;
                        if self.dry_run
                            && syncer
                                .ledger
                                .position(&found.source.key)
                                .is_ok_and(|it| it.generation > 0)
                        {
                            receipt.skip(file, "imported before".into());
                        } else {
                            due.push(found);
                        }
                    }
                },
            }
        }
        syncer.gate.snapshot = discovery.found;
        let mut fates = if self.dry_run {
            Vec::new()
        } else {
            syncer.ship(&due.iter().collect::<Vec<_>>(), &ProgressBar::hidden())?
        }
        .into_iter();
        for Found { source, content, .. } in due {
            let file = name(content.path());
            match fates.next() {
                Some(Fate::Failed(problem)) => receipt.fail(file, problem.detail),
                Some(Fate::Withheld(_)) => {
                    receipt.skip(file, "withheld by the organization's policy".into())
                }
                Some(Fate::Shipped { bytes: None, .. }) => {
                    receipt.skip(file, "imported before".into())
                }
                Some(Fate::Shipped { bytes: Some(bytes), discarded: Some(discarded), .. })
                    if discarded.bytes == bytes =>
                {
                    receipt.skip(file, "its session was erased, so the server discarded it".into())
                }
                _ => receipt.taken.push(Taken {
                    path: file,
                    agent: source.agent,
                    session_id: source.session_id,
                    role: source.role,
                }),
            }
        }
        others.iter().for_each(|path| receipt.skip(name(path), discover::snapshot::why_not(path)));
        if !self.dry_run {
            super::sync::wait(&enrollment)?;
            receipt.note_skipped_records(&enrollment.client()?)?;
        }
        terminal::report(json, &receipt, || receipt.to_text())?;
        let failed = || {
            Code::Io.because(
                format!("{} could not be imported", counted(receipt.failed, "file")),
                "mend them, and import again; the rest is not sent twice",
            )
        };
        (receipt.failed == 0).then_some(()).ok_or_else(failed)
    }
}

/// By content, so that a repeat is the same source, and an older copy never replaces a newer one.
fn key(Found { source, content, .. }: &Found) -> io::Result<String> {
    struct Versions(blake3::Hasher);
    impl RowSink for Versions {
        fn wants(&mut self, id: &str, version: &str) -> bool {
            self.0.update(id.as_bytes()).update(version.as_bytes());
            false
        }

        fn put(&mut self, _: &[u8]) -> io::Result<()> {
            Ok(())
        }
    }
    let mut hash = Versions(blake3::Hasher::new());
    let name = source.path.rsplit('/').next().filter(|_| source.role == SourceRole::Output);
    hash.0.update(
        json!([source.agent, source.session_id, source.within, name]).to_string().as_bytes(),
    );
    match content {
        Content::Rows(rows) => rows.export(&mut hash)?,
        _ => content
            .check_whole(content.snapshot()?.size)
            .and_then(|()| hash.0.update_reader(content.open()?).map(drop))?,
    }
    Ok(format!("{IMPORTED}{}", &hash.0.finalize().to_hex()[..32]))
}

impl Receipt {
    fn skip(&mut self, path: String, reason: String) {
        self.skipped.push(Skipped { path, reason });
    }

    fn fail(&mut self, path: String, reason: String) {
        self.failed += 1;
        self.skipped.insert(0, Skipped { path, reason });
    }

    fn note_skipped_records(&mut self, client: &Client) -> Result<()> {
        let mut request = DiagnosticsRequest { limit: Some(MAX_PAGE), ..Default::default() };
        loop {
            let page: Value = client.post("/v1/query/diagnostics", &request)?;
            for source in page["sources"].as_array().into_iter().flatten() {
                let Some(taken) =
                    self.taken.iter().find(|it| source["session_id"] == it.session_id)
                else {
                    continue;
                };
                for problem in source["problems"].as_array().into_iter().flatten() {
                    let [code, detail] =
                        ["code", "detail"].map(|it| problem[it].as_str().unwrap_or_default());
                    self.warnings.push(
                        format!("{}, lines {}: {code} {detail}", taken.path, problem["lines"])
                            .trim_end()
                            .into(),
                    );
                }
            }
            request.cursor = page["next_cursor"].as_str().map(Into::into);
            if request.cursor.is_none() {
                return Ok(());
            }
        }
    }

    fn to_text(&self) -> String {
        let verb = if self.dry_run { "Would take" } else { "Took" };
        let mut lines = vec![format!(
            "{verb} {}, and skipped {}.",
            counted(self.taken.len() as u64, "source"),
            self.skipped.len()
        )];
        lines.extend(
            (!self.taken.is_empty()).then(|| {
                table::render(&json!(self.taken), &["agent", "session_id", "role", "path"])
            }),
        );
        lines.extend(self.skipped.iter().take(MAX_SKIPPED_SHOWN).map(|it| {
            format!("skipped {}: {}", one_line(&it.path, 200), one_line(&it.reason, 300))
        }));
        lines.extend(
            (self.skipped.len() > MAX_SKIPPED_SHOWN)
                .then(|| "--json lists all that was skipped".into()),
        );
        lines.extend(self.warnings.iter().map(|it| format!("warning: {}", one_line(it, 400))));
        lines.join("\n")
    }
}
