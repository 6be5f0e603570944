//! Compares a transcript on this device with its archived copy.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use crate::discover::Content;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    /// It holds all that the archive does, and perhaps more.
    Current,
    /// The archive continues it after this many bytes.
    Behind(u64),
    Diverged,
}

pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}

pub fn compare(local: &Path, archived: &Path) -> io::Result<Comparison> {
    let content = if is_compressed(local) { Content::Zstd } else { Content::File }(local.into());
    let mut ours = BufReader::new(content.open()?);
    let mut theirs = BufReader::new(File::open(archived)?);
    let mut our_line = Vec::new();
    let mut their_line = Vec::new();
    let mut shared = 0;
    loop {
        our_line.clear();
        their_line.clear();
        ours.read_until(b'\n', &mut our_line)?;
        theirs.read_until(b'\n', &mut their_line)?;
        // Lengths may differ only where a file ends within the line.
        let length = our_line.len().min(their_line.len());
        let our_part = &our_line[..length];
        let their_part = &their_line[..length];
        let is_same = our_part == their_part
            || (our_part.ends_with(b"\n") == their_part.ends_with(b"\n")
                && differ_only_in_masks(our_part, their_part));
        shared += length as u64;
        if !is_same {
            return Ok(Comparison::Diverged);
        } else if !our_part.ends_with(b"\n") {
            let has_more = their_line.len() > length;
            return Ok(if has_more { Comparison::Behind(shared) } else { Comparison::Current });
        }
    }
}

/// A mask is as long as what it hides. It is stars, after a label if there is room, or all ones for
/// a number.
fn differ_only_in_masks(one: &[u8], other: &[u8]) -> bool {
    let mut labelled = vec![false; one.len()];
    for line in [one, other] {
        for start in memchr::memmem::find_iter(line, b"[REDACTED") {
            let end = memchr::memchr(b']', &line[start..]).map_or(line.len(), |at| start + at + 1);
            labelled[start..end].fill(true);
        }
        for (start, _) in line.windows(4).enumerate().filter(|(_, window)| *window == b"1111") {
            labelled[start..start + 4].fill(true);
        }
    }
    let pairs = one.iter().zip(other).zip(labelled);
    pairs.into_iter().all(|((a, b), labelled)| a == b || labelled || *a == b'*' || *b == b'*')
}

/// Adds the rest of the archived copy to a file that is still `length` bytes long.
pub fn append_missing(local: &Path, archived: &Path, length: u64) -> io::Result<()> {
    let mut from = File::open(archived)?;
    let mut to = File::options().append(true).open(local)?;
    if to.metadata()?.len() != length {
        return Err(io::Error::other("something else is writing to it"));
    }
    from.seek(SeekFrom::Start(length))?;
    io::copy(&mut from, &mut to).map(drop)
}
