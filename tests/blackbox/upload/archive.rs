//! Admission as any client sees it, and the archive's upkeep.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// An append to the session `key`, from one `(generation, length)` to another.
pub fn append(key: &str, from: (u32, usize), to: (u32, usize), plain: &[u8]) -> (Value, Vec<u8>) {
    let frame = zstd::encode_all(plain, 1).unwrap();
    let at = |(generation, length)| json!({ "generation": generation, "length": length, "proof": if generation == 0 { "" } else { "p" } });
    let source = json!({ "key": key, "path": key, "agent": "claude", "session_id": key, "role": "transcript" });
    let header = json!({
        "source": source, "from": at(from), "to": at(to), "places": [],
        "modified_at": "2026-03-01T00:00:00Z", "frame_bytes": frame.len(),
    });
    (header, frame)
}

pub fn encoded(appends: &[&(Value, Vec<u8>)]) -> Vec<u8> {
    let header = Value::from_iter(appends.iter().map(|(header, _)| header.clone())).to_string();
    let mut body = [&(header.len() as u32).to_le_bytes(), header.as_bytes()].concat();
    appends.iter().for_each(|(_, frame)| body.extend(frame));
    body
}

pub fn upload(server: &Server, device: &Device, appends: &[&(Value, Vec<u8>)]) -> Reply {
    server.send("POST", "/v1/sync/appends", Some(&device.credential()), &encoded(appends))
}

#[test]
fn no_damaged_byte_of_an_upload_fails_the_server() {
    let (server, laptop) = team();
    let whole = encoded(&[&append("s1", (0, 0), (1, 3), b"{}\n")]);
    let credential = laptop.credential();
    for at in 0..whole.len() {
        let with = |byte: u8| [&whole[..at], &[byte], &whole[at + 1..]].concat();
        for body in [with(b'9'), with(whole[at] ^ 0x80), whole[..at].to_vec()] {
            let reply = server.send("POST", "/v1/sync/appends", Some(&credential), &body);
            assert!(reply.status < 500, "at {at}: {}", reply.body);
        }
    }
}

#[test]
fn replayed_and_reordered_appends_change_nothing() {
    let (server, laptop) = team();
    let first = append("s1", (0, 0), (1, 3), b"{}\n");
    let second = append("s1", (1, 3), (1, 6), b"[]\n");
    let outcomes =
        |appends: &[_]| column(&upload(&server, &laptop, appends).body["receipts"], "outcome");
    assert_eq!(outcomes(&[&second]), ["elsewhere"]);
    assert_eq!(server.sql("select count(*) from sessions"), "0");
    assert_eq!(outcomes(&[&first, &first, &second]), ["stored", "elsewhere", "stored"]);
    let replay = upload(&server, &laptop, &[&second, &first]).body;
    assert_eq!(column(&replay["receipts"], "outcome"), ["elsewhere", "elsewhere"]);
    assert_eq!(replay["receipts"][1]["position"]["length"], 6);
    assert_eq!(laptop.raw("s1"), b"{}\n[]\n");
}

#[test]
fn the_server_redacts_and_checks_for_itself() {
    let (server, laptop) = team();
    let careless = Claude::new("s1").user(&format!("ghp_{}", "Zq7x".repeat(9)));
    let good = append("s1", (0, 0), (1, careless.len()), careless.as_bytes());
    let understated = append("s2", (0, 0), (1, 10), &vec![b' '; 50_000_000]);
    let oversized = append("s3", (0, 0), (1, 40_000_000), b"");
    let unnameable = append("s\0", (0, 0), (1, 3), b"{}\n");
    let receipts =
        &upload(&server, &laptop, &[&understated, &oversized, &unnameable, &good]).body["receipts"];
    assert_eq!(column(receipts, "outcome"), ["refused", "refused", "refused", "stored"]);
    assert_eq!(receipts[1]["problem"]["code"], "too_large");
    assert!(!String::from_utf8(laptop.raw("s1")).unwrap().contains("Zq7x"));

    assert_eq!(
        upload(&server, &laptop, &[&append("s4", (0, 0), (1, usize::MAX), b"")]).status,
        413
    );
    assert_eq!(
        server
            .send("POST", "/v1/sync/appends", Some(&laptop.credential()), b"\xff\xff\xff\xff[]")
            .status,
        400
    );
}

#[test]
fn the_server_enforces_policy_on_a_device_that_ignores_it() {
    let (server, ana, bo) = team_of_two();
    ana.set_policy(json!({ "path_rules": ["deny /gone"] }));
    let denied = Claude::new("s1").user(&noise(1, 100_000));
    let receipts =
        upload(&server, &bo, &[&append("s1", (0, 0), (1, denied.len()), denied.as_bytes())]).body;
    assert_eq!(column(&receipts["receipts"], "outcome"), ["withheld"]);
    assert_eq!(server.sql("select count(*) from sessions"), "0");
    // A bucket has the mark of its installation.
    let in_bucket = server.bucket.as_ref().map(|bucket| bucket.contents().len() - 1);
    assert_eq!(in_bucket.unwrap_or_else(|| server.objects().len()), 0);
}

#[test]
fn upkeep_compacts_prunes_and_sweeps_without_changing_an_answer() {
    let (mut server, laptop) = lone_team();
    let mut live = laptop.prompts("live", &["one"]);
    for text in ["two", "three"] {
        laptop.sync();
        laptop.append(&live.path(), live.user(text));
    }
    // The two secrets differ on the device, so this is a rewrite; masked, it contains its past.
    let secret = |letters: &str| format!("ghp_{}", letters.repeat(9));
    laptop.prompts("contained", &[&secret("Zq7x")]);
    laptop.prompts("replaced", &["old words"]);
    laptop.sync();
    laptop.prompts("contained", &[&secret("Yp6w"), "more"]);
    laptop.write(&Claude::new("replaced").path(), Claude::new("other").user("new words"));
    laptop.sync();
    let answers = || {
        (
            laptop.json(&["grep", ".", "--no-fold"]),
            ["live", "contained", "replaced"].map(|id| laptop.raw(id)),
        )
    };
    let before = answers();
    assert_eq!(server.objects().len(), 0);

    let folder = server.data().join("objects").join(server.sql("select id from orgs")).join("0");
    let [old, young] =
        [1, 2].map(|n| folder.join(format!("00000000-0000-4000-8000-00000000000{n}.zst")));
    fs::create_dir_all(&folder).unwrap();
    [&old, &young].iter().for_each(|orphan| fs::write(orphan, "unnamed").unwrap());
    age(&old);
    server.sql("update chunks set created_at = now() - interval '1h'; update sources set uploaded_at = now() - interval '1h'");
    server.restart(&[]);
    eventually("upkeep ran", || {
        server.sql("select count(*) from chunks where object is null") == "0" && !old.exists()
    });

    let kept = "select native_id, c.generation from chunks c join sources f on f.id = source_id join sessions s on s.id = session_id order by 1, 2";
    assert_eq!(server.sql(kept), "contained|2\nlive|1\nreplaced|1\nreplaced|2");
    assert!(young.exists());
    server.objects().iter().filter(|object| **object != young).for_each(|object| age(object));
    server.restart(&[]);
    server.run(&["reparse"]).exits(0);
    laptop.sync();
    assert_eq!(answers(), before);
}
