//! `trace A..B` lists every commit of the range.

use serde_json::json;

use super::trace::{CodingSession, ask, shop};
use crate::support::*;

#[test]
fn a_long_range_lists_every_commit_with_its_sessions_or_none() {
    let (_server, laptop) = shop();
    laptop.sh("shop", "git tag start; git checkout -qb topic");
    let mut author = CodingSession::start(&laptop, "author", "shop");
    author.writes("cart");
    author.runs("git add .; git commit -m Cart");
    laptop.sh("shop", "git checkout -q main; for n in $(seq 110); do git commit -q --allow-empty -m \"Empty $n\"; done");
    laptop.sh("shop", "git merge -q --no-ff topic; git checkout -q topic");
    author.writes("tax");
    author.runs("git add .; git commit -m Tax");
    laptop.sh("shop", "git checkout -q main; git merge -q --no-ff topic");
    laptop.sync();
    let listed = laptop.sh("shop", "git rev-list start..main");
    let ids: Vec<_> = listed.lines().collect();

    let answer = ask(&laptop, &["trace", "--json", "start..main"]).exits(0).json();
    assert_eq!(column(&answer["commits"], "commit"), ids);
    assert_eq!(column(&answer["matches"], "session_id"), ["author"]);
    assert_eq!((&answer["complete"], &answer["next_cursor"]), (&json!(true), &json!(null)));
    for commit in answer["commits"].as_array().unwrap() {
        let is_authors = commit["subject"] == "Cart" || commit["subject"] == "Tax";
        let expected: &[&str] = if is_authors { &["exact"] } else { &[] };
        assert_eq!(column(&commit["matches"], "confidence"), expected, "{commit}");
    }

    let text = ask(&laptop, &["trace", "start..main"]).exits(0).text();
    assert!(ids.iter().all(|id| text.contains(&id[..10])), "{text}");
    assert_eq!(
        (text.matches("no session found").count(), text.matches("[exact]").count()),
        (112, 2)
    );
    ask(&laptop, &["trace", "start..main", "--max-bytes", "2000"]).exits(3);

    let first = ask(&laptop, &["trace", "--json", "start..main", "--limit", "3"]).json();
    let cursor = first["next_cursor"].as_str().unwrap();
    let rest = ask(&laptop, &["trace", "--json", "start..main", "--cursor", cursor]).json();
    assert_eq!(
        [column(&first["commits"], "commit"), column(&rest["commits"], "commit")].concat(),
        ids
    );
    assert!(ask(&laptop, &["trace", "main..main"]).text().starts_with("the range has no commits"));
    ask(&laptop, &["trace", "start..main", "--cursor", "x"]).fails_with("does not belong");
}
