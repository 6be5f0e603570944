//! How far the files have come in one scope.

use std::collections::HashMap;

use rookery_protocol::Problem;
use rookery_protocol::sync::{HeldSource, HeldSources, Stage};
use serde::Serialize;

use crate::Result;
use crate::discover::{Content, Found};
use crate::enrollment::Enrollment;
use crate::sync::Ledger;

/// What a server holds: by its own word, or by the device's ledger while it is away.
pub struct Holdings {
    sources: Result<HashMap<String, HeldSource>>,
    ledger: Ledger,
}

/// Counts of files. The server's counts include files that the harness has since deleted, and are
/// unknown while it is away.
#[derive(Default, Serialize)]
pub struct Stages {
    pub found: usize,
    pub empty: usize,
    pub withheld: usize,
    /// Found with bytes that the server lacks.
    pub waiting: usize,
    uploaded: Option<usize>,
    parsed: Option<usize>,
    quarantined: Option<usize>,
    searchable: Option<usize>,
}

impl Holdings {
    pub fn of(enrollment: &Enrollment) -> Result<Self> {
        let held = enrollment.client().and_then(|client| client.get("/v1/sync/sources"));
        let by_key = |HeldSources { sources, .. }| {
            sources.into_iter().map(|it| (it.key.clone(), it)).collect()
        };
        Ok(Self { sources: held.map(by_key), ledger: Ledger::open(enrollment)? })
    }

    pub fn error(&self) -> Option<Problem> {
        self.sources.as_ref().err().cloned()
    }

    pub fn has(&self, found: &Found) -> bool {
        let key = &found.source.key;
        let length = match &self.sources {
            Ok(sources) => sources.get(key).map(|it| it.position.length),
            Err(_) => {
                self.ledger.position(key).ok().filter(|it| it.generation > 0).map(|it| it.length)
            }
        };
        match found.content {
            Content::File(_) | Content::Extract { .. } => {
                length.unwrap_or(0) == found.snapshot.size
            }
            Content::Zstd(_) => length.is_some(),
            Content::Rows(_) => {
                length.is_some() && (self.ledger.is_current(found) || !found.snapshot.is_settled)
            }
        }
    }

    /// With the server's counts filled in.
    pub fn stages(&self) -> Stages {
        let count = |is_counted: fn(Stage) -> bool| {
            Some(self.sources.as_ref().ok()?.values().filter(|it| is_counted(it.stage)).count())
        };
        Stages {
            uploaded: count(|stage| stage != Stage::Erased),
            parsed: count(|stage| matches!(stage, Stage::Parsed | Stage::Searchable)),
            quarantined: count(|stage| stage == Stage::Quarantined),
            searchable: count(|stage| stage == Stage::Searchable),
            ..Stages::default()
        }
    }
}

impl Stages {
    /// From `waiting` on. `flag` picks this scope in a command.
    pub fn lines(&self, flag: &str) -> impl Iterator<Item = String> {
        let stages = [
            ("waiting", Some(self.waiting), "  run `rookery sync`".into()),
            ("uploaded", self.uploaded, String::new()),
            ("parsed", self.parsed, String::new()),
            ("quarantined", self.quarantined, format!("  see `rookery diagnostics{flag}`")),
            ("searchable", self.searchable, String::new()),
        ];
        stages.into_iter().map(|(stage, count, advice)| match count {
            None => format!("{stage:<12} unknown"),
            Some(0) => format!("{stage:<12} 0"),
            Some(count) => format!("{stage:<12} {count}{advice}"),
        })
    }
}
