//! The types for tracing code back to sessions. A device describes commits by fingerprints of their
//! lines, so no code leaves it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ServerScope;
use crate::answer::SessionHeading;
use crate::names::named_enum;

pub const MAX_COMMITS: usize = 100;
/// The most files in one request.
pub const MAX_FILES: usize = 2_000;
pub const MAX_FINGERPRINTS: usize = 50_000;
pub const MAX_BLAMED_LINES: usize = 5_000;
/// The path of a session's side file in which hooks record its commits, as [`HookedCommit`]s.
pub const HOOK_COMMITS_PATH: &str = "rookery/commits.jsonl";

/// A line, whatever its spacing: 29 bits of a hash, under 3 bits that say how much text it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = LinePrint))]
pub struct LineFingerprint(pub u32);

impl LineFingerprint {
    /// `None` for a line that says nothing, such as a closing bracket.
    pub fn of(line: &str) -> Option<Self> {
        // Formatters move or swap these.
        let kept =
            line.bytes().filter(|byte| !byte.is_ascii_whitespace() && !b",;'\"".contains(byte));
        let mut hash = 0x811c_9dc5_u32;
        let mut letters = 0;
        for byte in kept {
            hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
            letters += u32::from(!byte.is_ascii_punctuation());
        }
        (letters > 0)
            .then(|| Self((letters / 6).min(7) << 29 | (hash ^ hash >> 29) & ((1 << 29) - 1)))
    }

    /// From 1, for a word that any file could have, to 8.
    pub fn weight(self) -> u32 {
        (self.0 >> 29) + 1
    }
}

#[derive(Serialize, Deserialize)]
pub struct HookedCommit {
    pub commit: String,
    pub time: Timestamp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ChangedFile {
    /// From the repository's root.
    pub path: String,
    pub added: Vec<LineFingerprint>,
    pub removed: Vec<LineFingerprint>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct CommitDescription {
    /// Null for changes that are not committed.
    pub id: Option<String>,
    /// Commits with the same patch, such as this one before a rebase.
    pub twins: Vec<String>,
    pub subject: String,
    /// Of the lines of its message, among which a squash lists the subjects that it joined.
    pub body: Vec<LineFingerprint>,
    pub author_time: Option<Timestamp>,
    pub commit_time: Option<Timestamp>,
    pub files: Vec<ChangedFile>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct TraceRequest {
    /// `host/owner/name`, where it is known.
    pub repo: Option<String>,
    pub commits: Vec<CommitDescription>,
    /// Its URL, or with `repo` its number.
    pub pull_request: Option<String>,
    /// Also every session that edited a file with this path.
    pub path: Option<String>,
    /// What the device could not describe.
    pub omitted: Option<String>,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    pub max_bytes: Option<u32>,
}

impl TraceRequest {
    /// The request for a target when there is no clone to read its commits from.
    pub fn without_git(target: &str) -> Self {
        let target = target.trim();
        if is_commit_id(target) {
            let commit = CommitDescription {
                id: Some(target.to_lowercase()),
                ..CommitDescription::default()
            };
            Self { commits: vec![commit], ..Self::default() }
        } else if target.contains("://") {
            Self { pull_request: Some(target.into()), ..Self::default() }
        } else {
            Self { path: Some(target.into()), ..Self::default() }
        }
    }
}

pub fn is_commit_id(text: &str) -> bool {
    (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The repository and the number in the URL of a pull request, or of a merge request.
pub fn pull_request(url: &str) -> Option<(String, u64)> {
    let (repo, rest) = url.split_once("/pull/").or_else(|| url.split_once("/-/merge_requests/"))?;
    Some((crate::repo::identity(repo)?, rest.split(['/', '#', '?']).next()?.parse().ok()?))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct BlamedLine {
    pub number: u32,
    /// Its place in `commits`.
    pub commit: usize,
    pub print: Option<LineFingerprint>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct BlameRequest {
    pub repo: Option<String>,
    pub path: String,
    pub commits: Vec<CommitDescription>,
    pub lines: Vec<BlamedLine>,
    pub omitted: Option<String>,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    pub max_bytes: Option<u32>,
}

/// The arguments of the MCP tool. The relay reads git, and puts `described` in place of the rest.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["target"]))]
pub struct TraceCall {
    #[schemars(description = "Commit, A..B, #123, URL or path")]
    pub target: String,
    #[schemars(description = "Of that file: 12, 12-30 or all")]
    pub lines: Option<String>,
    pub cursor: Option<String>,
    #[schemars(skip)]
    pub described: Option<GitDescription>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GitDescription {
    Trace(TraceRequest),
    Blame(BlameRequest),
}

named_enum! {
    Confidence as "confidence" {
        /// The session made that very commit, or opened that pull request.
        Exact = "exact",
        Likely = "likely",
    }
}

named_enum! {
    EvidenceKind as "evidence" {
        /// The session's own git command reported the commit.
        Commit = "commit",
        /// A hook saw the session's command make it.
        Hook = "hook",
        PullRequest = "pull_request",
        /// The session made a commit with the same patch.
        Patch = "patch",
        Subject = "subject",
        /// Its edits wrote or removed the commit's lines.
        Lines = "lines",
        /// It edited the file.
        File = "file",
    }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Evidence {
    pub kind: EvidenceKind,
    /// It may lie in a subagent of the session.
    pub address: String,
    pub commit: Option<String>,
    pub detail: String,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TraceMatch {
    #[serde(flatten)]
    pub session: SessionHeading,
    pub confidence: Confidence,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Traced {
    pub scope: ServerScope,
    /// Best first.
    pub matches: Vec<TraceMatch>,
    pub complete: bool,
    pub warnings: Vec<String>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Quote {
    pub address: String,
    pub text: String,
}

/// Neighbouring lines with one origin.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BlameSpan {
    pub first_line: u32,
    pub last_line: u32,
    /// Null for lines that are not committed.
    pub commit: Option<String>,
    pub subject: String,
    /// Null where there is no evidence.
    pub session: Option<SessionHeading>,
    pub confidence: Option<Confidence>,
    pub edit: Option<Quote>,
    /// What the person had last asked for.
    pub prompt: Option<Quote>,
    /// The session is running, and `send` reaches it by its address.
    pub live: bool,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Blamed {
    pub scope: ServerScope,
    pub path: String,
    pub spans: Vec<BlameSpan>,
    pub complete: bool,
    pub warnings: Vec<String>,
    pub next_cursor: Option<String>,
}
