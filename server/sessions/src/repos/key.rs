//! What a claim can be about.

use rookery_common::ids::{SessionId, UserId};
use rookery_transcript::Key;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type,
)]
#[sqlx(transparent)]
pub struct ClaimKey(pub i64);

/// Whose folders are meant. The same path means nothing across people.
#[derive(Clone, Copy)]
pub struct Disk {
    pub owner: UserId,
    /// The folders are on another machine than the owner's device.
    pub is_elsewhere: bool,
}

impl ClaimKey {
    fn of(kind: &str, scope: &[u8], name: &str) -> Self {
        Self(Key::of(&[kind.as_bytes(), scope, name.as_bytes()]).0.cast_signed())
    }

    /// A repository's name, which an alias or a rename may lead on to another.
    pub fn name(repo: &str) -> Self {
        Self::of("name", &[], repo)
    }

    /// A repository's name without its host.
    pub fn owner_and_name(path: &str) -> Self {
        Self::of("owner and name", &[], &path.to_lowercase())
    }

    pub fn session(session: SessionId) -> Self {
        Self::of("session", &session.0.to_le_bytes(), "")
    }

    /// A commit has a key for its short id, and one more for each detail that confirms it.
    pub fn commit(short_id: &str, detail: &str) -> Self {
        Self::of("commit", short_id.as_bytes(), detail)
    }

    pub fn file(relative_path: &str) -> Self {
        Self::of("file", &[], relative_path)
    }

    /// This file, in a repository or folder with the given last name.
    pub fn within(self, name: &str) -> Self {
        Self::of("file within", &self.0.to_le_bytes(), &name.to_lowercase())
    }
}

impl Disk {
    fn key(self, kind: &str, name: &str) -> ClaimKey {
        let scope = [self.owner.0.as_bytes().as_slice(), &[self.is_elsewhere.into()]].concat();
        ClaimKey::of(kind, &scope, name)
    }

    /// A folder in which a session ran.
    pub fn folder(self, path: &str) -> ClaimKey {
        self.key("folder", path)
    }

    /// A folder that is the root, the main checkout or a worktree of one in which a session ran.
    pub fn related_folder(self, path: &str) -> ClaimKey {
        self.key("related folder", path)
    }

    /// The last name of a checkout's folder, which some tools repeat in the paths of its worktrees.
    pub fn checkout_name(self, name: &str) -> ClaimKey {
        self.key("checkout name", &name.to_lowercase())
    }

    /// A branch that one of the owner's sessions was on.
    pub fn branch(self, name: &str) -> ClaimKey {
        self.key("branch", name)
    }

    /// A folder in a repository that has no known remote.
    pub fn local_folder(self, path: &str) -> ClaimKey {
        self.key("local folder", path)
    }
}
