//! Records, lists and approves lessons. Inside a clone, their code is compared with its files.

use std::path::{Path, PathBuf};

use rookery_protocol::ServerScope;
use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::presence::CallingSession;
use rookery_protocol::recall::lessons::{
    Lesson, LessonApproval, LessonFile, LessonIds, LessonState, Lessons, LessonsRequest, NewLesson,
};
use rookery_protocol::text::one_line;

use super::{cited_code, repo_of};
use crate::account::PasswordSource;
use crate::error::Result;
use crate::gate::FolderGate;
use crate::http::Client;
use crate::query::{self, Answer};
use crate::{caller, git, home};

const LIST: &str = "/v1/query/lessons";

/// The clone that a command is run in.
struct Checkout {
    root: PathBuf,
    /// What its lessons may have as their repository.
    names: Vec<String>,
    folder_gate: FolderGate,
}

impl Checkout {
    /// `None` outside a clone, and in one that the rules keep from this server.
    fn here(scope: ServerScope) -> Option<Self> {
        let directory = home::current_folder().ok()?;
        let place = git::working_directory(&directory.to_string_lossy());
        let is_same_server = |gate: &FolderGate| {
            (gate.scope() == ServerScope::Local) == (scope == ServerScope::Local)
        };
        Some(Self {
            root: place.worktree?.into(),
            names: [place.real_remote, place.remote, place.checkout]
                .into_iter()
                .flatten()
                .collect(),
            folder_gate: FolderGate::for_query(&directory).ok().filter(is_same_server)?,
        })
    }

    fn has_changed(&self, lesson: &Lesson) -> bool {
        self.names.contains(&lesson.repo)
            && cited_code::has_changed(&self.root, &lesson.cited_code(), |text| {
                self.folder_gate.redact(text)
            })
    }
}

/// Passes a new lesson through the gate. Also returns the server that may have it.
pub fn prepare(
    directory: &Path,
    session: Option<&CallingSession>,
    new: NewLesson,
) -> Result<(NewLesson, ServerScope)> {
    let mut folder_gate = FolderGate::open(session, directory)?;
    let describe = |given: &String| cited_code::describe(&mut folder_gate, directory, given);
    let files = new.paths.iter().map(describe).collect::<Result<_>>()?;
    let new = NewLesson {
        text: folder_gate.redact(&new.text),
        command: new.command.map(|command| folder_gate.redact(&command)),
        repo: repo_of(&mut folder_gate, directory),
        cite: new.cite,
        paths: Vec::new(),
        files,
    };
    Ok((new, folder_gate.scope()))
}

pub fn add(new: NewLesson, json: bool) -> Result<Answer> {
    let (new, scope) = prepare(&home::current_folder()?, caller::from_shell().as_ref(), new)?;
    Answer::fetch(&query::client(scope)?, "/v1/lessons", &new, json, query::Shape::Single)
}

pub fn list(scope: ServerScope, request: &LessonsRequest, json: bool) -> Result<Answer> {
    let client = query::client(scope)?;
    query::rendered(&client, LIST, &with_changes(&client, scope, request)?, json)
}

fn all(client: &Client, request: &LessonsRequest) -> Result<Vec<Lesson>> {
    let mut request = LessonsRequest { limit: Some(MAX_PAGE), cursor: None, ..request.clone() };
    let mut lessons = Vec::new();
    loop {
        let page: Lessons = client.post(LIST, &request)?;
        lessons.extend(page.lessons);
        request.cursor = page.next_cursor;
        if request.cursor.is_none() {
            return Ok(lessons);
        }
    }
}

/// Adds to the request the lessons whose code this worktree has changed.
fn with_changes(
    client: &Client,
    scope: ServerScope,
    request: &LessonsRequest,
) -> Result<LessonsRequest> {
    let Some(checkout) = Checkout::here(scope) else { return Ok(request.clone()) };
    let lessons = all(client, &LessonsRequest { pending: false, ..request.clone() })?;
    let is_changed =
        |lesson: &&Lesson| lesson.state != LessonState::Stale && checkout.has_changed(lesson);
    let changed: Vec<_> = lessons.iter().filter(is_changed).map(Lesson::cited_code).collect();
    let redact = |text: &str| checkout.folder_gate.redact(text);
    cited_code::report_stale(client, &checkout.root, &changed, redact)?;
    let changed_here = changed.into_iter().map(|cited| cited.lesson).collect();
    Ok(LessonsRequest { changed_here, ..request.clone() })
}

/// The approved lessons, oldest first. Inside a clone and with no `repo`, only its own.
pub fn approved(scope: ServerScope, repo: Option<String>) -> Result<Vec<Lesson>> {
    let client = query::client(scope)?;
    let own = Checkout::here(scope).filter(|_| repo.is_none());
    let request = LessonsRequest { repo, ..LessonsRequest::default() };
    let mut lessons = all(&client, &with_changes(&client, scope, &request)?)?;
    lessons.retain(|lesson| {
        lesson.state == LessonState::Approved
            && own.as_ref().is_none_or(|own| own.names.contains(&lesson.repo))
    });
    lessons.reverse();
    Ok(lessons)
}

/// A section for an AGENTS.md. Each lesson stays one item of text.
pub fn markdown(lessons: &[Lesson]) -> String {
    let has_several = lessons.iter().any(|lesson| lesson.repo != lessons[0].repo);
    let code = |name: &str| format!("`{}`", one_line(name, 400).replace('`', "'"));
    let item = |lesson: &Lesson| {
        let repo = Some(&lesson.repo).filter(|_| has_several);
        let files = lesson.files.iter().map(|file| &file.path);
        let about: Vec<_> =
            repo.into_iter().chain(files).chain(&lesson.command).map(|name| code(name)).collect();
        let about =
            if about.is_empty() { String::new() } else { format!("{}: ", about.join(", ")) };
        let text = one_line(&lesson.text, 1000).replace('<', "\\<");
        let mark =
            if about.is_empty() && text.starts_with(['#', '>', '-', '+', '*']) { "\\" } else { "" };
        format!("- {about}{mark}{text} (Rookery: {})\n", lesson.cites.join(", "))
    };
    format!("## Lessons\n\n{}", lessons.iter().map(item).collect::<String>())
}

pub fn show(scope: ServerScope, id: &str) -> Result<Option<Lesson>> {
    let request = LessonsRequest { id: Some(id.into()), ..LessonsRequest::default() };
    Ok(query::client(scope)?.post::<Lessons>(LIST, &request)?.lessons.pop())
}

/// In the lesson's clone, its files are taken as they are now.
pub fn approve(scope: ServerScope, lesson: &Lesson, source: PasswordSource) -> Result<Lesson> {
    let client = query::client(scope)?;
    let checkout = Checkout::here(scope).filter(|checkout| checkout.names.contains(&lesson.repo));
    let current = |file: &LessonFile| {
        let Checkout { root, folder_gate, .. } = checkout.as_ref()?;
        let content = cited_code::read(&root.join(&file.path), |text| folder_gate.redact(text))?;
        let holds = !file.lines.is_empty() && file.is_unchanged_in(&content);
        Some(if holds { file.clone() } else { LessonFile::whole(file.path.clone(), &content) })
    };
    let files = lesson.files.iter().filter_map(current).collect();
    let password = Some(source.read(&client)?);
    client.post("/v1/lessons/approve", &LessonApproval { id: lesson.id.clone(), files, password })
}

pub fn remove(scope: ServerScope, ids: Vec<String>) -> Result<LessonIds> {
    query::client(scope)?.post("/v1/lessons/remove", &LessonIds { ids })
}
