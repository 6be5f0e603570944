//! Finds the commits that last changed some lines of a file.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use rookery_protocol::trace::{
    BlameRequest, BlamedLine, CommitDescription, LineFingerprint, MAX_BLAMED_LINES, MAX_COMMITS,
    unquote_path,
};
use rookery_protocol::{Code, text};

use super::describe;
use crate::error::{Result, io_problem};
use crate::files;
use crate::gate::FolderGate;
use crate::git::Git;

/// Where a line comes from.
#[derive(Clone, Default, PartialEq)]
struct Origin {
    /// Lines that are not committed have none.
    commit: Option<String>,
    /// What the file was called there, and in the commit before.
    path: String,
    old_path: Option<String>,
}

pub fn request(
    git: &Git,
    folder_gate: &mut FolderGate,
    file: &Path,
    lines: &str,
) -> Result<BlameRequest> {
    let outside = || {
        Code::BadRequest.because(
            format!("{} is outside this worktree", file.display()),
            "run this in its own clone",
        )
    };
    let path = git.relative(file).ok_or_else(outside)?;
    folder_gate.require(&git.root.join(&path))?;
    let missing = || {
        Code::NotFound
            .because(format!("{} is no file", file.display()), "give FILE, FILE:12 or FILE:12-30")
    };
    let content = std::fs::read(Some(file).filter(|file| file.is_file()).ok_or_else(missing)?)
        .map_err(io_problem("read", file))?;
    let content = files::lossy_text(&content);
    let content: Vec<&str> = content.lines().collect();
    let (first, last) = bounds(lines, content.len())?;
    let mut origins = origins(git, &path, first, last.min(first + MAX_BLAMED_LINES - 1))?;

    let mut distinct: Vec<Origin> = Vec::new();
    let mut fits = |origin: &&Origin| {
        distinct.contains(origin)
            || distinct.len() < MAX_COMMITS && {
                distinct.push((*origin).clone());
                true
            }
    };
    origins.truncate(origins.iter().take_while(&mut fits).count());
    let reached = first + origins.len();
    let omitted = (reached <= last)
        .then(|| format!("lines from {reached} on are left out; ask for {reached}-{last}"));

    let mut commits = described(git, folder_gate, &distinct)?;
    let lines = origins.iter().zip(first..).map(|(origin, number)| {
        let line = content.get(number - 1).filter(|line| folder_gate.redact(line) == **line);
        let commit = distinct.iter().position(|other| other == origin).unwrap_or_default();
        BlamedLine {
            number: number as u32,
            commit,
            print: line.and_then(|line| LineFingerprint::of(line)),
            is_withheld: line.is_none(),
        }
    });
    let lines: Vec<_> = lines.collect();
    describe::fit(&mut commits);
    // A long file's patch may have been cut, so the lines that were asked about are added back.
    for line in &lines {
        let file = commits[line.commit].files.first_mut();
        file.into_iter().for_each(|file| {
            file.added.extend(line.print.filter(|print| !file.added.contains(print)))
        });
    }
    let repo = folder_gate.working_directory(&git.root).0.remote;
    Ok(BlameRequest {
        repo,
        path: folder_gate.redact(&path),
        commits,
        lines,
        omitted,
        ..BlameRequest::default()
    })
}

/// Parses `12`, `12-30`, `12,30`, `12-` or `all` into the first and last line, counted from 1.
fn bounds(lines: &str, count: usize) -> Result<(usize, usize)> {
    let given = lines.trim().to_lowercase().replace(['l', ' '], "");
    let (first, last) = given.split_once(['-', ',']).unwrap_or((&given, &given));
    let bounds = match lines.trim() {
        "" | "all" => Some((1, count)),
        _ => first.parse().ok().zip(if last.is_empty() { Some(count) } else { last.parse().ok() }),
    };
    let wrong = || {
        Code::BadRequest.because(
            format!("`{}` names none of the file's {count} lines", text::one_line(lines, 40)),
            "write 12 or 12-30",
        )
    };
    bounds
        .map(|(first, last): (usize, usize)| (first, last.min(count)))
        .filter(|(first, last)| (1..=*last).contains(first))
        .ok_or_else(wrong)
}

fn origins(git: &Git, path: &str, first: usize, last: usize) -> Result<Vec<Origin>> {
    if git.head().is_none()
        || git.text(&["ls-files", "--", &format!(":(literal){path}")])?.is_empty()
    {
        return Ok(vec![Origin { path: path.into(), ..Origin::default() }; last - first + 1]);
    }
    let blamed = git.bytes(&[
        "blame",
        "--line-porcelain",
        "-w",
        "-L",
        &format!("{first},{last}"),
        "--",
        path,
    ])?;
    let mut origins = Vec::new();
    let mut origin = None;
    for line in String::from_utf8_lossy(&blamed).split('\n') {
        let Some(own) = &mut origin else {
            let id = line.split(' ').next().filter(|id| id.contains(|digit| digit != '0'));
            origin = Some(Origin { commit: id.map(String::from), ..Origin::default() });
            continue;
        };
        if let Some(previous) = line.strip_prefix("previous ") {
            own.old_path = previous.split_once(' ').map(|(_, path)| unquote_path(path));
        } else if let Some(name) = line.strip_prefix("filename ") {
            own.path = unquote_path(name);
        } else if line.starts_with('\t') {
            origins.extend(origin.take());
        }
    }
    Ok(origins)
}

/// Describes each origin's commit, with only the blamed file.
fn described(
    git: &Git,
    folder_gate: &mut FolderGate,
    origins: &[Origin],
) -> Result<Vec<CommitDescription>> {
    let names = origins.iter().flat_map(|origin| origin.old_path.iter().chain([&origin.path]));
    let names: BTreeSet<String> = names.map(|name| format!(":(literal){name}")).collect();
    let ids: Vec<&str> = origins.iter().filter_map(|origin| origin.commit.as_deref()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let mut found = Vec::new();
    if !ids.is_empty() {
        found = describe::commits(
            git,
            folder_gate,
            &[&["--no-walk", "--sparse"], &ids[..], &["--"], &names].concat(),
        )?
        .commits;
        describe::add_rewritten_copies(git, folder_gate, &mut found, &names)?;
    }
    let found: HashMap<_, _> =
        found.iter().filter_map(|commit| Some((commit.id.as_ref()?, commit))).collect();
    let describe = |origin: &Origin| {
        let mut commit = match &origin.commit {
            Some(id) => found.get(id).copied().cloned().unwrap_or_default(),
            None => {
                describe::uncommitted(git, folder_gate, &origin.path, origin.old_path.as_deref())?
            }
        };
        let path = folder_gate.redact(&origin.path);
        commit.files.retain(|file| file.path == path);
        Ok(CommitDescription { id: origin.commit.clone(), ..commit })
    };
    origins.iter().map(describe).collect()
}
