//! Turns the lessons that apply to a session into notes.

use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_protocol::recall::lessons::{LessonState, MAX_LESSON_BYTES};
use rookery_protocol::recall::{NOTE_START, Note, NoteKind, RecallKey};
use rookery_protocol::text::pluralize;

use super::store::{self, MAX_PER_REPO, Selection, StoredLesson};
use crate::reader::{Given, Reader};
use crate::wording::{DATA_WARNING, quote};

/// Room for the line that says how many lessons were left out.
const MORE_BYTES: usize = 70;

/// What a note with this lesson is recorded under. It can be shown at the start, and once more
/// when what it names is touched.
pub fn subject(lesson: &str, is_touched: bool) -> RecallKey {
    RecallKey::of(if is_touched { "touched lesson" } else { "lesson" }, lesson)
}

/// The lessons that name any of `touched`, or at a session's start all of them, in `room` bytes.
pub async fn notes(
    tx: &mut TenantTx,
    reader: &Reader<'_>,
    touched: Option<&[RecallKey]>,
    room: usize,
) -> Result<Vec<Note>> {
    if touched.is_some_and(<[_]>::is_empty) {
        return Ok(Vec::new());
    }
    let selection =
        Selection { repos: Some(&reader.repos), limit: MAX_PER_REPO, ..Selection::default() };
    let mut lessons = store::select(tx, reader.caller, selection).await?;
    lessons.retain(|stored| {
        stored.lesson.state != LessonState::Stale
            && touched.is_none_or(|keys| stored.named.iter().any(|key| keys.contains(key)))
    });
    if lessons.is_empty() {
        return Ok(Vec::new());
    }
    let subject = |stored: &StoredLesson| subject(&stored.lesson.id, touched.is_some());
    let told =
        reader.told(tx, NoteKind::Lessons, &Vec::from_iter(lessons.iter().map(subject))).await?;
    lessons.retain(|stored| !told.contains(&subject(stored)));
    // One that names nothing has no other chance to be shown.
    lessons.sort_by_key(|stored| (!stored.named.is_empty(), stored.approver.is_none()));

    let mut room = room.saturating_sub(MORE_BYTES);
    let mut notes = Vec::new();
    let mut left = lessons.len();
    for stored in &lessons {
        let text = text(tx, reader, stored).await?;
        let Some(rest) = room.checked_sub(text.len() + 1) else { break };
        left -= 1;
        let given = Given {
            kind: NoteKind::Lessons,
            subject: subject(stored),
            source: stored.sessions.first().copied(),
            advice: None,
        };
        if reader.record(tx, given).await? {
            room = rest;
            notes.push(Note { text, cited: Some(stored.lesson.cited_code()) });
        }
    }
    if left > 0 && !notes.is_empty() {
        let text = format!(
            "{NOTE_START}`rookery lessons` lists {}.",
            pluralize(left as u64, "more lesson")
        );
        notes.push(Note { text, cited: None });
    }
    Ok(notes)
}

/// An admin's approval speaks for the organization. Another person's words need what their message
/// would need.
async fn text(tx: &mut TenantTx, reader: &Reader<'_>, stored: &StoredLesson) -> Result<String> {
    let is_trusted = match stored.approver {
        Some(approver) => {
            stored.is_approved_by_admin
                || approver == reader.caller.user
                || reader.accepts(tx, approver, None).await?
        }
        None => {
            let own_session = Some(reader.session);
            reader.accepts(tx, stored.author, own_session).await?
        }
    };
    let lesson = &stored.lesson;
    let address = lesson.cites.first().map_or("", String::as_str);
    if !is_trusted || !reader.is_within_audience(tx, &stored.sessions).await? {
        return Ok(format!(
            "{NOTE_START}A lesson applies here. See `rookery lessons show {}`.",
            lesson.id
        ));
    }
    let standing = if stored.approver.is_some() {
        "An approved lesson"
    } else {
        "A lesson that nobody has approved yet"
    };
    let words = quote(&lesson.text, MAX_LESSON_BYTES + 50);
    Ok(format!("{NOTE_START}{standing}: {words} Evidence: {address}.{DATA_WARNING}"))
}
