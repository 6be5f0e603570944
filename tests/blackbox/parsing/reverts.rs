//! Codex threads that were rolled back, or reverted and continued in a second file.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const ROLLOUT: &str = "019c0001-0000-7000-8000-000000000009";
const KEPT: &str = "Build the kiln controller first";
const UNDONE: &str = "Now delete every glaze recipe";
const LATER: &str = "Instead add a cooling schedule";

struct Thread {
    id: String,
    /// The path and the content of each file.
    files: [(String, String); 2],
}

/// A turn that costs ten output tokens, after which the running total is `total`.
fn turn(session: &mut Codex, prompt: &str, total: u32) -> String {
    let reply = json!({ "type": "message", "role": "assistant", "content": format!("ok {}", prompt.len()) });
    let info = json!({ "total_token_usage": { "output_tokens": total }, "last_token_usage": { "output_tokens": 10 } });
    session.user(prompt)
        + &session.record("response_item", reply)
        + &session.record("event_msg", json!({ "type": "token_count", "info": info }))
}

impl Thread {
    /// `later_folder` is where it works after the revert.
    fn new(later_folder: &str) -> Self {
        let mut session = Codex::new(1);
        let kept = session.start() + &turn(&mut session, KEPT, 10);
        let base = json!({ "thread_id": session.id, "end_byte_offset": kept.len() });
        let first = kept + &turn(&mut session, UNDONE, 20);
        let header = json!({ "id": session.id, "cwd": later_folder, "history_base": base });
        let second = session.record("session_meta", header) + &turn(&mut session, LATER, 20);
        let second_path = session.path().replace(".jsonl", &format!("_{ROLLOUT}.jsonl"));
        Self { files: [(session.path(), first), (second_path, second)], id: session.id }
    }

    fn write(&self, device: &Device) {
        self.files.iter().for_each(|(path, content)| device.write(path, content));
    }

    /// Stores it as two sessions, as earlier versions did.
    fn store_split(&self, server: &Server, device: &Device) {
        let [(first_path, first), (second_path, second)] = &self.files;
        let own_path = first_path.replace(&self.id, ROLLOUT);
        device.write(first_path, first);
        device.write(&own_path, second);
        device.sync();
        fs::remove_file(device.path(&own_path)).unwrap();
        let [stored, wanted] = [&own_path, second_path].map(|path| path.replace(".codex/", ""));
        let rename =
            format!("update sources set path = '{wanted}' where path = '{stored}' returning 1");
        assert!(server.sql(&rename).starts_with('1'));
    }

    #[track_caller]
    fn assert_whole(&self, device: &Device) {
        assert_eq!(device.sees(), [self.id.as_str()]);
        let read = device.json(&["read", &self.id]);
        let prompts =
            read["messages"].as_array().unwrap().iter().filter(|one| one["kind"] == "user");
        let prompts = Vec::from_iter(
            prompts.map(|one| (one["text"].as_str().unwrap(), one["superseded"] == true)),
        );
        assert_eq!(prompts, [(KEPT, false), (UNDONE, true), (LATER, false)]);
        assert_eq!(read["session"]["tokens"]["output"], 30);
        assert_eq!(device.raw(&self.id), (self.files[0].1.clone() + &self.files[1].1).as_bytes());
    }
}

fn upgrade(server: &mut Server) {
    server.stop();
    server.sql("update sessions set parser_version = 1 where parser_version is not null");
    server.up(&[]);
    eventually("all was parsed again", || {
        server.sql(
            "select (select count(*) from jobs) + count(*) from sessions where parser_version = 1",
        ) == "0"
    });
}

fn text_at(device: &Device, address: &Value) -> Value {
    device.json(&["read", address.as_str().unwrap(), "-C", "0"])["messages"][0]["text"].clone()
}

