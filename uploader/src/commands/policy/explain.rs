//! `policy explain`.

use std::path::Path;

use rookery_protocol::SourceRole;
use rookery_protocol::rules::Verdict;
use rookery_protocol::sync::WorkingDirectory;
use rookery_protocol::text::visible;
use serde_json::{Value, json};

use super::audience;
use crate::discover::{self, Found};
use crate::enrollment::Enrollment;
use crate::gate::Judge;
use crate::{Result, io_problem, terminal};

pub fn run(subject: &str, json: bool) -> Result<()> {
    let enrollment = Enrollment::load()?;
    let mut judge = Judge::new(&enrollment)?;
    let is_path = subject.contains('/') || Path::new(subject).exists();
    let summary = |Verdict { mode, rule }: &Verdict| {
        format!("{mode}, by `{rule}`\nSeen by {}.", audience(*mode))
    };
    let Some(found) = (!is_path).then(|| session(&enrollment, subject)).transpose()?.flatten()
    else {
        let place = judge.place(super::edit::absolute(subject)?);
        let verdict = judge.verdict(std::slice::from_ref(&place));
        let data = json!({ "mode": verdict.mode, "rule": verdict.rule, "place": place });
        return terminal::report(json, &data, || visible(&summary(&verdict)).into());
    };
    let ruling = judge.ruling_on(&found).map_err(io_problem("read", found.content.path()))?;
    let line = |verb: &str, place: &WorkingDirectory| {
        format!(
            "\n  {verb} {}: {}",
            place.directory,
            judge.verdict(std::slice::from_ref(place)).rule
        )
    };
    let ran = ruling.directories.iter().map(|place| line("ran in", place));
    let named = ruling.named_places.iter().map(|place| line("named a path in", place));
    let text = summary(&ruling.verdict) + &ran.chain(named).collect::<String>();
    let data = json!({
        "mode": ruling.verdict.mode, "rule": ruling.verdict.rule,
        "places": ruling.directories, "named_places": ruling.named_places,
    });
    terminal::report(json, &data, || visible(&text).into())
}

/// By the harness's id, or by its address on the server. A folder's name is never sent there.
fn session(enrollment: &Enrollment, name: &str) -> Result<Option<Found>> {
    let mut transcripts = discover::everything()?.found;
    transcripts.retain(|found| found.source.role == SourceRole::Transcript);
    let with_id =
        |id: &str| transcripts.iter().find(|found| found.source.session_id == id).cloned();
    let by_address = || {
        let request = json!({ "filters": { "user": [enrollment.device.email] }, "limit": rookery_protocol::limits::MAX_PAGE });
        let listed: Value = enrollment.client().ok()?.post("/v1/query/sessions", &request).ok()?;
        let session =
            listed["sessions"].as_array()?.iter().find(|session| session["address"] == name)?;
        with_id(session["session_id"].as_str()?)
    };
    Ok(with_id(name).or_else(by_address))
}
