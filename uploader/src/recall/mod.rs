//! Asks by hand what hooks tell an agent: known fixes, overlapping edits and lessons.

pub mod cited_code;
pub mod lessons;

use std::io::{IsTerminal, Read};
use std::path::Path;

use rookery_protocol::recall::{
    NoteSettings, NoteSettingsChange, NoteStatsRequest, RecallRequest, ends,
};
use rookery_protocol::{Code, ServerScope};

use crate::error::{Result, io_problem};
use crate::gate::FolderGate;
use crate::http::Method;
use crate::query::{self, Answer, Shape};
use crate::{account, files, home};

const MAX_OUTPUT_BYTES: u64 = 64 * 1024 * 1024;

/// The failed output, from standard input.
pub fn read_output() -> Result<String> {
    let input = std::io::stdin();
    if input.is_terminal() {
        let hint = "pipe it in, as in `make 2>&1 | rookery recall --command make`";
        return Err(Code::BadRequest.because("the failed command's output is missing", hint));
    }
    let mut bytes = Vec::new();
    let read = input.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes);
    read.map_err(io_problem("read", Path::new("standard input")))?;
    Ok(files::lossy_text(&bytes).into_owned())
}

pub fn fixes(request: RecallRequest, json: bool) -> Result<Answer> {
    let (request, scope) = prepare(&home::current_folder()?, request)?;
    query::run(scope, "recall", &request, None, json, Shape::Single)
}

/// Passes the question through the gate. Also returns the server that may be asked.
pub fn prepare(directory: &Path, request: RecallRequest) -> Result<(RecallRequest, ServerScope)> {
    let mut folder_gate = FolderGate::for_query(directory)?;
    folder_gate.require_command(directory, &request.command)?;
    let request = RecallRequest {
        command: folder_gate.redact(&request.command),
        output: ends(&folder_gate.redact(&request.output)).join("\n"),
        repo: repo_of(&mut folder_gate, directory),
        until: request.until,
    };
    Ok((request, folder_gate.scope()))
}

/// The name of the clone that the folder is in, if it has a remote.
fn repo_of(folder_gate: &mut FolderGate, directory: &Path) -> Option<String> {
    let (place, _) = folder_gate.working_directory(directory);
    place.real_remote.or(place.remote)
}

pub fn stats(scope: ServerScope, request: &NoteStatsRequest, json: bool) -> Result<Answer> {
    Answer::fetch(&query::client(scope)?, "/v1/notes/stats", request, json, Shape::Single)
}

/// Applies the change, if it has any, and returns the settings.
pub fn settings(change: &NoteSettingsChange) -> Result<NoteSettings> {
    const PATH: &str = "/v1/notes/settings";
    let client = account::device_client()?;
    match change.fixes.or(change.overlaps).or(change.lessons) {
        Some(_) => client.request(Method::PATCH, PATH, change),
        None => client.get(PATH),
    }
}