#[test]
fn a_reverted_thread_is_one_session_in_whichever_order_its_files_arrive() {
    for order in [[0, 1], [1, 0]] {
        let (server, laptop) = team();
        let thread = Thread::new("/gone/billing");
        for (path, content) in order.map(|index| &thread.files[index]) {
            laptop.write(path, content);
            laptop.sync();
        }
        thread.assert_whole(&laptop);
        assert_eq!(column(&laptop.json(&["handoff", &thread.id])["instructions"], "text"), [LATER]);

        fs::remove_dir_all(laptop.path(".codex/sessions")).unwrap();
        laptop.run(&["resume", &thread.id]).exits(0);
        for (path, content) in &thread.files {
            assert_eq!(&fs::read_to_string(laptop.path(path)).unwrap(), content);
        }

        laptop.run(&["delete", &thread.id, "--yes"]).exits(0);
        let (path, content) = &thread.files[1];
        laptop.write(&path.replace("000009", "000010"), content);
        laptop.sync();
        assert_eq!(laptop.sees(), [""; 0]);
        assert_eq!(server.sql("select count(*) from chunks"), "0");
    }
}

#[test]
fn a_rule_on_one_file_of_a_thread_covers_the_other() {
    let (_server, laptop) = team();
    laptop.run(&["policy", "add", "deny", "/gone/billing", "--yes"]).exits(0);
    Thread::new("/gone/shop").write(&laptop);
    laptop.sync();
    assert_eq!(laptop.sees(), [""; 0]);
}

#[test]
fn a_thread_that_was_stored_in_two_is_joined_and_keeps_its_addresses() {
    let (mut server, laptop) = lone_team();
    let bo = server.member("acme", "bo@acme.test", "desktop");
    let thread = Thread::new("/gone/billing");
    thread.store_split(&server, &laptop);
    let addresses = [KEPT, UNDONE, LATER].map(|text| laptop.hit(text)["address"].clone());
    server.sql(&format!(
        "update sessions set chosen_visibility = 'owner', visibility = 'owner' where native_id = '{ROLLOUT}'"
    ));
    upgrade(&mut server);
    laptop.sync();
    thread.assert_whole(&laptop);
    assert_eq!(
        addresses.each_ref().map(|address| text_at(&laptop, address)),
        [KEPT, UNDONE, LATER]
    );
    assert_eq!(bo.sees(), [""; 0]);
    bo.run(&["read", addresses[2].as_str().unwrap()]).fails_with("no session is named");

    laptop.run(&["redact", addresses[2].as_str().unwrap(), "--yes"]).exits(0);
    assert_eq!([KEPT, LATER].map(|text| laptop.grep(&[text]).len()), [1, 0]);
}

#[test]
fn what_was_deleted_of_a_thread_stored_in_two_does_not_come_back() {
    let thread = Thread::new("/gone/billing");
    for (deleted, left) in [(thread.id.as_str(), 0), (ROLLOUT, 1)] {
        let (mut server, laptop) = lone_team();
        thread.store_split(&server, &laptop);
        laptop.run(&["delete", deleted, "--yes"]).exits(0);
        upgrade(&mut server);
        thread.write(&laptop);
        laptop.sync();
        assert_eq!([KEPT, LATER].map(|text| laptop.grep(&[text]).len()), [left, 0]);
    }
}

#[test]
fn a_prompt_that_was_rolled_back_is_neither_goal_nor_intent() {
    let (_server, laptop) = team();
    let mut session = Codex::new(1);
    laptop.write(
        &session.path(),
        session.start() + &session.user(UNDONE) + &session.shell("rm -r glazes", 1, "busy"),
    );
    laptop.sync();
    let back = session.record("event_msg", json!({ "type": "thread_rolled_back", "num_turns": 1 }));
    laptop.append(&session.path(), back + &session.user(LATER));
    laptop.sync();
    let brief = laptop.json(&["handoff", &session.id]);
    assert_eq!([&brief["goal"]["text"], &brief["session"]["intent"]], [LATER, LATER]);
    assert_eq!(brief["open_failures"], json!([]));
    assert_eq!(laptop.hit(UNDONE)["superseded"], true);
}
