//! Finds a directory's repository by reading git's files. It runs nothing, so a hook can afford it.

use std::fs;
use std::path::{Path, PathBuf};

use rookery_protocol::repo;
use rookery_protocol::sync::WorkingDirectory;

use crate::files;

/// Folders in a main checkout where tools keep its linked worktrees.
const WORKTREE_FOLDERS: &[&str] = &[".claude/worktrees", ".worktrees"];

/// Describes a directory and its repository. If it is gone or in no repository, only its path is
/// set.
pub fn working_directory(directory: &str) -> WorkingDirectory {
    let mut place = WorkingDirectory { directory: directory.into(), ..WorkingDirectory::default() };
    let path = Path::new(directory);
    let resolved =
        path.canonicalize().ok().filter(|resolved| path.is_absolute() && resolved != path);
    place.resolved = resolved.map(|real| real.to_string_lossy().into_owned());
    let start = path
        .is_absolute()
        .then(|| path.canonicalize().ok().or_else(|| owner_of_gone_worktree(path)));
    let Some((worktree, common)) =
        start.flatten().and_then(|start| start.ancestors().find_map(repository_at))
    else {
        return place;
    };
    let checkout = match common.file_name() {
        Some(name) if name == ".git" => common.parent().unwrap_or(&common),
        // A submodule's files live in its superproject, and it is its own checkout.
        _ if common.components().any(|part| part.as_os_str() == ".git") => &worktree,
        _ => &common,
    };
    place.checkout = Some(checkout.to_string_lossy().into_owned());
    place.worktree = Some(worktree.to_string_lossy().into_owned());
    place.remote = read(&common.join("config")).and_then(|config| remote(&config));
    place
}

/// The main checkout of a deleted worktree. Other missing folders get none, because they may have
/// been repositories of their own.
fn owner_of_gone_worktree(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|folder| {
        let known = WORKTREE_FOLDERS.iter().find(|known| folder.ends_with(known))?;
        let owner = folder.ancestors().nth(Path::new(known).components().count())?;
        owner.canonicalize().ok().filter(|owner| owner.join(".git").exists())
    })
}

/// The git folder of the work tree around a directory, which holds its `HEAD`.
pub fn git_folder(directory: &Path) -> Option<PathBuf> {
    directory.ancestors().find_map(git_folder_at)
}

fn git_folder_at(folder: &Path) -> Option<PathBuf> {
    let marker = folder.join(".git");
    if marker.join("HEAD").exists() {
        return Some(marker);
    }
    Some(folder.join(read(&marker)?.trim().strip_prefix("gitdir:")?.trim()))
}

/// The work tree rooted here, and the git folder that it shares with its main checkout.
fn repository_at(folder: &Path) -> Option<(PathBuf, PathBuf)> {
    let own = git_folder_at(folder)?;
    let common = read(&own.join("commondir")).map_or(own.clone(), |common| own.join(common.trim()));
    Some((folder.into(), common.canonicalize().ok()?))
}

fn read(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| fs::read(path).ok()).flatten()?;
    Some(files::lossy_text(&bytes).into())
}

/// The identity of `origin`, else of the first remote that has one.
fn remote(config: &str) -> Option<String> {
    let mut section = None;
    let mut first = None;
    for line in config.lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            let is_remote = header
                .trim_start()
                .get(..6)
                .is_some_and(|word| word.eq_ignore_ascii_case("remote"));
            section = header.split('"').nth(1).filter(|_| is_remote);
        } else if let (Some(name), Some((key, value))) = (section, line.split_once('='))
            && key.trim().eq_ignore_ascii_case("url")
            && let Some(identity) = value
                .split_whitespace()
                .next()
                .and_then(|url| repo::identity(url.trim_matches('"')))
        {
            if name == "origin" {
                return Some(identity);
            }
            first.get_or_insert(identity);
        }
    }
    first
}

#[cfg(test)]
mod tests {
    use super::remote;

    #[test]
    fn origin_wins_however_the_file_is_written() {
        let fork = "[remote \"fork\"]\r\n\turl = git@example.com:me/shop.git\r\n";
        let origin = "[submodule \"origin\"]\nurl = https://example.com/x/y\n[Remote \"origin\"]\nURL=\"https://example.com/acme/shop\" # main\n";
        assert_eq!(remote(fork).as_deref(), Some("example.com/me/shop"));
        assert_eq!(remote(&format!("{fork}{origin}")).as_deref(), Some("example.com/acme/shop"));
        assert_eq!(remote("[core]\nbare = false"), None);
    }
}
