//! Looks for a known word in everything that a server stores.

use std::fs;

use super::{Server, command, run};

pub const MARKER: &str = "zyxmarkerqwv";

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// Whether the marker is in these bytes, or in any zstd frame among them.
fn holds_marker(bytes: &[u8]) -> bool {
    let frames =
        (0..bytes.len()).filter(|at| bytes[*at..].starts_with(ZSTD_MAGIC)).filter_map(|at| {
            let length = zstd::zstd_safe::find_frame_compressed_size(&bytes[at..]).ok()?;
            zstd::decode_all(&bytes[at..at + length]).ok()
        });
    frames.chain([bytes.to_vec()]).any(|plain| String::from_utf8_lossy(&plain).contains(MARKER))
}

/// The tables and the folders of the data folder that hold it.
pub fn places_with_marker(server: &Server) -> Vec<String> {
    let tables =
        server.sql("select tablename from pg_tables where schemaname = 'public' order by 1");
    let in_table = |table: &&str| {
        let rows = server.sql(&format!("select t::text from {table} t"));
        let hex = |text: &str| {
            (0..text.len() / 2)
                .map_while(|at| u8::from_str_radix(text.get(2 * at..2 * at + 2)?, 16).ok())
                .collect::<Vec<u8>>()
        };
        rows.contains(MARKER) || rows.split("\\x").any(|value| holds_marker(&hex(value)))
    };
    let in_folder = |folder: &&str| {
        if let Some(bucket) = server.bucket.as_ref().filter(|_| *folder == "objects") {
            return bucket.contents().iter().any(|object| holds_marker(object));
        }
        let files = run(command("find", &server.data()).args([folder, "-type", "f"]), "").stdout;
        String::from_utf8_lossy(&files)
            .lines()
            .any(|file| holds_marker(&fs::read(server.data().join(file)).unwrap_or_default()))
    };
    tables
        .lines()
        .filter(in_table)
        .chain(["objects", "index"].into_iter().filter(in_folder))
        .map(Into::into)
        .collect()
}
