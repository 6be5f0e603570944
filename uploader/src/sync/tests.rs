//! Whether a source continues what was shipped, and what is sent when it does not.

use std::collections::HashMap;
use std::fs::File;
use std::time::SystemTime;

use rookery_protocol::sync::Position;
use serde_json::{Value, json};

use super::appender::Appender;
use super::file_source::{self, HashCheckpoints, QUIET_PERIOD};
use super::row_source;
use crate::discover::test_home::TestHome;
use crate::discover::{Content, LocalSource};
use crate::error::Result;
use crate::gate::{Chunk, NotSent};

const KEY: &[u8; 32] = &[7; 32];
const TRANSCRIPT: &str = ".claude/projects/-shop/s1.jsonl";

/// A device with one source, whose server stores every append.
struct Device {
    home: TestHome,
    position: Position,
    checkpoints: HashCheckpoints,
    row_versions: Option<HashMap<String, String>>,
    /// Whether the last sync left nothing to look at again.
    is_done: bool,
}

impl Device {
    fn new() -> Self {
        Self {
            home: TestHome::new(),
            position: Position::default(),
            checkpoints: HashCheckpoints::default(),
            row_versions: None,
            is_done: false,
        }
    }

    /// Returns the generation and the text of each append.
    fn sync(&mut self, found: &LocalSource) -> Result<Vec<(u32, String)>, NotSent> {
        let mut sent = Vec::new();
        let mut server = self.position.clone();
        let mut send = |chunk: Chunk, from: Position, to: Position| {
            assert_eq!(from, server);
            let start = if to.generation == from.generation { from.length } else { 0 };
            assert_eq!(to.length, start + chunk.body.len() as u64);
            sent.push((to.generation, String::from_utf8(chunk.window[chunk.body].into()).unwrap()));
            server = to;
            Ok(())
        };
        let appender = Appender::new(found, self.position.clone(), &mut send);
        let result = match &found.content {
            Content::Rows(rows) => {
                row_source::read(rows.as_ref(), appender, self.row_versions.clone(), KEY)?
            }
            _ => file_source::read(appender, &mut self.checkpoints, KEY)?,
        };
        for (id, version) in result.rows.into_iter().flat_map(|rows| rows.versions) {
            let versions = self.row_versions.get_or_insert_default();
            match version {
                Some(version) => versions.insert(id, version),
                None => versions.remove(&id),
            };
        }
        self.position = result.position;
        self.is_done = result.is_done;
        Ok(sent)
    }

    fn write_and_sync(&mut self, text: &str) -> Vec<(u32, String)> {
        self.home.write(TRANSCRIPT, text);
        self.sync(&self.home.source("s1.jsonl")).ok().unwrap()
    }

    /// Makes the transcript look as if nothing had written to it for a while.
    fn wait_and_sync(&mut self) -> Vec<(u32, String)> {
        let file = File::options().write(true).open(self.home.root.join(TRANSCRIPT)).unwrap();
        file.set_modified(SystemTime::now() - 2 * QUIET_PERIOD).unwrap();
        self.sync(&self.home.source("s1.jsonl")).ok().unwrap()
    }

    /// Writes an Amp thread. Returns the type and the id of each line, after its generation.
    fn write_thread_and_sync(&mut self, messages: &[(u32, &str)]) -> Vec<String> {
        let message = |(id, text): &(u32, &str)| json!({ "messageId": id, "content": text });
        let thread = json!({ "messages": messages.iter().map(message).collect::<Vec<_>>() });
        self.home.write(".local/share/amp/threads/T-1.json", thread.to_string());
        let mut lines = Vec::new();
        for (generation, text) in self.sync(&self.home.source("T-1.jsonl")).ok().unwrap() {
            for line in text.lines() {
                let row: Value = serde_json::from_str(line).unwrap();
                lines.push(format!("{generation} {} {}", row["type"], row["id"]).replace('"', ""));
            }
        }
        lines
    }
}

fn one_append(generation: u32, text: &str) -> [(u32, String); 1] {
    [(generation, text.into())]
}

#[test]
fn a_growing_file_sends_only_its_new_lines() {
    let mut device = Device::new();
    assert_eq!(device.write_and_sync(""), []);
    assert_eq!(device.write_and_sync("[1]\n"), one_append(1, "[1]\n"));
    assert_eq!(device.write_and_sync("[1]\n"), []);
    assert_eq!(device.write_and_sync("[1]\n[2]\n"), one_append(1, "[2]\n"));
    assert!(device.is_done);
}

