//! A guess gives nobody access, and tells nobody what a session that they cannot see has shown.

use serde_json::json;

use super::*;

#[test]
fn a_guess_is_neither_allowed_by_policy_nor_shared_with_its_repository() {
    let (_server, ana, bo) = default_team(&[]);
    let folder = ana.clone_of(SHOP, "shop");
    ana.works_in("recorded", &folder);
    ana.works_in("guessed", &format!("{folder}-worktrees/fix"));
    pushes(&ana, "pushed", "/gone/shop", SHOP);
    ana.sync();
    ana.set_policy(json!({ "path_rules": [format!("allow repo:{SHOP}")] }));
    assert_eq!(found(&ana, SHOP), ["guessed", "pushed", "recorded"]);
    assert_eq!(ana.json(&["share", "--repo", SHOP, "--yes"])["shared"], 1);
    assert_eq!(bo.sees(), ["recorded"]);
}

#[test]
fn a_name_is_withdrawn_with_the_only_session_that_showed_it() {
    let (server, ana, bo) = team_of_two();
    pushes(&ana, "witness", "/gone/app", SHOP);
    runs(&ana, "guessed", "/gone/app", &[("git log --oneline", "1a2b3c4 Add the basket")]);
    runs(&bo, "in-turn", "/bo/app", &[("git log --oneline", "1a2b3c4 Add the basket")]);
    bo.sync();
    ana.sync();
    let names = || [repo_of(&bo, "guessed"), repo_of(&bo, "in-turn")];
    assert_eq!(names(), [SHOP, SHOP]);

    ana.run(&["visibility", "witness", "owner"]).exits(0);
    assert_eq!(names(), ["/gone/app", "/bo/app"]);
    ana.run(&["visibility", "guessed", "owner"]).exits(0);
    assert_eq!(repo_of(&ana, "guessed"), SHOP);
    assert_eq!(repo_of(&bo, "in-turn"), "/bo/app");
    ana.run(&["visibility", "guessed", "organization"]).exits(0);
    assert_eq!(names(), ["/gone/app", "/bo/app"]);

    ana.run(&["visibility", "witness", "organization"]).exits(0);
    assert_eq!(names(), [SHOP, SHOP]);
    ana.run(&["delete", "witness", "--yes"]).exits(0);
    assert_eq!(names(), ["/gone/app", "/bo/app"]);
    let remains = format!(
        "select count(*) from (select repo from places union select repo from repo_claims) names
         where repo = '{SHOP}'"
    );
    assert_eq!(server.sql(&remains), "0");
}

#[test]
fn a_private_sessions_notice_of_a_move_is_its_owners_alone() {
    let (_server, ana, bo) = team_of_two();
    let notice = "remote: This repository moved. Please use the new location:";
    let output = format!("{notice}\nremote:   https://{BLOG}.git\n{}", pushed_to(SHOP));
    runs(&ana, "witness", "/gone/shop", &[("git push", &output)]);
    pushes(&bo, "old-name", "/bo/shop", SHOP);
    pushes(&bo, "new-name", "/bo/blog", BLOG);
    bo.sync();
    ana.sync();
    ana.run(&["visibility", "witness", "owner"]).exits(0);
    assert_eq!(found(&bo, SHOP), ["old-name"]);
    assert_eq!(found(&ana, SHOP), ["new-name", "old-name", "witness"]);
}
