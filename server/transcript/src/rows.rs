//! Reads the log that the uploader makes of a database or file that changes in place. The log has a
//! `head`, a `row` for each new or changed record, and a `gone` for each removed one.

use crate::Key;
use crate::context::Context;
use crate::json::Json;

/// A row with more blocks than this leaves the rest current when it goes.
const MAX_BLOCKS: usize = 64;

/// Gives a row's key and content, and deals with any other line itself.
pub fn row<'a>(record: Json<'a>, cx: &mut Context) -> Option<(Key, Json<'a>)> {
    let key = self::key(record.get("id").raw());
    cx.revises = true;
    match record.get("type").name() {
        "row" => return Some((key, record.get("row"))),
        "head" => {
            cx.set_time(record.get("time").time());
            cx.read_facts(record);
            cx.set_model(record.get("model"));
        }
        "gone" => withdraw(key, cx),
        other => cx.count_unknown(&[other]),
    }
    None
}

/// `id` is the row's id as it is written in the log.
pub fn key(id: &[u8]) -> Key {
    Key::of(&[b"row", id])
}

pub fn withdraw(key: Key, cx: &mut Context) {
    for block in (0..MAX_BLOCKS).map(|index| key.nth(index)) {
        cx.withdraw(block);
        cx.set_superseded(&[block.part("feedback"), block.part("words")], true);
    }
}
