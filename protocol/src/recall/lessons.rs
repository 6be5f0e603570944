//! Short lessons that cite the messages which show them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RecallKey;
use crate::ServerScope;
use crate::names::named_enum;
use crate::trace::LineFingerprint;

pub const MAX_LESSON_BYTES: usize = 400;
pub const MAX_CITATIONS: usize = 8;
pub const MAX_LESSON_FILES: usize = 8;
pub const MAX_CITED_LINES: usize = 400;

named_enum! {
    LessonState as "state of a lesson" {
        /// Rookery suggests it. It is not stored until someone approves it.
        Candidate = "candidate",
        /// It was recorded, and reaches only its author's own agents.
        Proposed = "proposed",
        Approved = "approved",
        /// The code that it names has changed, so it is not shown until it is approved again.
        Stale = "stale",
    }
}

/// A file that a lesson names, as it was when the lesson was recorded or last approved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct LessonFile {
    /// From the top of the worktree.
    pub path: String,
    /// The cited lines, if the lesson is about only a part of the file.
    pub lines: Vec<LineFingerprint>,
    /// Otherwise a digest of all the lines, if a device has read them.
    pub digest: Option<RecallKey>,
}

impl LessonFile {
    pub fn whole(path: String, content: &str) -> Self {
        Self { path, lines: Vec::new(), digest: Some(digest(content)) }
    }

    pub fn was_read(&self) -> bool {
        self.digest.is_some() || !self.lines.is_empty()
    }

    /// Whether the file still has the cited code. Spacing and line ends do not count.
    pub fn is_unchanged_in(&self, content: &str) -> bool {
        let lines: Vec<_> = content.lines().filter_map(LineFingerprint::of).collect();
        self.digest.is_none_or(|cited| cited == digest(content))
            && self.lines.iter().all(|line| lines.contains(line))
    }
}

fn digest(content: &str) -> RecallKey {
    let lines = content.lines().filter_map(LineFingerprint::of);
    RecallKey::of("content", &lines.map(|line| format!("{:08x}", line.0)).collect::<String>())
}

/// What a device needs to tell whether a lesson is stale.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CitedCode {
    pub lesson: String,
    pub files: Vec<LessonFile>,
    pub confirmed_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Lesson {
    pub id: String,
    pub text: String,
    pub state: LessonState,
    pub repo: String,
    /// The addresses of the messages that show it.
    pub cites: Vec<String>,
    pub files: Vec<LessonFile>,
    pub command: Option<String>,
    pub author: Option<String>,
    pub approved_by: Option<String>,
    /// When it was recorded or last approved.
    pub confirmed_at: Timestamp,
}

impl Lesson {
    pub fn cited_code(&self) -> CitedCode {
        let files = self.files.clone();
        CitedCode { lesson: self.id.clone(), files, confirmed_at: self.confirmed_at }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Lessons {
    pub scope: ServerScope,
    /// Newest first. Candidates come after the others, on the last page.
    pub lessons: Vec<Lesson>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct LessonsRequest {
    pub repo: Option<String>,
    /// Only this lesson.
    pub id: Option<String>,
    /// Only those that await approval. An admin then sees other people's too.
    pub pending: bool,
    /// The lessons whose code differs in the caller's worktree. They are listed as stale.
    pub changed_here: Vec<String>,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    pub max_bytes: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewLesson {
    #[schemars(description = "")]
    pub text: String,
    /// The addresses of the messages that show it.
    #[schemars(description = "SESSION/N of messages that show it")]
    pub cite: Vec<String>,
    /// Files that it is about, from the top of the worktree.
    #[schemars(description = "FILE or FILE:12-30")]
    pub paths: Vec<String>,
    #[schemars(description = "")]
    pub command: Option<String>,
    /// In place of `paths`, where a device has read the files.
    #[schemars(skip)]
    pub files: Vec<LessonFile>,
    /// By default, the repository of the first cited session.
    #[schemars(skip)]
    pub repo: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct LessonApproval {
    pub id: String,
    /// The lesson's files as they are now. A stale lesson forgets what its other files held.
    pub files: Vec<LessonFile>,
    pub password: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct LessonIds {
    pub ids: Vec<String>,
}
