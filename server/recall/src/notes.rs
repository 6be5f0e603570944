//! Answers a hook with the notes for its session.

use rookery_accounts::audit::Action;
use rookery_accounts::{Caller, policy};
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId};
use rookery_protocol::Code;
use rookery_protocol::presence::is_id;
use rookery_protocol::recall::{
    MAX_FILE_LINES, MAX_FILES, MAX_NOTES_BYTES, Note, NoteKind, NoteRequest, Notes, Occasion,
    RecallKey, signatures,
};

use crate::reader::Reader;
use crate::{Recall, fixes, lessons, overlaps, settings, watch};

/// Returns `None` if the server does not know the session.
pub async fn give(
    recall: &Recall,
    caller: &Caller,
    device: DeviceId,
    request: &NoteRequest,
) -> Result<Option<Notes>> {
    check(request)?;
    let mut tx = recall.db.begin(caller.org).await?;
    let policy = policy::read(&mut tx).await?.policy;
    let settings = settings::load(&mut tx, caller.user, &policy).await?;
    let floor = policy.approve_messages_floor;
    let Some(reader) = Reader::load(&mut tx, caller, device, floor, request).await? else {
        return Ok(None);
    };
    let (first, named): (Option<(String, SessionId)>, _) = match &request.occasion {
        Occasion::Start => (None, None),
        Occasion::Withheld { lessons, at_start } => {
            let subjects: Vec<_> =
                lessons.iter().map(|id| lessons::subject(id, !at_start)).collect();
            reader.forget(&mut tx, &subjects).await?;
            tx.commit().await?;
            return Ok(Some(Notes { notes: Vec::new() }));
        }
        Occasion::Command { command, output, status } => {
            let is_on = settings.is_on(NoteKind::Fixes);
            let errors = if is_on { signatures(command, output, *status) } else { Vec::new() };
            (fixes::note(&mut tx, &reader, &errors).await?, Some(RecallKey::commands(command)))
        }
        Occasion::Files(files) => {
            let files_to_check = if settings.is_on(NoteKind::Overlaps) { &files[..] } else { &[] };
            let named = files.iter().map(|file| RecallKey::file(&file.path)).collect();
            (overlaps::note(&mut tx, &reader, files_to_check).await?, Some(named))
        }
    };
    let (text, source) = first.unzip();
    let mut notes = Vec::from_iter(text.map(|text| Note { text, cited: None }));
    // A failed command gets one note at most.
    let is_full = !notes.is_empty() && matches!(request.occasion, Occasion::Command { .. });
    if settings.is_on(NoteKind::Lessons) && !is_full {
        let room = MAX_NOTES_BYTES - notes.first().map_or(0, |note| note.text.len() + 1);
        notes.extend(lessons::notes(&mut tx, &reader, named.as_deref(), room).await?);
    }
    if !notes.is_empty() {
        if matches!(request.occasion, Occasion::Files(_)) {
            watch::announce(&mut tx, &[device.to_string()]).await?;
        }
        tx.commit().await?;
    }
    if let Some(source) = source {
        recall.reads.note(caller, Action::Recall, &[source]);
    }
    Ok(Some(Notes { notes }))
}

fn check(request: &NoteRequest) -> Result<()> {
    let are_files_small = match &request.occasion {
        Occasion::Files(files) => {
            files.len() <= MAX_FILES
                && files
                    .iter()
                    .all(|file| file.lines.len().max(file.replaced.len()) <= MAX_FILE_LINES)
        }
        Occasion::Withheld { lessons, .. } => lessons.len() <= MAX_FILES,
        _ => true,
    };
    if are_files_small && request.subagent_id.as_deref().is_none_or(is_id) {
        return Ok(());
    }
    let hint = format!("send a plain id, and at most {MAX_FILES} files of {MAX_FILE_LINES} lines");
    Err(Code::BadRequest.because("the request for notes is malformed", hint).into())
}
