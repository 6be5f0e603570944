//! Parses the output of `git log --patch` and `git diff` into descriptions of commits.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use rookery_protocol::trace::{
    ChangedFile, CommitDescription, LineFingerprint, Replacement, unquote_path,
};

/// A commit starts with \x01, and its message ends with \x02.
pub const FORMAT: &str = "--format=%x01%H,%P,%at,%ct,%s%n%b%n%x02";
/// How many of the lines that a file gains are kept, and of those that it loses.
pub const MAX_LINES: usize = 1_000;
const MAX_REPLACEMENTS: usize = 100;
const MAX_BODY_LINES: usize = 200;

#[derive(Default)]
pub struct PatchParser {
    pub commits: Vec<CommitDescription>,
    /// The id of each commit's first parent.
    pub parents: HashMap<String, String>,
    /// Every line that has a fingerprint.
    pub lines: Vec<String>,
    place: Place,
    /// The hunk's removed lines that no added line has replaced yet.
    removed: VecDeque<String>,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Header,
    Message,
    /// Each line starts with one sign for each parent.
    Hunk {
        parents: usize,
    },
}

impl PatchParser {
    pub fn take(&mut self, line: &str) {
        match (self.place, line.strip_prefix('\x01')) {
            (Place::Message, _) => self.take_message_line(line),
            (_, Some(head)) => self.start_commit(head),
            (Place::Hunk { parents }, _) if line.starts_with(['+', '-', ' ', '\\']) => {
                self.take_change(line, parents);
            }
            _ if line.starts_with("@@") => {
                let signs = line.bytes().take_while(|byte| *byte == b'@').count();
                self.place = Place::Hunk { parents: signs - 1 };
                self.removed.clear();
            }
            _ => self.take_header(line),
        }
    }

    fn start_commit(&mut self, head: &str) {
        let mut fields = head.splitn(5, ',');
        let id = fields.next().map(String::from);
        let parent = fields.next().and_then(|parents| parents.split_whitespace().next());
        self.parents.extend(id.clone().zip(parent.map(String::from)));
        let mut time = || Timestamp::from_second(fields.next()?.parse().ok()?).ok();
        let author_time = time();
        let commit_time = time();
        let subject = fields.next().unwrap_or_default().into();
        self.commits.push(CommitDescription {
            id,
            author_time,
            commit_time,
            subject,
            ..CommitDescription::default()
        });
        self.place = Place::Message;
    }

    fn take_message_line(&mut self, line: &str) {
        if line == "\x02" {
            self.place = Place::Header;
        } else if let Some(commit) =
            self.commits.last_mut().filter(|commit| commit.body.len() < MAX_BODY_LINES)
        {
            let text = line.trim_start_matches(['*', '-', ' ']);
            commit.body.extend(LineFingerprint::of(text));
            self.lines.push(text.into());
        }
    }

    fn take_header(&mut self, line: &str) {
        self.place = Place::Header;
        if self.commits.is_empty() && line.starts_with("diff ") {
            self.commits.push(CommitDescription::default());
        }
        let Some(commit) = self.commits.last_mut() else { return };
        let path = |header| line.strip_prefix(header).map(unquote_path);
        if let Some(path) =
            path("diff --cc ").or_else(|| line.strip_prefix("diff --git ").map(unchanged_path))
        {
            commit.files.push(ChangedFile { path, ..ChangedFile::default() });
        } else if let Some(file) = commit.files.last_mut() {
            file.is_new |= line.starts_with("new file mode ");
            file.is_deleted |= line.starts_with("deleted file mode ");
            file.old_path = file.old_path.take().or_else(|| path("rename from "));
            if let Some(path) = path("rename to ") {
                file.path = path;
            }
        }
    }

    fn take_change(&mut self, line: &str, parents: usize) {
        let file = self.commits.last_mut().and_then(|commit| commit.files.last_mut());
        let Some((file, (signs, text))) = file.zip(line.split_at_checked(parents)) else { return };
        let fingerprints = if signs.bytes().all(|sign| sign == b'+') {
            if let Some(old) =
                self.removed.pop_front().filter(|_| file.replacements.len() < MAX_REPLACEMENTS)
            {
                file.replacements.extend(replacement(&old, text));
                self.lines.extend([old, text.into()]);
            }
            &mut file.added
        } else if signs.bytes().all(|sign| sign == b'-') {
            self.removed.extend((self.removed.len() < MAX_REPLACEMENTS).then(|| text.into()));
            &mut file.removed
        } else {
            return;
        };
        if let Some(fingerprint) =
            LineFingerprint::of(text).filter(|_| fingerprints.len() < MAX_LINES)
        {
            fingerprints.push(fingerprint);
            self.lines.push(text.into());
        }
    }
}

/// Reads `a/PATH b/PATH`. The two are equally long unless the file is renamed, and then later
/// lines name it.
fn unchanged_path(both: &str) -> String {
    let second = unquote_path(both.get(both.len() / 2 + 1..).unwrap_or_default());
    second.strip_prefix("b/").unwrap_or_default().into()
}

fn replacement(old: &str, new: &str) -> Option<Replacement> {
    Some(Replacement {
        old: LineFingerprint::of(old)?,
        new: LineFingerprint::of(new)?,
        change: LineFingerprint::of_replacement(old, new)?,
    })
}
