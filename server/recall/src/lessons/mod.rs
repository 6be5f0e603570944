//! Records, lists, approves and removes lessons.

mod candidates;
pub(crate) mod corrections;
mod new;
mod showing;
pub mod stale;
pub(crate) mod store;

use rookery_accounts::audit::Action;
use rookery_accounts::{Caller, Confirmed, Human, QueryCaller};
use rookery_common::error::{Error, Result};
use rookery_common::paging::{self, List};
use rookery_db::TenantTx;
use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::recall::lessons::{
    Lesson, LessonApproval, LessonFile, LessonIds, LessonState, Lessons, LessonsRequest,
};
use rookery_protocol::text::one_line;
use rookery_protocol::{Code, ServerScope};

use self::candidates::Recurrence;
pub use self::new::add;
pub(crate) use self::showing::{notes, subject};
use self::store::{MAX_PER_REPO, Selection, StoredLesson};
use crate::answer::Listing;
use crate::wording::quote;
use crate::{Recall, repo_filter};

const MAX_CANDIDATES: usize = 10;

pub async fn list(
    recall: &Recall,
    asker: &QueryCaller,
    request: &LessonsRequest,
) -> Result<Listing<Lessons>> {
    let caller = &asker.caller;
    let limit = paging::limit(request.limit, 50)?;
    paging::within("changed_here", request.changed_here.len(), 0..=MAX_PER_REPO as usize)?;
    let seen_here = |lesson: Lesson| match request.changed_here.contains(&lesson.id) {
        true => Lesson { state: LessonState::Stale, ..lesson },
        false => lesson,
    };
    let mut tx = recall.db.begin(caller.org).await?;
    if let Some(id) = &request.id {
        let lesson = match find(&mut tx, caller, id).await? {
            Some(stored) => Some(stored.lesson),
            None => candidate(&mut tx, caller, id).await?.lesson(&mut tx).await?,
        };
        return Ok(listing(asker.scope, vec![seen_here(lesson.ok_or_else(|| unknown(id))?)], None));
    }
    let repo = request.repo.as_deref().map(repo_filter::name);
    let selection = Selection {
        repo_ending: repo.as_deref(),
        only_pending: request.pending,
        as_admin: request.pending && caller.is_admin(),
        before: List::Lessons.position(request.cursor.as_deref())?,
        limit: limit as i64 + 1,
        ..Selection::default()
    };
    let mut page = store::select(&mut tx, caller, selection).await?;
    let cursor = |stored: &StoredLesson| List::Lessons.cursor(&stored.id);
    let next_cursor = paging::truncate_to_page(&mut page, limit).map(cursor);
    let cursors = page.iter().map(cursor).collect();
    let mut sessions: Vec<_> = page.iter().flat_map(|stored| stored.sessions.clone()).collect();
    let mut lessons: Vec<Lesson> =
        page.into_iter().map(|stored| seen_here(stored.lesson)).collect();
    if next_cursor.is_none() {
        let found = candidates::find(&mut tx, caller, repo.as_deref()).await?;
        for recurrence in found.into_iter().take(MAX_CANDIDATES) {
            lessons.extend(recurrence.lesson(&mut tx).await?);
            sessions
                .extend(recurrence.into_draft(String::new()).cites.into_iter().map(|cite| cite.0));
        }
    }
    if lessons.is_empty() {
        repo_filter::check(&recall.bus.bitmaps, &mut tx, caller, request.repo.as_deref()).await?;
    }
    recall.reads.note(caller, Action::Recall, &sessions);
    Ok(Listing { cursors, ..listing(asker.scope, lessons, next_cursor) })
}

