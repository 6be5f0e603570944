//! What an upload must pass before any of it is stored. The device is not trusted.

use std::ops::Range;

use bytes::Bytes;
use jiff::Timestamp;
use rookery_archive::chunks::compress;
use rookery_common::error::Result;
use rookery_masks::Masks;
use rookery_protocol::limits::{
    MAX_APPEND_BYTES, MAX_APPENDS, MAX_DIRECTORIES, MAX_NAME_BYTES, MAX_PATH_BYTES,
    MAX_UPLOAD_PLAIN_BYTES,
};
use rookery_protocol::named_paths::Scanner;
use rookery_protocol::redact::check_readable;
use rookery_protocol::rules::{Mode, Rules};
use rookery_protocol::sync::{Append, decode_upload};
use rookery_protocol::{Code, Problem, directories};
use rookery_sessions::register::{are_storable, is_storable};
use rookery_transcript::records::record_time;

/// How many lines to read for the latest time. Records are not quite in order, and some have no time.
const LAST_LINES: usize = 16;

/// An append whose frame is known to hold exactly its range, redacted.
pub struct CheckedAppend {
    pub append: Append,
    pub range: Range<u64>,
    pub frame: Bytes,
    /// The organization's count of redactions when its masks were applied.
    pub mask_counter: i64,
    /// The strictest rule on any path that its tool calls name.
    pub named_mode: Mode,
    /// It names no directory, and that makes it private.
    pub is_private_while_unplaced: bool,
    pub last_record_at: Option<Timestamp>,
}

impl CheckedAppend {
    pub fn names_denied_path(&self) -> bool {
        self.named_mode > Mode::Private
    }
}

/// Each append with its frame, if the upload is within its limits.
pub fn split_upload(body: &Bytes) -> Result<Vec<(Append, Bytes)>, Problem> {
    let appends = decode_upload(body)?;
    let lengths = appends.iter().filter_map(|(append, _)| append.range());
    let plain_bytes = lengths.fold(0u64, |sum, range| sum.saturating_add(range.end - range.start));
    if appends.len() > MAX_APPENDS || plain_bytes > MAX_UPLOAD_PLAIN_BYTES as u64 {
        return Err(Code::TooLarge.because(
            format!("the upload has {} appends of {plain_bytes} bytes", appends.len()),
            format!(
                "send at most {MAX_APPENDS} appends and {MAX_UPLOAD_PLAIN_BYTES} bytes at once"
            ),
        ));
    }
    let appends = appends.into_iter();
    Ok(appends.map(|(append, frame)| (in_its_thread(append), body.slice_ref(frame))).collect())
}

/// Older uploaders take each file of a reverted Codex thread for a session of its own.
fn in_its_thread(mut append: Append) -> Append {
    if let Some(rollout) = append.source.continuation() {
        append.source.session_id = rollout.thread_id.to_owned();
    }
    append
}

pub fn check(
    mut append: Append,
    frame: Bytes,
    masks: &Masks,
    rules: &Rules,
    home: &str,
) -> Result<CheckedAppend> {
    let fits = |range: &Range<u64>| i64::try_from(range.end).is_ok();
    let range =
        append.range().filter(|range| fits(range) && i32::try_from(append.to.generation).is_ok());
    let range = range.ok_or_else(|| malformed("its positions do not follow each other"))?;
    let length = (range.end - range.start) as usize;
    if length > MAX_APPEND_BYTES {
        let detail = format!("the append decompresses to {length} bytes");
        let hint = format!("send at most {MAX_APPEND_BYTES} bytes in one append");
        return Err(Code::TooLarge.because(detail, hint).into());
    }
    // Whatever followed the first frame would be stored without having been read.
    let is_one_frame = zstd::zstd_safe::find_frame_compressed_size(&frame) == Ok(frame.len());
    let plain = zstd::bulk::decompress(&frame, length).ok();
    let plain = plain.filter(|plain| is_one_frame && plain.len() == length);
    let mut plain = plain.ok_or_else(|| malformed("its frame does not hold the stated length"))?;

    check_readable(&plain).map_err(Problem::from)?;
    let syntax = append.source.role.syntax();
    let is_clean = masks.apply(&mut plain, syntax, Some(&append.source.session_id)) == 0;
    let frame = if is_clean { frame } else { compress(&plain)? };
    let mut named_mode = Mode::Allow;
    let mut last_record_at = None;
    if append.source.role == rookery_protocol::SourceRole::Transcript {
        named_mode = strictest_named(&append, &plain, rules, home);
        last_record_at =
            plain.rsplit(|byte| *byte == b'\n').take(LAST_LINES).filter_map(record_time).max();
        add_recorded_directories(&mut append, &plain);
    }
    masks.apply_to_text(&mut append.source.path);
    append
        .places
        .iter_mut()
        .chain(&mut append.named_places)
        .for_each(|place| masks.apply_to_directory(place));
    check_names(&append)?;
    let is_private_while_unplaced = append.places.is_empty() && rules.unplaced > Mode::Allow;
    Ok(CheckedAppend {
        append,
        range,
        frame,
        mask_counter: masks.counter,
        named_mode,
        is_private_while_unplaced,
        last_record_at,
    })
}

/// Adds the directories that the records name, in case the device did not report them.
fn add_recorded_directories(append: &mut Append, plain: &[u8]) {
    for named in directories::named_in(plain).into_iter().take(MAX_DIRECTORIES) {
        match append
            .places
            .iter_mut()
            .take(MAX_DIRECTORIES)
            .find(|place| place.directory == named.directory)
        {
            Some(known) => *known = known.clone().or_recorded_remote(named.remote),
            None => append.places.push(named),
        }
    }
}

fn strictest_named(append: &Append, plain: &[u8], rules: &Rules, home: &str) -> Mode {
    if rules.restrictive_rules().next().is_none() {
        return Mode::Allow;
    }
    let mut scanner =
        Scanner::starting_in(append.places.first().map(|place| place.directory.clone()));
    let named = scanner.scan(append.source.agent, plain, home);
    let verdicts =
        named.iter().filter_map(|named| rules.evaluate_path(&named.path, named.is_searched));
    verdicts.map(|verdict| verdict.mode).fold(Mode::Allow, Mode::max)
}

fn check_names(append: &Append) -> Result<(), Problem> {
    let source = &append.source;
    let names = [&source.session_id, &append.to.proof].into_iter().chain(&source.within);
    let paths = [&source.key, &source.path]
        .into_iter()
        .chain(&append.home)
        .map(|path| (path, MAX_PATH_BYTES));
    let mut all = names.map(|name| (name, MAX_NAME_BYTES)).chain(paths);
    if !all.all(|(text, max_bytes)| is_storable(text, max_bytes))
        || !are_storable(&append.places)
        || !are_storable(&append.named_places)
    {
        return Err(malformed("a name or path in it is empty, too long or holds NUL"));
    }
    if source.session_id.chars().any(char::is_control) {
        return Err(malformed("its session id holds a control character"));
    }
    if source.agent == rookery_protocol::Agent::Flow {
        return Err(malformed("only the server writes the records of flows"));
    }
    if append.places.len() > 2 * MAX_DIRECTORIES || append.named_places.len() > MAX_DIRECTORIES {
        return Err(malformed("it names too many directories"));
    }
    Ok(())
}

fn malformed(why: &str) -> Problem {
    Code::BadRequest.because(format!("the append is malformed: {why}"), "see docs/sync.md")
}
