//! How far the files have come in one scope.

use std::collections::HashMap;

use rookery_protocol::Problem;
use rookery_protocol::sync::{Stage, StoredSource, StoredSources};
use serde::Serialize;

use crate::Result;
use crate::discover::{Content, Found};
use crate::enrollment::Enrollment;
use crate::sync::Ledger;

/// What a server holds: by its own word, or by the device's ledger while it is away.
pub struct Holdings {
    sources: Result<HashMap<String, StoredSource>>,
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
    /// The organization's policy hides their sessions from everyone.
    hidden: Option<usize>,
    /// Their sessions were erased.
    erased: Option<usize>,
    /// The server has not kept all that was sent of them after an erasure.
    discarded: Option<usize>,
}

impl Holdings {
    pub fn of(enrollment: &Enrollment) -> Result<Self> {
        let held = enrollment.client().and_then(|client| client.get("/v1/sync/sources"));
        let by_key = |StoredSources { sources, .. }| {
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
        let count = |is_counted: fn(&StoredSource) -> bool| {
            Some(self.sources.as_ref().ok()?.values().filter(|source| is_counted(source)).count())
        };
        Stages {
            uploaded: count(|source| source.stage != Stage::Erased),
            parsed: count(|source| matches!(source.stage, Stage::Parsed | Stage::Searchable)),
            quarantined: count(|source| source.stage == Stage::Quarantined),
            searchable: count(|source| source.stage == Stage::Searchable && !source.is_hidden),
            hidden: count(|source| source.is_hidden),
            erased: count(|source| source.stage == Stage::Erased),
            discarded: count(|source| source.discarded_bytes > 0),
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
        let losses = [
            ("hidden", self.hidden, "  by the organization's policy, and due to be erased"),
            ("erased", self.erased, ""),
            ("discarded", self.discarded, "  sent after an erasure, and not kept in full"),
        ];
        let losses = losses.into_iter().filter(|(_, count, _)| *count > Some(0));
        let losses = losses.map(|(stage, count, why)| (stage, count, why.into()));
        stages.into_iter().chain(losses).map(|(stage, count, advice)| match count {
            None => format!("{stage:<12} unknown"),
            Some(0) => format!("{stage:<12} 0"),
            Some(count) => format!("{stage:<12} {count}{advice}"),
        })
    }
}
