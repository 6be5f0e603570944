//! Who can be written to, and by which names.

use super::*;

#[test]
fn a_session_is_reached_by_id_name_device_or_kind() {
    let (server, laptop) = team();
    let desktop = server.member("acme", "ana@acme.test", "desktop");
    let asker = LiveSession::start(&server, &laptop, "asker", "shop");
    let near = LiveSession::start(&server, &laptop, "other-near", "shop");
    let far = LiveSession::start(&server, &desktop, "other-far", "shop");
    far.run(&["name", " Reviewer "]).exits(0);
    let peers = asker.json(&["peers"])["peers"].clone();
    assert_eq!(column(&peers, "session_id"), ["other-far", "other-near"]);
    assert_eq!(
        column(&asker.json(&["peers", "--device", "desktop"])["peers"], "name"),
        ["reviewer"]
    );
    assert!(
        asker
            .run(&["peers"])
            .text()
            .contains("busy desktop:reviewer claude ana@acme.test example.test/acme/shop")
    );

    let addresses = [
        peers[0]["address"].as_str().unwrap(),
        "other-f",
        "REVIEWER",
        "desktop:reviewer",
        "desktop:claude",
    ];
    for to in addresses {
        asker.send(to, to, "queued");
    }
    assert_eq!(far.inbox(), addresses);
    asker.send("laptop:claude", "the only other one", "queued");

    near.run(&["name", "reviewer"]).exits(0);
    asker.run(&["name", "reviewer"]).fails_with("a live session");
    asker.run(&["name", "no good"]).fails_with("cannot be a name");
    for doubtful in ["reviewer", "other"] {
        let listed = asker.run(&["send", doubtful, "x"]).fails_with("could be any");
        assert!(listed.contains("laptop:reviewer") && listed.contains("desktop:reviewer"));
    }
    far.becomes(&server, "ended");
    asker.send("reviewer", "the live one", "queued");
    assert_eq!(near.inbox(), ["the only other one", "the live one"]);
    assert_eq!(asker.json(&["send", "other-far", "later"])["arrives"], "when_resumed");
    asker.run(&["send", "asker", "x"]).fails_with("itself");
    asker.run(&["send", "nobody", "x"]).fails_with("no session goes by");
    asker.run(&["send", "other-far", " "]).fails_with("blank");
}

#[test]
fn a_person_is_their_best_session_and_then_their_next() {
    let (server, ana, bo) = team_of_two();
    let asker = LiveSession::start(&server, &ana, "asker", "shop");
    with_password(&bo, &["accept", "ana"]).exits(0);
    assert_eq!(asker.json(&["send", "@bo", "first"])["arrives"], "next_session");
    let elsewhere = LiveSession::start(&server, &bo, "elsewhere", "blog");
    assert_eq!(elsewhere.inbox(), ["first"]);

    let best = LiveSession::start(&server, &bo, "best", "shop");
    best.becomes(&server, "idle");
    let shown = asker.send("@bo@acme.test", "shown but not read", "queued");
    assert!(best.mail(&server).contains("shown but not read"));
    asker.send("@bo", "never shown", "queued");
    best.becomes(&server, "ended");
    eventually("it was offered again", || state(&server, &shown) == "queued");
    let again = elsewhere.json(&["inbox"])["messages"].clone();
    assert_eq!(column(&again, "text"), ["shown but not read", "never shown"]);
    assert_eq!(column(&again, "repeat"), ["true", "false"]);
    asker.run(&["send", "@cy", "x"]).fails_with("nobody here");
}

#[test]
fn the_sender_is_the_credential_and_a_session_of_that_device() {
    let (server, ana, bo) = team_of_two();
    let desktop = server.member("acme", "ana@acme.test", "desktop");
    let [one, two] = ["one", "two"].map(|id| LiveSession::start(&server, &ana, id, "shop"));
    for device in [&desktop, &bo] {
        let forged = LiveSession { device, ..one }.post(
            &server,
            "/v1/bus/send",
            json!({ "to": "two", "text": "x" }),
        );
        assert_eq!(forged.body["code"], "unknown_caller");
    }
    let subagent = LiveSession { id: "claude:one:kid", ..one };
    let id = subagent.send("two", "from below", "queued");
    LiveSession { id: "one", ..one }
        .run(&["reply", &id, "not mine to answer"])
        .fails_with("no message");
    let mail = two.reply(&id, "for the parent", "queued");
    assert!(!subagent.run(&["inbox", "--thread", &id]).text().contains("for the parent"));
    subagent.reply(&mail, "it may answer, but not take", "queued");
    assert_eq!(subagent.mail(&server), "");
    subagent.run(&["inbox"]).fails_with("subagent");
    assert_eq!(one.inbox(), ["for the parent"]);
}

