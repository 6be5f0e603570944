//! History that is brought from elsewhere.

use serde_json::Value;

use crate::support::*;

#[track_caller]
pub fn import(device: &Device, flags: &[&str], path: &str) -> Value {
    import_with_status(device, 0, flags, path)
}

#[track_caller]
pub fn import_with_status(device: &Device, status: i32, flags: &[&str], path: &str) -> Value {
    let path = device.path(path);
    let ran = device.run(&[&["import", "--json"], flags, &[path.to_str().unwrap()]].concat());
    serde_json::from_slice(&ran.exits(status).stdout).unwrap()
}

pub fn sorted(items: &Value, field: &str) -> Vec<String> {
    let mut values = column(items, field);
    values.sort();
    values
}

#[test]
fn a_folder_is_known_by_its_content_and_passes_the_gate() {
    let (_server, ana) = team();
    let mut open = Claude::new("open");
    let mut denied = Claude::new("denied");
    denied.cwd = "/gone/secret".into();
    let password = ["k7Qw", "9zXp", "2mVb"].concat();
    ana.write("brought/a.txt", open.user(&format!("use postgres://ana:{password}@db/shop")));
    ana.write("brought/b.jsonl", denied.user("hush"));
    ana.write("brought/deep/c", fixture("custom"));
    ana.write("brought/notes.md", "no transcript");
    ana.write(".config/rookery/rules", "deny /gone/secret\n");

    let planned = import_with_status(&ana, 3, &["--dry-run"], "brought");
    assert_eq!(ana.sees(), [""; 0]);
    let receipt = import_with_status(&ana, 3, &[], "brought");
    assert_eq!((&planned["taken"], &planned["skipped"]), (&receipt["taken"], &receipt["skipped"]));
    assert_eq!(sorted(&receipt["taken"], "agent"), ["claude", "custom"]);
    assert_eq!(
        sorted(&receipt["skipped"], "reason"),
        ["no transcript that Rookery knows", "withheld: deny /gone/secret"]
    );
    assert_eq!(ana.sees(), ["open", "s"]);
    assert_eq!(ana.session("open")["imported"], true);
    assert!(!String::from_utf8(ana.raw("open")).unwrap().contains(&password));
    assert_eq!(column(&import_with_status(&ana, 3, &[], "brought")["taken"], "path"), [""; 0]);
}

#[test]
fn the_live_file_continues_an_imported_session() {
    let (_server, ana) = team();
    let mut session = Claude::new("grown");
    let first = session.user("first remark");
    let later = session.user("later remark");
    ana.write("copy.jsonl.zst", zstd::encode_all(first.as_bytes(), 1).unwrap());
    import(&ana, &[], "copy.jsonl.zst");
    assert_eq!(ana.grep(&["remark"]), ["first remark"]);
    ana.write(&session.path(), first + &later);
    ana.sync();
    assert_eq!(ana.sees(), ["grown"]);
    assert_eq!(ana.session("grown")["messages"], 2);
}

#[test]
fn another_rookerys_takeout_arrives_whole() {
    let (server, ana) = team();
    ana.prompts("work", &["Mend the cart"]);
    ana.write(
        "kiln/.aider.chat.history.md",
        "# aider chat started at 2026-03-01 09:00:00\n\n#### Mend the kiln  \n",
    );
    ana.sync();
    ana.run(&["takeout", "out.tar"]).exits(0);
    let elsewhere = server.org("globex");
    elsewhere.write("out.tar", std::fs::read(ana.path("out.tar")).unwrap());
    import(&elsewhere, &[], "out.tar");
    assert_eq!(elsewhere.sees(), ana.sees());
    assert_eq!(elsewhere.grep(&["Mend"]).len(), 2);
}

#[test]
fn a_broken_archive_is_refused_with_its_name() {
    let (_server, ana) = team();
    ana.write("cut.zip", b"PK\x03\x04 and no more");
    let refused = ana.run(&["import", ana.path("cut.zip").to_str().unwrap()]);
    assert!(refused.status != Some(0) && refused.stderr.contains("cut.zip"), "{}", refused.stderr);
}

#[test]
fn part_of_a_harnesss_folder_is_judged_as_in_its_place() {
    let (_server, ana) = team();
    ana.write(".config/rookery/rules", "deny /gone/secret\nunplaced allow\n");
    for slug in ["gone-secret", "gone-open"] {
        ana.write(
            &format!("old/.cursor/projects/{slug}/agent-transcripts/{slug}.jsonl"),
            fixture("cursor"),
        );
    }
    let receipt = import_with_status(&ana, 1, &[], "old/.cursor/projects/gone-secret");
    assert_eq!(column(&receipt["skipped"], "reason"), ["withheld: deny /gone/secret"]);
    assert_eq!(ana.sees(), [""; 0]);
}
