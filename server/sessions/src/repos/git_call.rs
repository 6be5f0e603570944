//! Reads a shell call that runs git, and its output, for what they show about one folder.
//!
//! Output counts only if the call's own commands print such lines, and all of them ran in one known
//! folder. So a remote that is quoted, or that belongs to a clone elsewhere, shows nothing.

use rookery_protocol::directories::strip_home_prefix;
use rookery_protocol::{repo, shell, trace};
use serde::{Deserialize, Serialize};

use super::folders;

const LISTS_COMMITS: &[&str] =
    &["log", "show", "rev-parse", "commit", "cherry-pick", "checkout", "reset", "worktree"];
/// The options of `clone`, `push`, `fetch` and `worktree add` that take the next word.
const OPTIONS_WITH_VALUE: &[&str] = &[
    "-b",
    "-B",
    "-c",
    "-j",
    "-o",
    "--branch",
    "--config",
    "--depth",
    "--filter",
    "--jobs",
    "--origin",
    "--push-option",
    "--reason",
    "--reference",
    "--shallow-since",
];
const MAX_COMMITS_PER_OUTPUT: usize = 16;
const MAX_NAME_BYTES: usize = 300;
const MOVED_NOTICE: &str = "This repository moved. Please use the new location:";

/// How firmly a remote that was seen in a folder names the folder's repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Firmness {
    /// A remote with another name than `origin`.
    OtherRemote,
    PullRequest,
    /// `git push` with no remote named, which usually means `origin`.
    DefaultRemote,
    Origin,
}

#[derive(Debug, PartialEq)]
pub enum Sighting {
    Remote { repo: String, firmness: Firmness },
    Commit { id: String, subject: Option<String> },
    Worktree { folder: String },
    Rename { from: String, to: String },
    Clone { folder: String, repo: String },
}

/// What to expect in a call's output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GitCall {
    pub folder: String,
    pushes: Option<Firmness>,
    fetches: Option<Firmness>,
    lists_remotes: bool,
    prints_origin: bool,
    lists_commits: bool,
    lists_worktrees: bool,
    opens_pull_request: bool,
    shows_pull_request: bool,
    /// These three hold once the call has succeeded.
    new_origin: Option<String>,
    new_worktrees: Vec<String>,
    new_clones: Vec<(String, String)>,
}

/// The folder that `cd` to this path would reach. An unknown start is the empty path.
pub fn follow(from: &str, path: &str, home: &str) -> Option<String> {
    if let Some(rest) = strip_home_prefix(path) {
        return folders::canonical(&format!("{}{rest}", folders::home_of(from).unwrap_or(home)));
    }
    if path.is_empty() || path == "-" || path.contains(['$', '*', '{', '~']) {
        return None;
    }
    // Git for Windows writes `D:\shop` as `/d/shop`.
    if let ([_, b':', ..], [b'/', drive, b'/', ..]) = (from.as_bytes(), path.as_bytes()) {
        return folders::canonical(&format!("{}:{}", char::from(*drive), &path[2..]));
    }
    folders::canonical(path)
        .or_else(|| folders::canonical(&format!("{from}/{path}")).filter(|_| !from.is_empty()))
}

impl GitCall {
    pub fn of(script: &str, start: &str, home: &str) -> Option<Self> {
        // The words of a script do not show where a subshell ends.
        if ["(cd ", "( cd ", "GIT_DIR=", "GH_REPO="].iter().any(|text| script.contains(text)) {
            return None;
        }
        let mut call = Self::default();
        let mut current = Some(start.to_owned());
        let mut git_folder = None;
        for words in shell::commands(script) {
            let words = words.iter().map(String::as_str);
            let words: Vec<&str> = words.take_while(|word| !word.contains(['<', '>'])).collect();
            let Some((program, arguments)) = words.split_first() else { continue };
            let folder = match folders::last_name(program).trim_end_matches(".exe") {
                "cd" | "pushd" | "popd" | "Set-Location" => {
                    let from = current.unwrap_or_default();
                    current = arguments.last().and_then(|path| follow(&from, path, home));
                    continue;
                }
                "git" => {
                    let (folder, arguments) = git_folder_of(current.clone()?, arguments, home)?;
                    if let ["clone", options @ ..] = arguments {
                        call.new_clones.extend(clone_of(&folder, options, home));
                        continue;
                    }
                    call.add_git(&folder, arguments, home)?;
                    folder
                }
                "gh" | "glab" if call.add_forge_command(arguments)? => current.clone()?,
                _ => continue,
            };
            if *git_folder.get_or_insert(folder.clone()) != folder {
                return None;
            }
        }
        (call != Self::default()).then(|| Self { folder: git_folder.unwrap_or_default(), ..call })
    }

