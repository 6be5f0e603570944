//! An admin's aliases for forks and renames.

use serde_json::json;

use super::*;
use crate::bus::LiveSession;

const FORK: &str = "example.test/bo/store";

fn alias(admin: &Device, arguments: &[&str]) -> Ran {
    admin.run(&[&["admin", "repo-aliases"], arguments].concat())
}

#[test]
fn adding_and_removing_an_alias_renames_stored_sessions() {
    let (server, ana, bo) = team_of_two();
    pushes(&ana, "original", "/gone/shop", SHOP);
    pushes(&bo, "forked", "/gone/store", FORK);
    runs(&bo, "in-fork", "/gone/store/src", &[]);
    bo.sync();
    ana.sync();

    alias(&ana, &["add", "git@example.test:Bo/Store.git", "acme/shop"]).exits(0);
    alias(&ana, &["add", FORK, SHOP]).exits(0);
    assert_eq!(
        ana.json(&["admin", "repo-aliases", "list"]),
        json!({ "aliases": [{ "alias": FORK, "repo": SHOP }] })
    );
    assert_eq!(repo_of(&bo, "in-fork"), SHOP);
    for name in [SHOP, FORK, "store"] {
        assert_eq!(found(&bo, name), ["forked", "in-fork", "original"], "{name}");
    }

    alias(&ana, &["remove", FORK]).exits(0);
    assert_eq!(found(&bo, FORK), ["forked", "in-fork"]);
    assert_eq!(found(&bo, SHOP), ["original"]);
    assert_eq!(
        server.sql("select action, detail from audit where action like 'repo.%' order by at"),
        format!("repo.add_alias|{FORK} for {SHOP}\nrepo.remove_alias|{FORK} for {SHOP}")
    );
}

#[test]
fn circles_and_bad_names_are_refused() {
    let (_server, ana, _) = team_of_two();
    alias(&ana, &["add", FORK, SHOP]).exits(0);
    alias(&ana, &["add", SHOP, BLOG]).exits(0);
    alias(&ana, &["add", BLOG, FORK]).fails_with("an alias of itself");
    alias(&ana, &["add", BLOG, "https://example.test/Acme/Blog.git"]).fails_with("of itself");
    alias(&ana, &["add", FORK, BLOG]).fails_with("already an alias");
    alias(&ana, &["add", "example.test/acme/*", BLOG]).fails_with("not the name of one");
    alias(&ana, &["add", "", BLOG]).fails_with("not the name");
    alias(&ana, &["add", "acme/unheard", BLOG]).fails_with("not a repository that is known");
    alias(&ana, &["remove", BLOG]).fails_with("is no alias");
    let listed = ana.json(&["admin", "repo-aliases", "list"]);
    assert_eq!(column(&listed["aliases"], "alias"), [SHOP, FORK]);
}

#[test]
fn an_alias_shares_no_session_and_releases_no_message() {
    let (server, ana, bo) = default_team(&[]);
    alias(&ana, &["add", BLOG, SHOP]).exits(0);
    ana.works_in("in-blog", &ana.clone_of(BLOG, "blog"));
    ana.sync();
    ana.set_policy(json!({ "path_rules": [format!("allow repo:{SHOP}")] }));
    ana.works_in("later", &ana.folder("blog"));
    ana.sync();
    assert_eq!(found(&ana, SHOP), ["in-blog", "later"]);
    assert_eq!(ana.json(&["share", "--repo", SHOP, "--yes"])["shared"], 0);
    assert_eq!(bo.sees(), [""; 0]);

    let sender = LiveSession::start(&server, &ana, "sender", "shop");
    LiveSession::start(&server, &ana, "receiver", "blog");
    ana.sync();
    assert_eq!(server.sql("select repo from sessions where native_id = 'receiver'"), SHOP);
    assert_eq!(sender.json(&["send", "receiver", "across"])["state"], "held");
}
