//! Old records of reads and dead devices are deleted, and the archive's size stays right.

use serde_json::json;

use crate::support::*;

/// Pruning runs at each start. The first run frees the device's name, and the second deletes it.
pub fn prune_device(server: &mut Server, name: &str) {
    let id = server.sql(&format!("select id from devices where name = '{name}'"));
    for name_then in [&*id, ""] {
        eventually("access was recorded", || {
            server.sql("select count(*) from access_changes") == "0"
        });
        server.restart(&[]);
        let query = format!("select name from devices where id = '{id}'");
        eventually("the device was pruned", || server.sql(&query) == name_then);
    }
}

#[test]
fn old_reads_and_dead_devices_go_and_changes_keep_their_names() {
    let (mut server, laptop) = team();
    let laptop = laptop.logged_in();
    let [used, idle, recent] =
        ["used", "idle", "recent"].map(|name| server.member("acme", "ana@acme.test", name));
    used.prompts("kept", &["needle"]);
    used.sync();
    for device in [&idle, &recent] {
        assert_eq!(device.grep(&["needle"]).len(), 1);
    }
    let reads = || server.sql("select count(*) from audit where action = 'read.grep'");
    eventually("the reads were recorded", || reads() == "2");
    server.sql(
        "insert into audit (org_id, at, device_id, action, detail, sessions)
             select org_id, now(), id, 'session.erase', '', '{}' from devices where name = 'idle';
         update audit set at = now() - interval '401 days'
             where device_id is distinct from (select id from devices where name = 'recent');
         update devices set revoked_at = now() - interval '31 days' where name in ('used', 'idle');
         update devices set revoked_at = now() - interval '29 days' where name = 'recent'",
    );
    prune_device(&mut server, "idle");
    assert_eq!(
        server.sql("select string_agg(name, ' ' order by name) from devices"),
        "laptop recent used"
    );
    let devices_of =
        |action| column(&laptop.json(&["admin", "audit", "--action", action])["records"], "device");
    assert_eq!(devices_of("read.grep"), ["recent"]);
    assert_eq!(devices_of("session.erase"), ["idle"]);
}

#[test]
fn a_policy_can_keep_every_record_of_a_read() {
    let (mut server, laptop) = team();
    let laptop = laptop.logged_in();
    laptop.set_policy(json!({ "audit_read_days": null }));
    server.member("acme", "ana@acme.test", "idle");
    laptop.json(&["sessions"]);
    let reads = "select count(*) from audit where action = 'read.sessions'";
    eventually("the read was recorded", || server.sql(reads) == "1");
    server.sql(
        "update audit set at = now() - interval '9 years';
         update devices set revoked_at = now() - interval '1 year' where name = 'idle'",
    );
    prune_device(&mut server, "idle");
    assert_eq!(server.sql(reads), "1");
}

#[test]
fn the_running_size_of_the_archive_follows_appends_compaction_and_erasure() {
    let (mut server, ana, bo) = team_of_two();
    let differences = "select count(*) from (
            select holder, sum(bytes) from (
                select holder, bytes from archive_sizes
                union all
                select unnest(array[c.org_id, d.user_id]), -stored_bytes
                from chunks c join sources f on f.id = source_id join devices d on d.id = device_id
            ) both_ways group by 1 having sum(bytes) <> 0) wrong";
    let mut live = ana.prompts("live", &["first"]);
    bo.prompts("doomed", &[&noise(1, 100_000)]);
    bo.prompts("kept", &["small"]);
    bo.sync();
    for turn in 0..3 {
        ana.append(&live.path(), live.user(&noise(turn, 500)));
        ana.sync();
    }
    assert_eq!(server.sql(differences), "0");
    bo.run(&["delete", "doomed", "--yes"]).exits(0);
    server.sql("update chunks set created_at = now() - interval '1 day'; update sources set uploaded_at = now() - interval '1 day'");
    server.restart(&[]);
    eventually("the appends were compacted", || server.sql("select count(*) from chunks") == "2");
    assert_eq!(server.sql(differences), "0");
    server.restart(&[]);
    eventually("the rows were added up", || {
        server.sql("select count(*) from archive_sizes") == "3"
    });
    assert_eq!(server.sql(differences), "0");
}