    /// Returns `None` for a command whose output may be about other repositories.
    fn add_git(&mut self, folder: &str, arguments: &[&str], home: &str) -> Option<()> {
        let Some((verb, options)) = arguments.split_first() else { return Some(()) };
        let operands = operands(options);
        let firmness = match operands.first() {
            Some(&"origin") => Firmness::Origin,
            None if !options.contains(&"--all") => Firmness::DefaultRemote,
            _ => Firmness::OtherRemote,
        };
        let weakest = |known: Option<Firmness>| Some(known.unwrap_or(firmness).min(firmness));
        self.lists_commits |= LISTS_COMMITS.contains(verb);
        match (*verb, operands.as_slice()) {
            ("submodule" | "subtree", _) => return None,
            ("push", _) => self.pushes = weakest(self.pushes),
            ("fetch" | "pull", _) => self.fetches = weakest(self.fetches),
            ("remote", []) => self.lists_remotes = true,
            ("remote", ["get-url" | "show", "origin"])
            | ("config", ["remote.origin.url"] | ["get", "remote.origin.url"]) => {
                self.prints_origin = true;
            }
            ("remote", ["add" | "set-url", "origin", url]) if !options.contains(&"--push") => {
                self.new_origin = remote_name(url);
            }
            ("worktree", ["list"]) => self.lists_worktrees = true,
            ("worktree", ["add", path, ..]) => {
                self.new_worktrees.extend(follow(folder, path, home))
            }
            _ => {}
        }
        Some(())
    }

    /// Returns whether it is about the folder's own pull requests, or `None` if it is about others.
    fn add_forge_command(&mut self, arguments: &[&str]) -> Option<bool> {
        let ["pr" | "mr", verb, options @ ..] = arguments else { return Some(false) };
        let is_foreign =
            |word: &&str| ["-R", "--repo", "https://"].iter().any(|start| word.starts_with(start));
        if options.iter().any(is_foreign) {
            return (!self.opens_pull_request && !self.shows_pull_request).then_some(false);
        }
        self.opens_pull_request |= *verb == "create";
        self.shows_pull_request |= matches!(*verb, "view" | "list");
        Some(true)
    }

    pub fn sightings(&self, output: &str, has_failed: bool) -> Vec<Sighting> {
        let mut found = Vec::new();
        let remote =
            |url: &str, firmness| Some(Sighting::Remote { repo: remote_name(url)?, firmness });
        let mut moved_to = None;
        let mut previous = "";
        let mut commits = 0;
        let lines = output.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        for line in lines.take_while(|line| !line.starts_with("Fetching submodule")) {
            let words: Vec<&str> = line.split_whitespace().take(4).collect();
            match words[..] {
                ["remote:", url] if previous.ends_with(MOVED_NOTICE) => moved_to = remote_name(url),
                ["To", url] => {
                    found.extend(self.pushes.and_then(|firmness| remote(url, firmness)));
                    let rename = remote_name(url).zip(moved_to.take());
                    let rename = rename.filter(|(from, to)| from != to && self.pushes.is_some());
                    found.extend(rename.map(|(from, to)| Sighting::Rename { from, to }));
                }
                ["From", url] => {
                    found.extend(self.fetches.and_then(|firmness| remote(url, firmness)))
                }
                [name, url, "(fetch)", ..] if self.lists_remotes => {
                    let is_origin = name == "origin";
                    let firmness = if is_origin { Firmness::Origin } else { Firmness::OtherRemote };
                    found.extend(remote(url, firmness));
                }
                [url] | ["Fetch", "URL:", url] if self.prints_origin && is_url(url) => {
                    found.extend(remote(url, Firmness::Origin));
                }
                [path, _, _, ..] | ["worktree", path] if self.lists_worktrees => {
                    let is_listed = words.len() == 2 || is_commit_id(words[1]);
                    let folder = folders::canonical(path).filter(|_| is_listed);
                    found.extend(folder.map(|folder| Sighting::Worktree { folder }));
                }
                _ => {}
            }
            if let Some(repo) = self.pull_request_in(line) {
                found.push(Sighting::Remote { repo, firmness: Firmness::PullRequest });
            }
            if self.lists_commits
                && commits < MAX_COMMITS_PER_OUTPUT
                && let Some(commit) = commit_in(line)
            {
                commits += 1;
                found.push(commit);
            }
            previous = line;
        }
        if !has_failed {
            found.extend(self.changes());
        }
        found
    }

    fn changes(&self) -> impl Iterator<Item = Sighting> {
        let origin = self.new_origin.clone();
        let origin = origin.map(|repo| Sighting::Remote { repo, firmness: Firmness::Origin });
        let worktrees = self.new_worktrees.iter().cloned();
        let clones = self.new_clones.iter().cloned();
        origin
            .into_iter()
            .chain(worktrees.map(|folder| Sighting::Worktree { folder }))
            .chain(clones.map(|(folder, repo)| Sighting::Clone { folder, repo }))
    }

    /// A pull request's text may link to any other, so only a line or field of its own counts.
    fn pull_request_in(&self, line: &str) -> Option<String> {
        let field = || line.strip_prefix("url:").or_else(|| Some(line.split_once("\"url\":")?.1));
        let url = match line.starts_with("https://") {
            true => self.opens_pull_request.then_some(line)?,
            false => self.shows_pull_request.then(field)??,
        };
        pull_request_repo(url.trim().trim_start_matches('"').split('"').next()?)
    }
}