#[test]
fn a_file_that_no_longer_starts_with_what_was_shipped_begins_a_new_generation() {
    for rewritten in ["[1]\n[9]\n", "[9]\n[2]\n[3]\n", "[1]\n", ""] {
        let mut device = Device::new();
        device.write_and_sync("[1]\n[2]\n");
        assert_eq!(device.write_and_sync(rewritten), one_append(2, rewritten));
        assert_eq!(device.write_and_sync(&format!("{rewritten}[4]\n")), one_append(2, "[4]\n"));
    }
}

#[test]
fn a_server_that_was_restored_to_an_earlier_position_is_sent_the_rest() {
    let mut device = Device::new();
    device.write_and_sync("[1]\n");
    let earlier = device.position.clone();
    device.write_and_sync("[1]\n[2]\n");
    device.position = earlier;
    assert_eq!(device.write_and_sync("[1]\n[2]\n[3]\n"), one_append(1, "[2]\n[3]\n"));
}

#[test]
fn a_last_line_without_a_newline_waits_until_it_is_complete_json() {
    let mut device = Device::new();
    assert_eq!(device.write_and_sync("[1]\n[2"), one_append(1, "[1]\n"));
    assert!(!device.is_done);
    assert_eq!(device.write_and_sync("[1]\n[2]"), one_append(1, "[2]"));
    assert!(device.is_done);
    assert_eq!(device.write_and_sync("[1]\n[2]\n[3]\n"), one_append(1, "\n[3]\n"));
}

#[test]
fn an_unfinished_last_line_is_sent_once_the_file_is_quiet() {
    let mut device = Device::new();
    assert_eq!(device.write_and_sync("[1"), []);
    assert_eq!(device.wait_and_sync(), one_append(1, "[1"));
    assert!(device.is_done);
}

#[test]
fn a_side_file_never_waits_for_a_newline() {
    let mut device = Device::new();
    device.home.write(".claude/projects/-shop/s1/tool-results/long.txt", "no newline");
    let sent = device.sync(&device.home.source("long.txt")).ok().unwrap();
    assert_eq!(sent, one_append(1, "no newline"));
}

#[test]
fn a_broken_compressed_file_replaces_nothing() {
    let mut device = Device::new();
    let packed = zstd::encode_all("[1]\n".repeat(100).as_bytes(), 0).unwrap();
    device.home.write(".codex/sessions/rollout.jsonl.zst", &packed[..packed.len() - 2]);
    assert!(matches!(device.sync(&device.home.source(".zst")), Err(NotSent::Io(_))));
}

#[test]
fn a_change_in_the_middle_of_a_large_file_is_found_once_the_file_is_quiet() {
    let line = format!("[{}]\n", " ".repeat(1021));
    let half = line.repeat(8 * 1024);
    let mut device = Device::new();
    device.write_and_sync(&format!("{half}[1]\n{half}"));
    assert_eq!(device.write_and_sync(&format!("{half}[2]\n{half}[3]\n")), one_append(1, "[3]\n"));
    assert!(!device.is_done);
    device.wait_and_sync();
    assert_eq!(device.position.generation, 2);
    assert!(device.is_done);
}

#[test]
fn a_store_sends_the_rows_that_are_new_changed_or_gone() {
    let mut device = Device::new();
    assert_eq!(
        device.write_thread_and_sync(&[(1, "a"), (2, "b"), (3, "c")]),
        ["1 head T-1", "1 row 1", "1 row 2", "1 row 3"]
    );
    assert_eq!(
        device.write_thread_and_sync(&[(1, "a"), (2, "edited"), (4, "d")]),
        ["1 row 2", "1 row 4", "1 gone 3"]
    );
    assert!(device.write_thread_and_sync(&[(1, "a"), (2, "edited"), (4, "d")]).is_empty());
}

#[test]
fn a_store_begins_a_new_generation_when_the_shipped_rows_are_unknown() {
    let mut device = Device::new();
    device.write_thread_and_sync(&[(1, "a")]);
    device.row_versions = None;
    assert_eq!(device.write_thread_and_sync(&[(1, "a")]), ["2 head T-1", "2 row 1"]);
}
