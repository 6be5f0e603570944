//! Which messages wait for a person, and what a person can do about them.

use super::*;

#[test]
fn between_ones_own_agents_the_devices_setting_decides() {
    let (server, laptop) = team();
    let [shop, twin, blog] = [("in-shop", "shop"), ("twin", "shop"), ("in-blog", "blog")]
        .map(|(id, repo)| LiveSession::start(&server, &laptop, id, repo));
    shop.send("twin", "same repository", "queued");
    let held = shop.send("in-blog", "across", "held");
    assert_eq!((blog.mail(&server), blog.inbox()), (String::new(), vec![]));
    assert!(!blog.run(&["messages"]).text().contains("across"));
    blog.run(&["inbox", "--thread", &held]).fails_with("no message");
    blog.run(&["reply", &held, "x"]).fails_with("no message");
    blog.run(&["pending"]).fails_with("people only");
    assert_eq!(blog.post(&server, "/v1/bus/pending", json!({})).status, 403);
    assert!(!blog.run(&["status"]).text().contains("Held"));
    assert!(laptop.run(&["status"]).text().contains("Held for your approval: 1 message"));
    assert!(laptop.run(&["pending"]).text().contains("| across"));

    let second = shop.send("in-blog", "and again", "held");
    laptop.run(&["approve", &held]).fails_with("password");
    laptop.pipe(&["approve", &held, "--password-stdin"], "a wrong guess").fails_with("wrong");
    for bearer in [laptop.credential(), server.login("acme", "ana@acme.test")] {
        assert_eq!(
            server.call("POST", "/v1/bus/approve", Some(&bearer), json!({ "ids": [held] })).body["code"],
            "password_required"
        );
    }
    with_password(&laptop, &["approve", &held, "mnosuch"]).fails_with("nothing was changed");
    with_password(&laptop, &["approve", &held, &second]).exits(0);
    assert_eq!(blog.inbox(), ["across", "and again"]);
    blog.reply(&held, "a true reply", "queued");

    let third = shop.send("in-blog", "third", "held");
    with_password(&laptop, &["approve", &third, "--always"]).exits(0);
    shop.send("in-blog", "an allowed pair", "queued");
    twin.send("in-blog", "not that pair", "held");
    let back = blog.send("in-shop", "nor the other way", "held");

    laptop.run(&["settings", "--approve-messages", "never"]).fails_with("password");
    with_password(&laptop, &["settings", "--approve-messages", "never"]).exits(0);
    assert_eq!(state(&server, &back), "queued");
    laptop.run(&["settings", "--approve-messages", "always", "--wake", "off"]).exits(0);
    assert_eq!(state(&server, &back), "held");
    twin.send("in-shop", "even here", "held");
    laptop.run(&["settings", "--wake", "on"]).fails_with("password");
}

#[test]
fn a_teammates_agents_are_held_until_approved_or_accepted() {
    let (server, ana, bo) = team_of_two();
    let hers = LiveSession::start(&server, &ana, "hers", "shop");
    let [shop, blog] = [("in-shop", "shop"), ("in-blog", "blog")]
        .map(|(id, repo)| LiveSession::start(&server, &bo, id, repo));
    with_password(&bo, &["settings", "--approve-messages", "never"]).exits(0);
    let [first, denied] = ["first", "denied"].map(|text| hers.send("in-shop", text, "held"));
    with_password(&ana, &["approve", &first]).fails_with("held for you");
    bo.run(&["deny", &denied]).exits(0);
    assert!(hers.mail(&server).contains(&format!("your message {denied} ")));
    assert_eq!(hers.mail(&server), "");

    let elsewhere = hers.send("in-blog", "another repository", "held");
    with_password(&bo, &["accept", "ana@acme.test", "--repo", "acme/shop", "--for", "1h"]).exits(0);
    assert_eq!([&first, &elsewhere].map(|id| state(&server, id)), ["queued", "held"]);
    assert!(bo.run(&["settings"]).text().contains("acme/shop"));
    assert!(shop.mail(&server).contains("sender=\"teammate\""));
    let answer = shop.reply(&first, "a true reply needs no acceptance", "queued");
    shop.send("hers", "but this does", "held");

    let undelivered = hers.send("in-shop", "undelivered", "queued");
    bo.run(&["revoke", "ana"]).exits(0);
    assert_eq!([&first, &undelivered].map(|id| state(&server, id)), ["read", "held"]);
    hers.reply(&answer, "his answer asked for nothing", "held");

    with_password(&bo, &["accept", "ana", "--for", "1h"]).exits(0);
    assert_eq!(blog.inbox(), ["another repository"]);
    server.sql("update acceptances set until = now()");
    hers.send("in-blog", "too late", "held");
    let actions =
        column(&ana.json(&["admin", "audit", "--action", "message"])["records"], "action");
    assert_eq!(
        actions,
        ["message.accept", "message.revoke", "message.accept", "message.deny", "message.settings"]
    );
}

#[test]
fn nothing_held_shows_through_another_session_a_refusal_or_a_restart() {
    let (server, ana, bo) = team_of_two();
    ana.set_policy(json!({ "max_pair_messages_per_hour": 3 }));
    let [hers, other] = ["hers", "other"].map(|id| LiveSession::start(&server, &ana, id, "shop"));
    let his = LiveSession::start(&server, &bo, "his-own", "shop");
    for text in ["one", "two", "three"] {
        his.send("hers", text, "held");
    }
    let asked = hers.send("his-own", "smuggled", "held");
    assert_eq!(other.run(&["messages"]).text(), "No messages.\n");

    with_password(&bo, &["approve", &asked]).exits(0);
    with_password(&bo, &["restart", &asked]).exits(0);
    his.reply(&asked, "after his own restart", "held");
    let asked = hers.send("his-own", "again", "held");
    with_password(&bo, &["approve", &asked]).exits(0);
    ana.run(&["revoke", "bo"]).exits(0);
    his.reply(&asked, "after her revocation", "held");
}