/// Lets a lesson reach teammates, or confirms that a stale one still holds.
pub async fn approve(
    recall: &Recall,
    Confirmed(person): &Confirmed,
    request: &LessonApproval,
) -> Result<Lesson> {
    new::check_files(&request.files)?;
    let mut tx = recall.db.begin(person.org).await?;
    let mut id = request.id.clone();
    if find(&mut tx, person, &id).await?.is_none() {
        let recurrence = candidate(&mut tx, person, &id).await?;
        let text = recurrence.lesson(&mut tx).await?.ok_or_else(|| unknown(&id))?.text;
        id = store::insert(&mut tx, person, recurrence.into_draft(text)).await?;
    }
    let stored = find(&mut tx, person, &id).await?.ok_or_else(|| unknown(&id))?;
    let current = |file: &LessonFile| match request.files.iter().find(|new| new.path == file.path) {
        Some(new) => new.clone(),
        None if stored.lesson.state == LessonState::Stale => {
            LessonFile { path: file.path.clone(), ..LessonFile::default() }
        }
        None => file.clone(),
    };
    let files: Vec<LessonFile> = stored.lesson.files.iter().map(current).collect();
    store::approve(&mut tx, person.user, &stored, &files).await?;
    let approved = find(&mut tx, person, &id).await?.ok_or_else(|| unknown(&id))?;
    Action::ApproveLesson.by(person).about(id).commit(tx).await?;
    Ok(approved.lesson)
}

/// Removes lessons, or turns candidates down.
pub async fn remove(
    recall: &Recall,
    Human(person): &Human,
    request: &LessonIds,
) -> Result<LessonIds> {
    require_few(request)?;
    let mut tx = recall.db.begin(person.org).await?;
    for id in &request.ids {
        match find(&mut tx, person, id).await? {
            Some(stored)
                if [Some(stored.author), stored.approver].contains(&Some(person.user))
                    || person.is_admin() =>
            {
                store::remove(&mut tx, person, stored.id).await?;
            }
            Some(_) => {
                let detail = "only its author, its approver or an admin can remove a lesson";
                return Err(Code::Forbidden.because(detail, "ask one of them").into());
            }
            None => {
                let draft = candidate(&mut tx, person, id).await?.into_draft(String::new());
                store::insert(&mut tx, person, draft).await?;
            }
        }
    }
    Action::RemoveLesson.by(person).about(request.ids.join(" ")).commit(tx).await?;
    Ok(LessonIds { ids: request.ids.clone() })
}

async fn find(tx: &mut TenantTx, caller: &Caller, id: &str) -> Result<Option<StoredLesson>> {
    let selection = Selection {
        short_id: Some(id),
        as_admin: caller.is_admin(),
        limit: 1,
        ..Selection::default()
    };
    Ok(store::select(tx, caller, selection).await?.pop())
}

async fn candidate(tx: &mut TenantTx, caller: &Caller, id: &str) -> Result<Recurrence> {
    let mut found = candidates::find(tx, caller, None).await?.into_iter();
    found.find(|recurrence| recurrence.id == id).ok_or_else(|| unknown(id))
}

fn unknown(id: &str) -> Error {
    let detail = format!("no lesson that you can see has the id `{}`", one_line(id, 40));
    Code::NotFound.because(detail, "`rookery lessons` lists them").into()
}

fn require_few(request: &LessonIds) -> Result<()> {
    Ok(paging::within("ids", request.ids.len(), 1..=MAX_PAGE as usize).map(drop)?)
}

fn listing(
    scope: ServerScope,
    lessons: Vec<Lesson>,
    next_cursor: Option<String>,
) -> Listing<Lessons> {
    let items = lessons.iter().map(render).collect();
    let json = Lessons { scope, lessons, next_cursor: next_cursor.clone() };
    let when_empty = "no lessons; record one with `rookery lessons add TEXT --cite ADDRESS`";
    Listing { next_cursor, ..Listing::new(json, scope, items, when_empty) }
}

fn render(lesson: &Lesson) -> String {
    let by = match (&lesson.approved_by, &lesson.author) {
        (Some(approver), _) if lesson.state == LessonState::Approved => {
            format!(" by {}", one_line(approver, 100))
        }
        (_, Some(author)) => format!(", from {}", one_line(author, 100)),
        _ => String::new(),
    };
    let mut text =
        format!("## {} {}{by}, in {}\n", lesson.id, lesson.state, one_line(&lesson.repo, 200));
    text += &format!("{}\ncites: {}\n", quote(&lesson.text, 480), lesson.cites.join(" "));
    text.extend(lesson.files.iter().map(|file| format!("file: {}\n", one_line(&file.path, 200))));
    text.extend(
        lesson.command.iter().map(|command| format!("command: {}\n", one_line(command, 200))),
    );
    text
}
