//! Describes a range of commits, as many at a time as one request holds.

use rookery_protocol::Code;
use rookery_protocol::trace::{
    ChangedFile, CommitDescription, MAX_COMMITS, MAX_FILES, MAX_FINGERPRINTS, RangePart,
    TraceRequest,
};
use serde_json::{Value, json};

use super::describe::{self, Described};
use crate::error::Result;
use crate::gate::FolderGate;
use crate::git::Git;
use crate::http::Client;

pub struct Range {
    git: Git,
    /// Newest first.
    ids: Vec<String>,
}

impl Range {
    /// `None` unless the target is written `A..B` or `A...B`, with commits of this clone.
    pub fn of(git: &Git, target: &str) -> Result<Option<Self>> {
        let Some(range) = resolve(git, target) else { return Ok(None) };
        let ids = git.text(&["rev-list", &range, "--"])?.lines().map(String::from).collect();
        Ok(Some(Self { git: git.clone(), ids }))
    }

    /// The request for the page that starts at the cursor.
    pub fn request(
        &self,
        folder_gate: &mut FolderGate,
        cursor: Option<&str>,
    ) -> Result<TraceRequest> {
        let total = self.ids.len();
        let cursor = cursor.map(str::trim).filter(|cursor| !cursor.is_empty());
        let skipped =
            cursor.map_or(Some(0), RangePart::position).filter(|skipped| *skipped <= total);
        let skipped = skipped.ok_or_else(|| {
            Code::BadCursor.because(
                "this cursor does not belong to this range",
                "repeat the query with the cursor from its last page, or with none",
            )
        })?;
        let ids: Vec<&str> =
            self.ids[skipped..].iter().take(MAX_COMMITS).map(String::as_str).collect();
        let mut described = Described::default();
        if !ids.is_empty() {
            let arguments = [&["--no-walk=unsorted"], &ids[..], &["--"]].concat();
            described = describe::commits(&self.git, folder_gate, &arguments)?;
        }
        let Described { mut commits, is_cut } = described;
        // A commit that was cut starts the next page, where it may have room.
        let whole = commits.len().saturating_sub(usize::from(is_cut));
        commits.truncate(count_fitting(&commits[..whole]).max(1));
        if commits.is_empty() {
            let id = ids.first().map(|id| Some((*id).into()));
            commits.extend(id.map(|id| CommitDescription { id, ..CommitDescription::default() }));
        }
        describe::add_rewritten_copies(&self.git, folder_gate, &mut commits, &[])?;
        describe::fit(&mut commits);
        Ok(TraceRequest {
            repo: folder_gate.working_directory(&self.git.root).0.remote,
            commits,
            range: Some(RangePart { skipped, total }),
            omitted: (is_cut && whole == 0).then(|| describe::UNREAD.into()),
            ..TraceRequest::default()
        })
    }

    /// Asks for every page from the cursor on, and joins them into one JSON answer.
    pub fn fetch_json(
        &self,
        folder_gate: &mut FolderGate,
        client: &Client,
        cursor: Option<&str>,
    ) -> Result<Value> {
        let mut fetch = |cursor: Option<&str>| -> Result<Value> {
            client.post(super::TRACE_PATH, &self.request(folder_gate, cursor)?)
        };
        let mut answer = fetch(cursor)?;
        while let Some(cursor) = answer["next_cursor"].as_str() {
            let page = fetch(Some(cursor))?;
            join(&mut answer, &page);
        }
        Ok(answer)
    }
}

fn resolve(git: &Git, target: &str) -> Option<String> {
    let dots = if target.contains("...") { "..." } else { ".." };
    let (from, to) = target.split_once(dots).filter(|_| target != dots)?;
    let end = |name: &str| git.commit(if name.is_empty() { "HEAD" } else { name });
    Some(format!("{}{dots}{}", end(from)?, end(to)?))
}

/// How many of the first commits one request holds without cutting any of them down.
fn count_fitting(commits: &[CommitDescription]) -> usize {
    let mut files = 0;
    let mut fingerprints = 0;
    let fits = |commit: &&CommitDescription| {
        files += commit.files.len();
        fingerprints += commit.body.len();
        fingerprints += commit.files.iter().map(ChangedFile::count_fingerprints).sum::<usize>();
        files <= MAX_FILES && fingerprints <= MAX_FINGERPRINTS
    };
    commits.iter().take_while(fits).count()
}

fn join(answer: &mut Value, page: &Value) {
    let items = |object: &Value, field: &str| object[field].as_array().cloned().unwrap_or_default();
    let joined = |first: &Value, second: &Value, field: &str| {
        json!([items(first, field), items(second, field)].concat())
    };
    let mut matches = items(answer, "matches");
    for found in items(page, "matches") {
        match matches.iter_mut().find(|known| known["address"] == found["address"]) {
            Some(known) => {
                known["evidence"] = joined(known, &found, "evidence");
                if found["confidence"] == "exact" {
                    known["confidence"] = found["confidence"].clone();
                }
            }
            None => matches.push(found),
        }
    }
    matches.sort_by_key(|found| found["confidence"] != "exact");
    answer["matches"] = matches.into();
    for field in ["commits", "warnings"] {
        if let Some(list) = answer[field].as_array_mut() {
            list.extend(items(page, field));
        }
    }
    answer["complete"] = (answer["complete"] == true && page["complete"] == true).into();
    answer["next_cursor"] = page["next_cursor"].clone();
}
