//! A session whose directory is unknown, or is known only outside its transcript.

use rusqlite::Connection;
use serde_json::json;

use crate::support::*;

#[test]
fn a_session_with_no_directory_gets_the_strictest_mode() {
    let (_server, ana, bo) = team_of_two();
    bo.works_in("earlier", "");
    bo.sync();
    ana.set_policy(json!({ "path_rules": ["private ~/hr"] }));
    assert_eq!((ana.sees().len(), bo.sees().len()), (0, 1));
    ana.set_policy(json!({ "path_rules": ["deny ~/hr"] }));
    bo.works_in("later", "");
    bo.sync();
    assert_eq!(bo.json(&["status"])["withheld_by"]["unplaced deny (organization)"], 1);
    assert_eq!(ana.sees(), [""; 0]);
    ana.set_policy(json!({ "path_rules": ["deny ~/hr"], "unplaced_mode": "allow" }));
    bo.sync();
    assert_eq!(ana.sees(), ["earlier", "later"]);
}

fn database(device: &Device, path: &str, statements: &str) {
    device.write(path, "");
    Connection::open(device.path(path)).unwrap().execute_batch(statements).unwrap();
}

#[test]
fn a_directory_is_read_where_the_harness_keeps_it() {
    let (_server, ana, bo) = team_of_two();
    ana.set_policy(json!({ "path_rules": ["deny /hr"], "unplaced_mode": "allow" }));
    let mut chats = "create table cursorDiskKV (key primary key, value);".to_owned();
    let mut history = String::new();
    for folder in ["hr", "shop"] {
        chats += &format!(
            r#"insert into cursorDiskKV values ('composerData:chat-{folder}', '{{}}'), ('bubbleId:chat-{folder}:a', '{{"type":1,"text":"x"}}');"#
        );
        let workspace = format!(".config/Cursor/User/workspaceStorage/{folder}");
        bo.write(
            &format!("{workspace}/workspace.json"),
            json!({ "folder": format!("file:///{folder}") }).to_string(),
        );
        let listed = json!({ "allComposers": [{ "composerId": format!("chat-{folder}") }] });
        let listing = format!(
            "create table ItemTable (key, value); insert into ItemTable values ('composer.composerData', '{listed}')"
        );
        database(&bo, &format!("{workspace}/state.vscdb"), &listing);
        for id in [format!("typed-{folder}"), format!("last-{folder}")] {
            bo.write(
                &format!(
                    ".gemini/antigravity-cli/brain/{id}/.system_generated/logs/transcript.jsonl"
                ),
                fixture("antigravity"),
            );
        }
        history += &format!(
            "{}\n",
            json!({ "conversationId": format!("typed-{folder}"), "workspace": format!("/{folder}") })
        );
    }
    database(&bo, ".config/Cursor/User/globalStorage/state.vscdb", &chats);
    bo.write(".gemini/antigravity-cli/history.jsonl", history);
    bo.write(
        ".gemini/antigravity-cli/cache/last_conversations.json",
        r#"{"/hr": "last-hr", "/shop": "last-shop"}"#,
    );
    bo.sync();
    assert_eq!(ana.sees(), ["chat-shop", "last-shop", "typed-shop"]);
    assert_eq!(ana.session("chat-shop")["cwd"], "/shop");

    for folder in ["hr", "shop"] {
        let input = json!({ "hook_event_name": "UserPromptSubmit", "session_id": format!("devin-{folder}") });
        let mut hook = bo.command(&["hook", "--agent", "devin"]);
        eventually("the hook reported in time", || {
            run(hook.env("DEVIN_PROJECT_DIR", format!("/{folder}")), &input.to_string()).exits(0);
            folder == "hr"
                || !column(&ana.json(&["sessions", "--agent", "devin"])["sessions"], "cwd")
                    .is_empty()
        });
    }
    assert_eq!(column(&ana.json(&["sessions", "--agent", "devin"])["sessions"], "cwd"), ["/shop"]);
}

#[test]
fn this_devices_folders_say_nothing_of_a_session_that_ran_over_ssh() {
    let (_server, ana, bo) = team_of_two();
    let over_ssh = |id: &str| {
        let mut session = Claude::new(id);
        session.cwd = bo.folder("shop");
        bo.write(&format!(".claude/projects/ssh-{id}/{id}.jsonl"), session.user(id));
    };
    bo.works_in("here", &bo.clone_of("example.test/acme/shop", "shop"));
    over_ssh("first");
    bo.sync();
    ana.set_policy(
        json!({ "default_mode": "private", "path_rules": ["allow repo:acme/*", "allow ~/shop"] }),
    );
    assert_eq!(ana.sees(), ["here"]);
    assert_ne!(bo.session("first")["repo"], "example.test/acme/shop");
    ana.set_policy(json!({ "default_mode": "allow", "path_rules": ["deny ~/hr"] }));
    over_ssh("second");
    bo.sync();
    assert_eq!(bo.json(&["status"])["files"]["withheld"], 1);
    assert_eq!(ana.sees(), ["here"]);
}
