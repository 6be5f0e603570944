//! What counts as a change of the workspace.

use serde_json::json;

use super::agent::Agent;
use super::{flow, workshop};

#[test]
fn the_digest_covers_content_and_nothing_else() {
    let (_server, laptop) = workshop();
    laptop.repository("library");
    laptop.sh(
        "shop",
        "git -c protocol.file.allow=always submodule -q add ../library
         mkdir src ../outside; echo one | tee src/a ../outside/a gone; ln -s ../outside link; truncate -s 20M large
         git add src gone; git commit -qm More; rm gone",
    );
    let mut agent = Agent::start(&laptop, "worker", "shop");
    agent.begins();
    agent.validates("true");
    let is_current = || flow(&laptop, &["status"]).json()["next_action"] == "start_review";
    // Long enough for the cache to trust what it has read.
    std::thread::sleep(std::time::Duration::from_secs(3));
    for same in [
        "touch large",
        "git add -A",
        "git commit -qm All",
        "echo x > target",
        "echo x > library/target",
        "echo two > ../outside/b",
        "git worktree add -q inner",
    ] {
        laptop.sh("shop", same);
        assert!(is_current(), "{same}");
    }
    for (change, undo) in [
        ("cp -p src/a ../time; echo two > src/a; touch -r ../time src/a", "echo one > src/a"),
        ("chmod +x src/a", "chmod -x src/a"),
        ("touch 'né w'", "rm 'né w'"),
        ("touch library/new", "rm library/new"),
        ("echo >> large", "truncate -s 20M large"),
        ("ln -sfn .. link", "ln -sfn ../outside link"),
        ("mv src ../moved; ln -s ../moved src", "rm src; mv ../moved src"),
        ("rm src/a; mkfifo src/a", "rm src/a; echo one > src/a"),
    ] {
        laptop.sh("shop", change);
        assert!(!is_current(), "{change}");
        laptop.sh("shop", undo);
        assert!(is_current(), "{undo}");
    }
    let mut elsewhere = Agent::start(&laptop, "other", "shop/inner");
    assert!(elsewhere.call("status", json!({})).starts_with("no open flow"));
}