#[test]
fn a_subagent_that_is_named_by_its_own_id_sends_as_its_top_session() {
    let (server, laptop) = team();
    let [top, peer] = ["top", "peer"].map(|id| LiveSession::start(&server, &laptop, id, "shop"));
    let mut transcript = Claude::new("top");
    let folder = transcript.path().replace(".jsonl", "/subagents");
    laptop.write(&transcript.path(), transcript.user("delegate"));
    for id in ["a1", "a2"] {
        laptop.write(&format!("{folder}/agent-{id}.jsonl"), Claude::new(id).user("look around"));
    }
    laptop.write(&format!("{folder}/agent-a2.meta.json"), r#"{"parentAgentId":"a1"}"#);
    laptop.sync();
    assert_eq!(laptop.session("a2")["parent_address"], laptop.session("a1")["address"]);

    let grandchild = LiveSession { id: "a2", ..top };
    let id = grandchild.send("peer", "from two levels down", "queued");
    peer.reply(&id, "for the top session", "queued");
    grandchild.run(&["inbox"]).fails_with("subagent");
    assert_eq!(top.inbox(), ["for the top session"]);

    // Sessions that are each other's parent have no top session.
    server.sql(
        "update sessions set parent_id = (select id from sessions where native_id = 'a2')
         where native_id = 'a1'",
    );
    let refused = grandchild.post(&server, "/v1/bus/send", json!({ "to": "peer", "text": "x" }));
    assert_eq!(refused.body["code"], "unknown_caller");
}

#[test]
fn private_and_withheld_sessions_stay_unknown() {
    let (server, ana, bo) = team_of_two();
    let asker = LiveSession::start(&server, &ana, "asker", "shop");
    let diary = LiveSession::start(&server, &bo, "diary", "hush");
    bo.run(&["visibility", "diary", "owner"]).exits(0);
    assert_eq!(asker.json(&["peers"])["peers"], json!([]));
    asker.run(&["send", "diary", "x"]).fails_with("no session goes by");
    assert_eq!(asker.json(&["send", "@bo", "x"])["to"]["address"], Value::Null);
    with_password(&ana, &["accept", "bo"]).exits(0);
    diary.send("asker", "from the dark", "queued");
    let text = asker.mail(&server);
    assert!(
        text.contains("from=\"bo@acme.test\"")
            && !text.contains("hush")
            && !text.contains("session="),
        "{text}"
    );

    let other = LiveSession::start(&server, &bo, "other", "shop");
    ana.set_policy(json!({ "path_rules": ["deny repo:acme/hush"] }));
    other.run(&["send", "diary", "x"]).fails_with("no session goes by");
    assert_eq!(
        diary.post(&server, "/v1/bus/send", json!({ "to": "other", "text": "x" })).body["code"],
        "unknown_caller"
    );
    bo.works_in("other", "/gone/mine");
    bo.write(".config/rookery/rules", "deny /gone/mine\n");
    other.run(&["send", "asker", "x"]).fails_with("a rule keeps this session");
}

#[test]
fn addresses_in_a_message_are_read_with_the_readers_rights() {
    let (server, ana, bo) = team_of_two();
    ana.prompts("open", &["first line\nthe decision"]);
    ana.prompts("diary", &["private words"]);
    ana.sync();
    ana.run(&["visibility", "diary", "owner"]).exits(0);
    let asker = LiveSession::start(&server, &ana, "asker", "shop");
    let reader = LiveSession::start(&server, &bo, "reader", "shop");
    with_password(&bo, &["accept", "ana"]).exits(0);
    asker.run(&["send", "reader", "see", "--ref", "open/9"]).fails_with("no message 9");
    asker.run(&["send", "reader", "see", "--ref", "open/1:2", "--ref", "diary/1"]).exits(0);
    let text = reader.mail(&server);
    assert!(
        text.contains("/1:2: the decision") && text.contains("/1: (not visible to you)"),
        "{text}"
    );
}

/// A parse locks a session and then its messages, so the other order could deadlock with it.
#[test]
fn naming_a_session_holds_no_messages_while_it_waits_for_the_session() {
    let (server, ana, _) = team_of_two();
    let asker = LiveSession::start(&server, &ana, "asker", "shop");
    let other = LiveSession::start(&server, &ana, "other", "shop");
    asker.send("other", "hello", "queued");
    let parse = OpenTransaction::after(
        &server,
        "update sessions set title = title where native_id = 'other'",
    );
    let mut naming = other.command(&["name", "reviewer"]);
    let naming = std::thread::spawn(move || run(&mut naming, ""));
    parse.await_waiter();
    assert_eq!(server.sql("select body from mail for update skip locked"), "hello");
    parse.commit();
    naming.join().unwrap().exits(0);
}
