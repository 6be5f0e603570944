//! Floods, loops and time.

use super::*;

#[test]
fn the_rate_and_the_unread_are_bounded() {
    let (server, laptop) = team();
    let agents =
        ["one", "two", "three", "to-me"].map(|id| LiveSession::start(&server, &laptop, id, "shop"));
    let burst = |from: usize, count: usize| {
        let send = |number| {
            agents[from].post(
                &server,
                "/v1/bus/send",
                json!({ "to": "to-me", "text": format!("{number}") }),
            )
        };
        let replies: Vec<Reply> = (0..count).map(send).collect();
        assert!(replies[..count - 1].iter().all(|reply| reply.status == 200));
        replies[count - 1].body["code"].clone()
    };
    assert_eq!(
        [burst(0, 21), burst(1, 21), burst(2, 11)],
        ["rate_limited", "rate_limited", "recipient_full"]
    );
    assert_eq!(
        column(&laptop.json(&["messages", "--limit", "1"])["events"], "detail"),
        ["recipient_full"]
    );
    assert_eq!(laptop.json(&["messages"])["events"].as_array().unwrap().len(), 50);
    assert_eq!(agents[3].inbox().len(), 50);
    agents[2].send("to-me", "room again", "queued");
}

#[test]
fn a_conversation_and_a_pair_stop_until_a_person_restarts_them() {
    let (server, laptop) = team();
    let laptop = laptop.logged_in();
    laptop.set_policy(json!({ "max_pair_messages_per_hour": 10 }));
    let pair = ["ping", "pong"].map(|id| LiveSession::start(&server, &laptop, id, "shop"));
    let opener = pair[0].send("pong", "hello", "queued");
    let last = (1..=8).fold(opener, |id, turn| pair[turn % 2].reply(&id, "and you", "queued"));
    pair[1].run(&["reply", &last, "more"]).fails_with("its 8 replies");
    pair[1].send("ping", "a fresh one", "queued");
    pair[0].run(&["send", "pong", "another fresh one"]).fails_with("rookery restart");
    pair[1].run(&["restart", &last]).fails_with("password");
    with_password(&laptop, &["restart", &last]).exits(0);
    let more = pair[1].reply(&last, "more", "queued");

    pair[1].run(&["cancel", &last]).exits(0);
    assert_eq!(state(&server, &more), "cancelled");
    pair[1].run(&["reply", &last, "x"]).fails_with("cancelled");
    assert_eq!(
        pair[0].json(&["inbox", "--thread", &last])["messages"].as_array().unwrap().len(),
        9
    );
    let done = id_in_state(pair[0].json(&["send", "pong", "bye", "--intent", "done"]), "queued");
    pair[1].run(&["reply", &done, "bye"]).fails_with("closed its conversation");
}

#[test]
fn what_waits_too_long_expires_and_its_sender_is_told() {
    let (server, laptop) = team();
    let laptop = laptop.logged_in();
    laptop.set_policy(json!({ "message_expiry_seconds": 1 }));
    let [from, to, _] = [("from", "shop"), ("to-me", "shop"), ("far-off", "blog")]
        .map(|(id, repo)| LiveSession::start(&server, &laptop, id, repo));
    let ids = [from.send("to-me", "x", "queued"), from.send("far-off", "x", "held")];
    eventually("both expired", || ids.iter().all(|id| state(&server, id) == "expired"));
    assert_eq!(to.mail(&server), "");
    assert_eq!(column(&from.json(&["inbox"])["failures"], "id"), ids);
    assert_eq!(from.mail(&server), "");
}
