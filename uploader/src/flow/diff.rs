//! What a reviewer is shown: the workspace against a commit, with new files and submodules.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rookery_protocol::flow::calls::MAX_DIFF_BYTES;

use super::digest::{DEEPEST_SUBMODULE, is_submodule};
use crate::git::{self, Git, PLAIN_PATCH};
use crate::{Result, home, io_problem};

/// Files that `may_leave` refuses are only counted.
pub fn since(
    git: &Git,
    base: Option<&str>,
    may_leave: &mut dyn FnMut(&Path) -> bool,
) -> Result<String> {
    let mut diff = Diff { bytes: Vec::new(), withheld: 0, may_leave };
    diff.add(git, base, "", 0)?;
    let Diff { mut bytes, withheld, .. } = diff;
    if bytes.len() >= MAX_DIFF_BYTES {
        // Between lines, so that no secret is left in half.
        bytes.truncate(memchr::memrchr(b'\n', &bytes).unwrap_or(0));
        bytes.extend(b"\n[the diff is cut here; the list at its start names the files]\n");
    }
    let note =
        (withheld > 0).then(|| format!("[rules withhold {withheld} of the changed files]\n"));
    let text = note.unwrap_or_default() + &String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    // As escapes in JSON, they would take a request past its limit.
    Ok(text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t') || c == '\u{fffd}', "?"))
}

struct Diff<'a> {
    bytes: Vec<u8>,
    withheld: usize,
    may_leave: &'a mut dyn FnMut(&Path) -> bool,
}

impl Diff<'_> {
    fn add(&mut self, git: &Git, base: Option<&str>, prefix: &str, depth: usize) -> Result<()> {
        let base = base
            .and_then(|it| git.commit(it))
            .map_or_else(|| git.text(&["hash-object", "-t", "tree", "/dev/null"]), Ok)?;
        let index = ScratchIndex::of(git)?;
        let listed =
            index.run(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"], [])?;
        let inner: Vec<&Path> =
            names(&listed).filter(|it| is_submodule(&git.root.join(it))).collect();
        let without_inner = || inner.iter().copied().map(excluded);
        index.run(&["add", "--intent-to-add", "--", "."], without_inner())?;

        let changed = index.run(
            &["diff", "--name-only", "--no-renames", "-z", &base, "--", "."],
            without_inner(),
        )?;
        let withheld: Vec<&Path> =
            names(&changed).filter(|it| !(self.may_leave)(&git.root.join(it))).collect();
        self.withheld += withheld.len();
        let prefixes = [format!("--src-prefix=a/{prefix}"), format!("--dst-prefix=b/{prefix}")];
        let mut patch = index.command(
            &[
                &["diff", "--stat=200", "--patch"],
                PLAIN_PATCH,
                &[&prefixes[0], &prefixes[1], &base, "--", "."],
            ]
            .concat(),
        );
        patch.args(without_inner().chain(withheld.into_iter().map(excluded)));
        self.read(patch, &git.root)?;

        for name in inner.iter().filter(|_| depth < DEEPEST_SUBMODULE) {
            let shown = name.to_string_lossy();
            let shown = shown.trim_end_matches('/');
            let base =
                git.text(&["rev-parse", "--verify", "--quiet", &format!("{base}:{shown}")]).ok();
            self.add(
                &Git { root: git.root.join(name) },
                base.as_deref(),
                &format!("{prefix}{shown}/"),
                depth + 1,
            )?;
        }
        Ok(())
    }

    fn read(&mut self, mut patch: Command, root: &Path) -> Result<()> {
        let mut child =
            patch.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(git::not_run)?;
        let room = (MAX_DIFF_BYTES - self.bytes.len()) as u64;
        let read = child.stdout.take().map(|it| it.take(room).read_to_end(&mut self.bytes));
        let status = read.transpose().and(child.wait()).map_err(git::not_run)?;
        let is_sound = status.success() || self.bytes.len() == MAX_DIFF_BYTES;
        is_sound
            .then_some(())
            .ok_or_else(|| io_problem("compare", root)(format!("git ended with {status}")))
    }
}

fn names(listed: &[u8]) -> impl Iterator<Item = &Path> {
    listed
        .split(|byte| *byte == 0)
        .filter(|it| !it.is_empty())
        .map(|it| OsStr::from_bytes(it).as_ref())
}

fn excluded(name: &Path) -> OsString {
    OsString::from_iter([OsStr::new(":(exclude,literal)"), name.as_os_str()])
}

/// A copy of the index, so that the person's own stays as it is.
struct ScratchIndex<'a> {
    git: &'a Git,
    path: PathBuf,
}

impl<'a> ScratchIndex<'a> {
    fn of(git: &'a Git) -> Result<Self> {
        let folder = super::folder("indexes")?;
        home::create_folder(&folder)?;
        let index = Self { git, path: folder.join(uuid::Uuid::new_v4().to_string()) };
        let own = git.root.join(git.text(&["rev-parse", "--git-path", "index"])?);
        if let Ok(modified) = own.metadata().and_then(|it| it.modified()) {
            // With its time, by which git knows which of its entries to distrust.
            let copy = std::fs::copy(&own, &index.path)
                .and_then(|_| std::fs::File::open(&index.path)?.set_modified(modified));
            copy.map_err(io_problem("copy", &own))?;
        }
        let tagged = index.run(&["ls-files", "-z", "-v"], [])?;
        let assumed = tagged.split(|byte| *byte == 0).filter_map(|it| it.strip_prefix(b"h "));
        index.run(
            &["update-index", "--no-assume-unchanged", "--"],
            assumed.map(|it| OsStr::from_bytes(it).into()),
        )?;
        Ok(index)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.git.command(arguments);
        command.env("GIT_INDEX_FILE", &self.path);
        command
    }

    fn run(
        &self,
        arguments: &[&str],
        paths: impl IntoIterator<Item = OsString>,
    ) -> Result<Vec<u8>> {
        let mut command = self.command(arguments);
        command.args(paths);
        git::output(command)
    }
}

impl Drop for ScratchIndex<'_> {
    fn drop(&mut self) {
        let _ = home::remove(&self.path);
    }
}
