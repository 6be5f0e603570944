//! Ships what a file has beyond the server's position, or all of it if it no longer starts so.

use std::collections::HashMap;
use std::io::{self, Read};
use std::time::Duration;

use blake3::{Hash, Hasher};
use jiff::Timestamp;
use rookery_protocol::SourceRole;

use super::outlet::Outlet;
use super::pieces::Pieces;
use super::{Reading, proof};
use crate::discover::{Content, Found};
use crate::gate::{Piece, Stopped};

/// A file that has been still this long will not get its last line finished.
pub const STILL: Duration = Duration::from_secs(60);
/// Hashing a larger file whole on every append would be felt.
const BOOKMARK_FROM: u64 = 16 * 1024 * 1024;
const EDGE_BYTES: u64 = 64 * 1024;
const MAX_BOOKMARKS: usize = 64;

/// For large live files, by source key: the hash so far, and a hash of the bytes at either end.
/// While those ends are unchanged the file is taken to have only grown, until it is still and is
/// checked whole.
#[derive(Default)]
pub struct Bookmarks(HashMap<String, (Hasher, Hash)>);

pub fn read(
    mut outlet: Outlet,
    bookmarks: &mut Bookmarks,
    key: &[u8; 32],
) -> Result<Reading, Stopped> {
    let Found { source, content, snapshot, .. } = outlet.found;
    content.check_whole(snapshot.size)?;
    // Measured now: the file may have come alive since it was found.
    let age = content.snapshot()?.modified_at.duration_until(Timestamp::now());
    let is_still = age.unsigned_abs() >= STILL;
    let is_final = is_still
        || source.key.starts_with(rookery_protocol::sync::IMPORTED)
        || source.role != SourceRole::Transcript
        || !matches!(content, Content::File(_));
    let open_at = |offset| {
        content.open_at(offset).map(|input| Pieces::new(input, source.role.syntax(), is_final))
    };

    let shipped = outlet.position.length;
    let bookmark = bookmarks.0.remove(&source.key).filter(|(hasher, ends)| {
        !is_final
            && proof(hasher) == outlet.position.proof
            && edges(content, shipped).is_ok_and(|now| now == *ends)
    });
    let is_checked_whole = bookmark.is_none();
    let (mut pieces, mut hasher) = match bookmark {
        Some((hasher, _)) => {
            let mut pieces = open_at(shipped - EDGE_BYTES)?;
            pieces.skip(EDGE_BYTES, |_| {})?;
            (pieces, hasher)
        }
        None => {
            let mut pieces = open_at(0)?;
            let mut hasher = Hasher::new_keyed(key);
            pieces.skip(shipped, |bytes| _ = hasher.update(bytes))?;
            (pieces, hasher)
        }
    };
    if outlet.position.generation > 0 && proof(&hasher) != outlet.position.proof {
        pieces = open_at(0)?;
        hasher.reset();
        outlet.start_over();
    }
    while let Some(piece) = pieces.next()? {
        hasher.update(&piece.window[piece.body.clone()]);
        outlet.put(piece, proof(&hasher))?;
    }
    // An emptied file is a rewrite too.
    if outlet.is_starting_over() {
        outlet.put(Piece { window: Vec::new(), body: 0..0 }, proof(&hasher))?;
    }
    if !is_final && hasher.count() >= BOOKMARK_FROM && bookmarks.0.len() < MAX_BOOKMARKS {
        let ends = edges(content, hasher.count())?;
        bookmarks.0.insert(source.key.clone(), (hasher, ends));
    }
    Ok(outlet.close(is_checked_whole && !pieces.has_unfinished_line()))
}

fn edges(content: &Content, length: u64) -> io::Result<Hash> {
    let mut hasher = Hasher::new();
    for offset in [0, length.saturating_sub(EDGE_BYTES)] {
        hasher.update_reader(content.open_at(offset)?.take(EDGE_BYTES))?;
    }
    Ok(hasher.finalize())
}
