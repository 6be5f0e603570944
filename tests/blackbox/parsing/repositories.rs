//! Which repository a session belongs to, with real git.

use crate::support::*;

#[test]
fn worktrees_clones_and_deleted_folders_resolve() {
    let (_server, laptop) = team();
    let script = "
        git config --global user.name Test && git config --global user.email test@example.invalid
        git init -q . && git remote add origin https://example.test/ana/dotfiles
        git init -q shop && cd shop && git commit -q --allow-empty -m start && mkdir src
        git remote add origin git@example.test:Acme/Shop.git
        git worktree add -q ../linked
        cd .. && git init -q clone && git -C clone remote add origin https://ana:hunter2@example.test/acme/shop
        git init -q local && git -C local commit -q --allow-empty -m start && git -C local worktree add -q ../local-linked";
    run(command("sh", &laptop.path("")).args(["-ec", script]), "").exits(0);
    let local = laptop.path("local").display().to_string();
    let shop = Some("example.test/acme/shop");
    let cases = [
        ("shop/src", shop),
        ("linked", shop),
        ("clone", shop),
        ("shop/.claude/worktrees/deleted", shop),
        ("local-linked", Some(&*local)),
        ("deleted", None),
    ];
    for (index, (folder, _)) in cases.iter().enumerate() {
        let mut session = Claude::new(&format!("s{index}"));
        session.cwd = laptop.path(folder).display().to_string();
        laptop.write(&session.path(), session.user(folder));
    }
    laptop.sync();
    for (index, (folder, repo)) in cases.iter().enumerate() {
        assert_eq!(laptop.session(&format!("s{index}"))["repo"].as_str(), *repo, "{folder}");
    }
    let here = |folder| {
        run(
            laptop.command(&["sessions", "--repo", ".", "--json"]).current_dir(laptop.path(folder)),
            "",
        )
        .json()
    };
    assert_eq!(column(&here("linked")["sessions"], "session_id").len(), 4);
    assert_eq!(column(&here("local")["sessions"], "session_id"), ["s4"]);
}