pub fn pull_request_repo(url: &str) -> Option<String> {
    trace::pull_request(url).map(|(repo, _)| repo).filter(|repo| is_plain_name(repo))
}

/// The folder that git's own options select, and the words from its verb on.
fn git_folder_of<'a>(
    mut folder: String,
    mut arguments: &'a [&'a str],
    home: &str,
) -> Option<(String, &'a [&'a str])> {
    loop {
        arguments = match arguments {
            ["-C", path, rest @ ..] => {
                folder = follow(&folder, path, home)?;
                rest
            }
            [option, ..] if option.starts_with("--git-dir") => return None,
            ["-c", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return Some((folder, arguments)),
        };
    }
}

fn operands<'a>(options: &[&'a str]) -> Vec<&'a str> {
    let mut operands = Vec::new();
    let mut words = options.iter();
    while let Some(word) = words.next() {
        if OPTIONS_WITH_VALUE.contains(word) {
            words.next();
        } else if !word.starts_with('-') {
            operands.push(*word);
        }
    }
    operands
}

fn clone_of(folder: &str, options: &[&str], home: &str) -> Option<(String, String)> {
    let operands = operands(options);
    let url = operands.first()?;
    let default = folders::last_name(url.trim_end_matches('/')).trim_end_matches(".git");
    Some((follow(folder, operands.get(1).unwrap_or(&default), home)?, remote_name(url)?))
}

/// Tells a remote from the other single words with a colon that a script may print.
fn is_url(word: &str) -> bool {
    word.contains('@') || word.ends_with(".git") || word.contains("://") && !word.contains("/pull/")
}

/// Leaves out what git would refuse, and the addresses of remote helpers, which name no forge.
fn remote_name(url: &str) -> Option<String> {
    let scheme = url.split_once("://").map(|(scheme, _)| scheme);
    let is_usual = scheme.is_none_or(|scheme| ["https", "http", "ssh", "git"].contains(&scheme));
    repo::identity(url).filter(|name| is_usual && !url.starts_with('-') && is_plain_name(name))
}

fn is_plain_name(name: &str) -> bool {
    let is_plain = |character: char| character.is_alphanumeric() || "/._-~%+".contains(character);
    name.len() <= MAX_NAME_BYTES && name.chars().all(is_plain)
}

pub fn is_commit_id(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads the forms of `git log`, with or without `--oneline`, and the banner of a new commit.
fn commit_in(line: &str) -> Option<Sighting> {
    let line = line.trim_start_matches(['*', '|', ' ']);
    let (id, rest) = match line.strip_prefix('[').and_then(|banner| banner.split_once("] ")) {
        Some((head, subject)) => (head.rsplit(' ').next()?, subject),
        None => {
            let line = line.trim_start_matches("commit ").trim_start_matches("HEAD is now at ");
            line.split_once([' ', '\t']).unwrap_or((line, ""))
        }
    };
    let subject = match rest.strip_prefix('(') {
        Some(decorated) => decorated.split_once(") ").map_or("", |(_, subject)| subject),
        None => rest,
    };
    let subject = Some(subject.trim().to_owned()).filter(|subject| !subject.is_empty());
    is_commit_id(id).then(|| Sighting::Commit { id: id.into(), subject })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUSHED: &str = "To example.test:acme/shop.git\n   1111111..2222222  main -> main";

    fn remotes(script: &str, output: &str) -> Vec<(String, Firmness)> {
        let Some(call) = GitCall::of(script, "/home/ana/shop", "/root") else { return Vec::new() };
        let sightings = call.sightings(output, false).into_iter();
        let remote = |sighting| match sighting {
            Sighting::Remote { firmness, .. } => Some((call.folder.clone(), firmness)),
            _ => None,
        };
        sightings.filter_map(remote).collect()
    }

    #[test]
    fn a_remote_counts_for_the_folder_in_which_git_ran() {
        for (script, folder, firmness) in [
            ("git push -u origin main 2>&1 | tail", "/home/ana/shop", Firmness::Origin),
            ("git push 2>&1", "/home/ana/shop", Firmness::DefaultRemote),
            ("git push fork main", "/home/ana/shop", Firmness::OtherRemote),
            ("cd ../lib && git push origin", "/home/ana/lib", Firmness::Origin),
            ("git -C ~/docs push origin", "/home/ana/docs", Firmness::Origin),
        ] {
            assert_eq!(remotes(script, PUSHED), [(folder.to_owned(), firmness)], "{script}");
        }
    }

    #[test]
    fn a_remote_that_is_quoted_or_from_an_unknown_folder_does_not() {
        for script in [
            "cat notes.txt; git status",
            "echo 'git push'",
            "cd $DIR && git push",
            "git log; cd lib; git push",
            "(cd lib && git status); git push",
            "git submodule foreach git push",
        ] {
            assert_eq!(remotes(script, PUSHED), [], "{script}");
        }
        let link = "https://example.test/other/lib/pull/1";
        assert_eq!(remotes("gh pr create --repo other/lib", link), []);
        assert_eq!(remotes("gh pr view 7", link), []);
        assert_eq!(remotes("gh pr create", link).len(), 1);
    }
}
