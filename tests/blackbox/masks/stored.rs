//! Masks at rest: their hashes are unreadable, and they outlast upgrades and restores.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::texts;
use crate::operations::released::first_release;
use crate::support::*;

/// The print of the line that the released data has masked in `talk`.
const RELEASED_LINE_PRINT: &str = "1317670450385921956";
const VALUE_REDACTION: &str = "00000000-0000-4000-8000-000000000001";

/// What anyone can compute from the organization's id and a guess.
struct Guess {
    org: String,
    opening: u64,
    print: blake3::Hash,
}

impl Guess {
    fn at(server: &Server, value: &str) -> Self {
        let org = server.sql("select id from orgs");
        let id = u128::from_str_radix(&org.replace('-', ""), 16).unwrap();
        let key = blake3::derive_key("rookery masks", &id.to_be_bytes());
        let mut start = [0; 8];
        start[..6].copy_from_slice(&value.as_bytes()[..6]);
        let factor = u64::from_le_bytes(*key.first_chunk().unwrap()) | 1;
        let opening = u64::from_le_bytes(start).wrapping_mul(factor) >> 48;
        Self { org, opening, print: blake3::keyed_hash(&key, value.as_bytes()) }
    }

    /// Whether the database or a note has its hash, or the released line's.
    fn is_confirmed(&self, server: &Server) -> bool {
        let mut dump = command(setting("ROOKERY_PG_BIN").join("pg_dump"), "/".as_ref());
        let mut stored = run(dump.arg(server.database_url.as_ref().unwrap()), "").text();
        for note in fs::read_dir(server.data().join("objects/erasures").join(&self.org)).unwrap() {
            stored += &fs::read_to_string(note.unwrap().path()).unwrap_or_default();
        }
        let as_list = json!(self.print.as_bytes()).to_string();
        [self.print.to_string(), as_list, RELEASED_LINE_PRINT.into()].iter().any(|hash| {
            let as_json_bytes = json!(hash.as_bytes()).to_string();
            [hash, &hex(hash.as_bytes()), as_json_bytes.trim_matches(['[', ']'])]
                .iter()
                .any(|form| stored.contains(form))
        })
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn text_of(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Notes a redaction of [`MARKER`] as version 0.1 did.
fn add_released_note(server: &Server, guess: &Guess) {
    let values = json!([[MARKER.len(), guess.opening, guess.print.as_bytes()]]);
    let note =
        json!({ "redaction": { "patterns": null, "scope": null, "values": values, "lines": [] } });
    let name = format!("objects/erasures/{}/{VALUE_REDACTION}.json", guess.org);
    fs::write(server.data().join(name), note.to_string()).unwrap();
}

fn restore_in_place_of(lost: &mut Server, backup: &Path) -> Server {
    let mut restored = Server::stopped().alone();
    restored.url = lost.url.clone();
    let former = lost.data().join("objects");
    restored.run(&["restore", text_of(backup), "--erasures-from", text_of(&former)]).exits(0);
    // A released backup has no record of access, so its organization starts closed.
    if backup.ends_with("kept/backup") {
        restored.run(&["access", "open", "acme"]).exits(0);
    }
    restored.up(&[]);
    restored
}

/// The device sends the released masked line again, and [`MARKER`].
fn assert_both_stay_masked(server: &Server, laptop: &Device, round: &str) {
    // The second form is that line as newer rules on the device might leave it.
    laptop.prompts("talk", &[round, "something to redact", "something to ******", MARKER]);
    laptop.sync();
    assert_eq!(laptop.grep(&[round]).len(), 1);
    assert_eq!(laptop.grep(&["something to"]), [""; 0]);
    assert_eq!(places_with_marker(server), [""; 0]);
}

#[test]
fn a_masked_value_cannot_be_guessed_and_stays_masked_after_a_restore() {
    let (mut server, laptop) = lone_team();
    let laptop = laptop.logged_in();
    laptop.pipe(&["redact", "--value-stdin", "--yes"], MARKER).exits(0);
    assert!(!Guess::at(&server, MARKER).is_confirmed(&server));

    server.stop();
    let backup = laptop.path("backup");
    server.run(&["backup", text_of(&backup)]).exits(0);
    // The backup must have all of the key.
    fs::remove_dir_all(server.data().join("objects/erasures/mask-keys")).unwrap();
    let mut restored = restore_in_place_of(&mut server, &backup);
    laptop.prompts("talk", &[MARKER]);
    laptop.sync();
    assert_eq!(texts(&laptop, "talk"), ["[REDACTED]**"]);

    fs::remove_dir_all(restored.data().join("objects/erasures/mask-keys")).unwrap();
    restored.restart(&[]);
    laptop.run(&["send", "@me", MARKER]).fails_with("key of its masks");
}

#[test]
fn released_masks_keep_working_and_can_no_longer_be_guessed() {
    let (mut server, laptop) = first_release();
    let guess = Guess::at(&server, MARKER);
    let Guess { org, opening, print } = &guess;
    server.sql(&format!(
        "insert into redactions (id, org_id, applies_patterns, state) values ('{VALUE_REDACTION}', '{org}', false, 'index');
         insert into value_masks values ('{org}', '{VALUE_REDACTION}', {}, {opening}, '\\x{print}')",
        MARKER.len()
    ));
    add_released_note(&server, &guess);
    assert!(guess.is_confirmed(&server));
    server.up(&[]);
    assert_both_stay_masked(&server, &laptop, "after the upgrade");
    eventually("the hashes were encrypted", || !guess.is_confirmed(&server));

    // The released backup knows the value only from the note, which is encrypted now.
    server.stop();
    let restored = restore_in_place_of(&mut server, &laptop.path("kept/backup"));
    assert_both_stay_masked(&restored, &laptop, "after the restore of it");
    eventually("the hashes were encrypted again", || !guess.is_confirmed(&restored));
}

#[test]
fn a_released_note_is_replayed_and_then_encrypted() {
    let (mut server, laptop) = first_release();
    let guess = Guess::at(&server, MARKER);
    add_released_note(&server, &guess);
    let restored = restore_in_place_of(&mut server, &laptop.path("kept/backup"));
    assert_both_stay_masked(&restored, &laptop, "after the restore");
    eventually("the hashes were encrypted", || !guess.is_confirmed(&restored));
}

#[test]
fn released_history_passes_the_newer_rules_once() {
    let (mut server, laptop) = first_release();
    let record = Claude::new("old").user(&format!("DB_PASSWORD={MARKER} for acme-1234"));
    let frame = zstd::encode_all(record.as_bytes(), 0).unwrap();
    server.sql(&format!(
        r#"with file as (
               insert into sources (org_id, device_id, key, session_id, role, path, generation, length, modified_at)
               select org_id, device_id, 'old', id, 'transcript', 'old.jsonl', 1, {length}, now()
               from sessions where native_id = 'talk' returning org_id, id)
           insert into chunks (org_id, source_id, generation, start, length, stored_bytes, frame)
           select org_id, id, 1, 0, {length}, {stored}, '\x{frame}' from file;
           update policies set document = jsonb_set(document::jsonb, '{{redaction_patterns}}', '["acme-[0-9]+"]')"#,
        length = record.len(),
        stored = frame.len(),
        frame = hex(&frame),
    ));
    assert_eq!(places_with_marker(&server), ["chunks"]);
    let mut other = server.beside_with_same_objects();

    // Without workers it cannot finish, so the next start has to go on with it.
    server.up(&["--parse-workers", "0"]);
    eventually("the archive was masked", || places_with_marker(&server).is_empty());
    server.kill();
    other.up(&[]);
    server.up(&[]);
    server.org("globex");
    server.restart(&[]);
    let passes =
        "select slug, state from redactions join orgs on orgs.id = org_id where applies_patterns";
    eventually("one pass had finished", || server.sql(passes) == "acme|index");
    assert_eq!(texts(&laptop, "talk")[2], "DB_PASSWORD=[REDACTED]** for acme-1234");

    other.stop();
    server.stop();
    let restored = restore_in_place_of(&mut server, &laptop.path("kept/backup"));
    eventually("the restored history had its pass", || restored.sql(passes) == "acme|index");
}
