//! Clones and worktrees that the device can look at.

use super::*;

fn found_from(device: &Device, folder: &str) -> Vec<String> {
    let mut command = device.command(&["--json", "sessions", "--repo", "."]);
    ids(&run(command.current_dir(device.path(folder)), "").json())
}

#[test]
fn every_clone_worktree_and_spelling_of_a_remote_finds_all_sessions() {
    let (_server, laptop) = team();
    laptop.write(".ssh/config", "Include hosts/*\nHost *\n  User git\n");
    laptop.write(".ssh/hosts/work", "Host work # the office\r\n  HostName=example.test\r\n");
    laptop.write(".gitconfig", "[url \"https://example.test/\"]\n\tinsteadOf = ex:\n");
    laptop.clone_of(SHOP, "shop");
    laptop.sh("shop", "mkdir src; git worktree add -q ../tax; git clone -q . ../copy");
    let spellings = [
        ("ssh", "git@example.test:Acme/Shop.git"),
        ("alias", "git@work:acme/shop.git"),
        ("short", "ex:acme/shop"),
    ];
    for (folder, url) in spellings {
        laptop.repository(folder);
        laptop.sh(folder, &format!("git remote add origin {url}"));
    }
    let folders = ["alias", "copy", "shop", "shop/src", "short", "ssh", "tax"];
    for folder in folders {
        laptop.works_in(&folder.replace('/', "-"), &laptop.folder(folder));
    }
    let deleted = laptop.path("shop.worktrees/fix");
    laptop.works_in("worktree-gone", deleted.to_str().unwrap());
    laptop.sh("shop", "git worktree add -q ../removed");
    laptop.works_in("worktree-removed", &laptop.folder("removed"));
    std::fs::remove_dir_all(laptop.path("removed")).unwrap();
    laptop.repository("shop/nested");
    laptop.works_in("nested", &laptop.folder("shop/nested"));
    laptop.sync();

    let all = [
        "alias",
        "copy",
        "shop",
        "shop-src",
        "short",
        "ssh",
        "tax",
        "worktree-gone",
        "worktree-removed",
    ];
    for folder in folders {
        assert_eq!(found_from(&laptop, folder), all, "{folder}");
    }
    assert_eq!(found(&laptop, "git@work:acme/shop.git"), all);
    assert_eq!(found_from(&laptop, "shop/nested"), ["nested"]);
}

#[test]
fn a_session_keeps_the_repository_that_its_folder_held_at_the_time() {
    let (_server, laptop) = team();
    let folder = laptop.clone_of(BLOG, "app");
    pushes(&laptop, "earlier", &folder, SHOP);
    runs(&laptop, "to-a-fork", &folder, &[("git push", &pushed_to("example.test/ana/blog"))]);
    laptop.sync();
    assert_eq!([repo_of(&laptop, "earlier"), repo_of(&laptop, "to-a-fork")], [SHOP, BLOG]);
}

#[test]
fn a_restricting_rule_covers_the_host_behind_an_alias() {
    let (_server, ana, bo) = team_of_two();
    ana.set_policy(serde_json::json!({ "default_mode": "allow", "path_rules": [format!("private repo:{SHOP}")] }));
    ana.write(".ssh/config", "Host work\n  HostName example.test\n");
    ana.repository("shop");
    ana.sh("shop", "git remote add origin git@work:acme/shop.git");
    ana.works_in("aliased", &ana.folder("shop"));
    ana.sync();
    assert_eq!(ana.sees(), ["aliased"]);
    assert_eq!(bo.sees(), [""; 0]);
}
