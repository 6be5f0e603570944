//! Resolves a commit, a pull request or a path into the commits to trace.

use std::path::Path;

use rookery_protocol::trace::{self, MAX_COMMITS, TraceRequest};
use rookery_protocol::{Code, text};

use super::describe;
use crate::error::Result;
use crate::gate::FolderGate;
use crate::git::Git;

pub fn request(
    git: &Git,
    folder_gate: &mut FolderGate,
    directory: &Path,
    target: &str,
) -> Result<TraceRequest> {
    let mut request = TraceRequest {
        repo: folder_gate.working_directory(&git.root).0.remote,
        ..TraceRequest::default()
    };
    let path = git.relative(&directory.join(target)).filter(|path| !path.is_empty());
    let literal = path.as_ref().map(|path| format!(":(literal){path}"));
    let mut paths = Vec::new();
    let mut uncommitted = None;
    let revisions = if let Some(id) = git.commit(target) {
        vec!["--no-walk".into(), id]
    } else if let Some((number, is_here)) =
        pull_request(target, request.repo.as_deref()).filter(|_| !directory.join(target).exists())
    {
        request.pull_request = (target.contains("://") || request.repo.is_some())
            .then(|| folder_gate.redact(target.trim_start_matches(['#', '!'])));
        if is_here { of_pull_request(git, number)? } else { Vec::new() }
    } else if let Some((path, literal)) =
        path.zip(literal.as_deref()).filter(|(path, literal)| is_known(git, path, literal))
    {
        folder_gate.require(&git.root.join(&path))?;
        uncommitted = Some(describe::uncommitted(git, folder_gate, &path, None)?)
            .filter(|changes| !changes.files.is_empty());
        request.path = Some(folder_gate.redact(&path));
        paths = vec![literal];
        let follow = (!git.root.join(&path).is_dir()).then(|| "--follow".into());
        git.head().map(|head| follow.into_iter().chain([head]).collect()).unwrap_or_default()
    } else if trace::is_commit_id(target) {
        let omitted = Some(
            "this clone lacks that commit, so only its id was looked for; `git fetch` may bring it"
                .into(),
        );
        return Ok(TraceRequest { omitted, ..TraceRequest::without_git(target) });
    } else {
        let detail = format!(
            "`{}` is no commit, range, pull request or path of this clone",
            text::one_line(target, 200)
        );
        return Err(
            Code::NotFound.because(detail, "write it as 1a2b3c4, main..topic, #123 or src/main.rs")
        );
    };
    if !revisions.is_empty() {
        let limit = format!("--max-count={}", MAX_COMMITS + 1);
        let listed: Vec<&str> = revisions.iter().map(String::as_str).collect();
        let described = describe::commits(
            git,
            folder_gate,
            &[&[&*limit], &listed[..], &["--"], &paths].concat(),
        )?;
        request.commits = described.commits;
        request.omitted = described.is_cut.then(|| describe::UNREAD.into());
    }
    request.commits.splice(0..0, uncommitted);
    if request.commits.len() > MAX_COMMITS {
        request.commits.truncate(MAX_COMMITS);
        request.omitted = Some(format!(
            "only the newest {MAX_COMMITS} commits were traced; give a range for the rest"
        ));
    }
    describe::add_rewritten_copies(git, folder_gate, &mut request.commits, &paths)?;
    describe::fit(&mut request.commits);
    Ok(request)
}

fn is_known(git: &Git, path: &str, literal: &str) -> bool {
    git.root.join(path).exists()
        || git
            .text(&["rev-list", "-1", "HEAD", "--", literal])
            .is_ok_and(|commits| !commits.is_empty())
}

/// Its number, and whether it is this repository's.
fn pull_request(target: &str, repo: Option<&str>) -> Option<(u64, bool)> {
    match trace::pull_request(target) {
        Some((own, number)) => Some((
            number,
            repo.is_none_or(|repo| repo.rsplit('/').next() == own.rsplit('/').next()),
        )),
        None if trace::is_commit_id(target) => None,
        None => Some((target.trim_start_matches(['#', '!']).parse().ok()?, true)),
    }
}

/// Finds a pull request's commits by what it left in the clone: a squash with the number in its
/// subject, a merge, or a fetched ref.
fn of_pull_request(git: &Git, number: u64) -> Result<Vec<String>> {
    let marks = [
        format!("(#{number})"),
        format!("Merge pull request #{number} "),
        format!("See merge request .*!{number}$"),
    ];
    let wanted: Vec<_> = marks.iter().map(|mark| format!("--grep={mark}")).collect();
    let arguments = ["log", "--all", "--basic-regexp", "--format=%H %P%x00%s"]
        .into_iter()
        .chain(wanted.iter().map(String::as_str));
    for (ids, subject) in
        git.text(&arguments.collect::<Vec<_>>())?.lines().filter_map(|line| line.split_once('\0'))
    {
        match ids.split(' ').collect::<Vec<_>>()[..] {
            [_, base, head] => return Ok(vec![format!("{base}..{head}")]),
            [id, ..] if subject.ends_with(&marks[0]) => {
                return Ok(vec!["--no-walk".into(), id.into()]);
            }
            _ => {}
        }
    }
    let refs = [format!("refs/pull/{number}/head"), format!("refs/merge-requests/{number}/head")];
    let base = git.commit("origin/HEAD").or_else(|| git.head());
    Ok(Vec::from_iter(
        base.zip(refs.iter().find_map(|name| git.commit(name)))
            .map(|(base, head)| format!("{base}..{head}")),
    ))
}
