//! What transcripts show about folders that are gone.

use serde_json::json;

use super::*;

const LOG: (&str, &str) = ("git log --oneline", "1a2b3c4 (HEAD -> main) Add the basket");

type Story = (&'static str, &'static str, Vec<(&'static str, String)>);

/// Sessions that all belong to the shop, though only the first says so.
fn stories() -> Vec<Story> {
    let log = || (LOG.0, LOG.1.to_owned());
    let branch_out = ("git worktree add -b tax ../tax", String::new());
    vec![
        ("pusher", "/gone/shop", vec![("git push", pushed_to(SHOP)), log(), branch_out]),
        ("same-folder", "/gone/shop", vec![]),
        ("subfolder", "/gone/shop/src/api", vec![]),
        ("inner-worktree", "/gone/shop/.claude/worktrees/fix", vec![]),
        ("outer-worktree", "/gone/shop-worktrees/fix/src", vec![]),
        ("named-worktree", "/home/ana/.codex/worktrees/1a2b/shop", vec![]),
        ("added-worktree", "/gone/tax", vec![]),
        ("second-clone", "/elsewhere/store", vec![log()]),
        ("in-second-clone", "/elsewhere/store/docs", vec![]),
        ("owner-and-name", "/src/acme/shop", vec![]),
    ]
}

#[test]
fn one_session_names_the_others_in_either_order_of_arrival() {
    for order in [stories(), stories().into_iter().rev().collect()] {
        let (_server, laptop) = team();
        for (id, directory, commands) in &order {
            let commands = Vec::from_iter(commands.iter().map(|(run, output)| (*run, &**output)));
            runs(&laptop, id, directory, &commands);
            laptop.sync();
        }
        let mut all = Vec::from_iter(order.iter().map(|(id, ..)| *id));
        all.sort_unstable();
        for given in ["shop", "git@example.test:Acme/Shop.git", "/gone/shop", "/gone/tax/src"] {
            assert_eq!(found(&laptop, given), all, "{given}");
        }
        let usage = laptop.json(&["usage", "--by", "repo"]);
        assert_eq!(column(&usage["rows"], "group"), [json!({ "repo": SHOP }).to_string()]);
    }
}

#[test]
fn each_way_of_showing_a_remote_counts_for_the_folder_that_it_was_shown_in() {
    let (_server, laptop) = team();
    let shown = [
        (
            "git remote -v",
            "origin\tgit@example.test:acme/shop.git (fetch)\nme\tgit@example.test:ana/shop.git (fetch)",
        ),
        ("git remote get-url origin", "ssh://git@example.test/acme/shop.git"),
        ("git pull", "From example.test:acme/shop\n   1111111..2222222  main -> origin/main"),
        ("gh pr create --fill", "https://example.test/acme/shop/pull/7"),
        ("git remote add origin https://example.test/acme/shop", ""),
    ];
    for (index, command) in shown.into_iter().enumerate() {
        runs(&laptop, &format!("shown-{index}"), &format!("/gone/{index}"), &[command]);
    }
    let mut linked = laptop.works_in("shown-linked", "/gone/linked");
    let link = json!({ "prUrl": "https://example.test/acme/shop/pull/8" });
    laptop.append(&linked.path(), linked.record("pr-link", link));
    let pushed = pushed_to(SHOP);
    runs(&laptop, "quoted", "/gone/quoted", &[("cat log.txt && git status", &pushed)]);
    runs(&laptop, "visitor", "/gone/visitor", &[("cd ../visited && git push", &pushed)]);
    runs(&laptop, "visited", "/gone/visited", &[]);
    laptop.sync();
    assert_eq!(
        found(&laptop, SHOP),
        ["shown-0", "shown-1", "shown-2", "shown-3", "shown-4", "shown-linked", "visited"]
    );
}

#[test]
fn repositories_that_share_a_folders_name_or_path_stay_apart() {
    let (_server, ana, bo) = team_of_two();
    pushes(&ana, "anas", "/work/shop", SHOP);
    pushes(&ana, "namesake", "/clients/shop", "example.test/globex/shop");
    runs(&ana, "unknown", "/play/shop", &[]);
    runs(&ana, "undecided", "/home/ana/.codex/worktrees/1a2b/shop", &[]);
    pushes(&ana, "nested", "/work/shop/vendor/blog", BLOG);
    runs(&ana, "in-nested", "/work/shop/vendor/blog/src", &[]);
    pushes(&ana, "dotfiles", "/home/ana", "example.test/ana/dotfiles");
    runs(&ana, "at-home", "/home/ana/notes", &[]);
    runs(&bo, "bos", "/work/shop", &[]);
    bo.sync();
    ana.sync();
    assert_eq!(found(&ana, SHOP), ["anas"]);
    assert_eq!(found(&ana, "/work/shop"), ["anas"]);
    assert_eq!(found(&ana, "globex/shop"), ["namesake"]);
    assert_eq!(found(&ana, BLOG), ["in-nested", "nested"]);
    assert_eq!(found(&ana, "dotfiles"), ["dotfiles"]);
}

#[test]
fn a_reused_folder_belongs_to_the_repository_of_its_time() {
    let (_server, laptop) = team();
    runs_on("2026-01-01", &laptop, "winter", "/gone/app", &[("git push", &pushed_to(SHOP))]);
    runs_on("2026-01-03", &laptop, "early", "/gone/app", &[]);
    runs_on("2026-06-28", &laptop, "late", "/gone/app", &[]);
    laptop.sync();
    assert_eq!(found(&laptop, SHOP), ["early", "late", "winter"]);

    runs_on("2026-07-01", &laptop, "summer", "/gone/app", &[("git push", &pushed_to(BLOG))]);
    laptop.sync();
    assert_eq!(found(&laptop, SHOP), ["early", "winter"]);
    assert_eq!(found(&laptop, BLOG), ["late", "summer"]);
}

#[test]
fn a_teammates_commits_or_unusual_files_name_a_clone_but_a_templates_files_do_not() {
    let (_server, ana, bo) = team_of_two();
    let unusual = ["tax_rates", "gift_cards", "stock_count", "price_rules"];
    let usual = ["page", "layout", "index", "utils"];
    let reads = |device: &Device, id: &str, directory: &str, names: &[&str]| {
        let mut session = device.works_in(id, directory);
        for name in names {
            let input = json!({ "file_path": format!("{directory}/src/app/{name}.ts") });
            device.append(&session.path(), session.tool("Read", input, "text"));
        }
    };
    runs(&ana, "anas", "/ana/shop", &[("git push", &pushed_to(SHOP)), LOG]);
    reads(&ana, "anas-files", "/ana/shop", &[unusual, usual].concat());
    runs(&bo, "by-commit", "/bo/store", &[LOG]);
    runs(&bo, "by-chance", "/bo/other", &[("git log --oneline", "1a2b3c4 Something else")]);
    reads(&bo, "by-files", "/bo/shop", &unusual);
    reads(&bo, "template", "/bo/new/shop", &usual);
    bo.sync();
    ana.sync();
    assert_eq!(found(&bo, SHOP), ["anas", "anas-files", "by-commit", "by-files"]);
}

#[test]
fn a_subagent_in_a_temporary_folder_has_its_parents_repository() {
    let (_server, laptop) = team();
    pushes(&laptop, "parent", "/gone/shop", SHOP);
    let mut helper = Claude::new("parent");
    helper.cwd = "/tmp/agent-1".into();
    let message = json!({ "role": "user", "content": "Look around" });
    let record = json!({ "uuid": "a1", "agentId": "a1", "isSidechain": true, "message": message });
    let path = ".claude/projects/-gone-shop/parent/subagents/agent-a1.jsonl";
    laptop.write(path, helper.record("user", record));
    laptop.sync();
    assert_eq!(laptop.grep(&["Look around", "--repo", SHOP]), ["Look around"]);
}

#[test]
fn a_forges_notice_of_a_move_joins_the_old_name_to_the_new() {
    let (_server, laptop) = team();
    let old = "example.test/acme/store";
    pushes(&laptop, "before", "/gone/a", old);
    pushes(&laptop, "after", "/gone/b", SHOP);
    laptop.sync();
    let notice = "remote: This repository moved. Please use the new location:";
    let output = format!("{notice}\nremote:   git@example.test:acme/shop.git\n{}", pushed_to(old));
    runs(&laptop, "during", "/gone/c", &[("git push", &output)]);
    laptop.sync();
    assert_eq!(repo_of(&laptop, "before"), SHOP);
    assert_eq!(found(&laptop, old), ["after", "before", "during"]);
}

#[test]
fn a_folder_that_is_named_after_its_branch_is_a_worktree() {
    let (_server, laptop) = team();
    pushes(&laptop, "checkout", "/gone/shop", SHOP);
    for (id, directory, branch) in [
        ("beside", "/gone/shop-fix-tax", "fix/tax"),
        ("namesake", "/gone/shop-admin", "main"),
        ("on-branch", "/gone/shop", "ana/basket"),
        ("same-branch", "/trees/ana/basket", "ana/basket"),
        ("unnamed", "/trees/other", "ana/basket"),
    ] {
        let mut session = Claude::new(id);
        session.cwd = directory.into();
        session.branch = branch;
        laptop.write(&session.path(), session.user(id));
    }
    let broken = "origin\thttps://example.test/..git (fetch)";
    runs(&laptop, "broken-remote", "/gone/shop", &[("git remote -v", broken)]);
    laptop.sync();
    assert_eq!(
        found(&laptop, SHOP),
        ["beside", "broken-remote", "checkout", "on-branch", "same-branch"]
    );
}
