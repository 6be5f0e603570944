//! The daemon: continuous sync through every kind of trouble.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[track_caller]
fn becomes_searchable(device: &Device, text: &str) {
    eventually(&format!("`{text}` became searchable"), || {
        String::from_utf8_lossy(&device.run(&["grep", "-F", "--no-fold", text]).stdout)
            .contains(&format!(": {text}"))
    });
}

#[test]
fn it_ships_old_new_and_growing_files_and_runs_once() {
    let (_server, laptop) = team();
    let mut old = laptop.prompts("old", &["from before"]);
    age(&laptop.path(old.path()));
    let mut daemon = laptop.daemon();
    assert!(laptop.run(&["daemon"]).exits(0).stderr.contains("running already"));
    becomes_searchable(&laptop, "from before");

    laptop.append(&old.path(), old.user("resumed"));
    becomes_searchable(&laptop, "resumed");
    let mut codex = Codex::new(1);
    laptop.write(&codex.path(), codex.start() + &codex.user("a harness that was just installed"));
    becomes_searchable(&laptop, "a harness that was just installed");
    assert_eq!(laptop.sync()["bytes"], 0);
    assert_eq!(daemon.end_with(Signal::TERM), Some(0));
    assert!(laptop.json(&["status"])["daemon"].is_null());
}

#[test]
fn it_outlasts_an_outage_a_restore_and_its_own_death() {
    let (mut server, laptop) = team();
    let mut session = laptop.prompts("s1", &["one"]);
    laptop.prompts("s2", &["untouched"]);
    let mut daemon = laptop.daemon();
    becomes_searchable(&laptop, "one");
    becomes_searchable(&laptop, "untouched");

    server.stop();
    server.sql("delete from sessions where native_id = 's2'");
    laptop.append(&session.path(), session.user("two"));
    eventually("the daemon said why it is stalled", || {
        String::from_utf8_lossy(&laptop.run(&["doctor"]).stdout).contains("stalled: cannot reach")
    });
    server.up(&[]);
    becomes_searchable(&laptop, "two");
    becomes_searchable(&laptop, "untouched");

    daemon.end_with(Signal::KILL);
    laptop.append(&session.path(), session.user("three"));
    let _daemon = laptop.daemon();
    becomes_searchable(&laptop, "three");
    assert_eq!(server.sql("select max(generation) from sources"), "1");
}

#[test]
fn a_failing_source_delays_only_itself() {
    let (_server, laptop) = team();
    let mut codex = Codex::new(1);
    let packed = format!("{}.zst", codex.path());
    let whole = codex.start() + &codex.user("mended");
    laptop.write(&packed, "not zstd");
    let _daemon = laptop.daemon();
    laptop.prompts("s1", &["fine"]);
    becomes_searchable(&laptop, "fine");
    eventually("status named the failing file", || {
        laptop.run(&["status"]).text().contains(&codex.file())
    });
    laptop.write(&packed, zstd::encode_all(whole.as_bytes(), 1).unwrap());
    becomes_searchable(&laptop, "mended");
}

#[test]
fn a_live_session_passes_a_backfill_that_is_stuck() {
    let (server, laptop) = team();
    server.sql(
        "create table stuck (); insert into stuck default values; grant select on stuck to public;
         create function stick() returns trigger language plpgsql as $$ begin
             while new.path like '%old%' and exists (select from stuck) loop perform pg_sleep(0.05); end loop;
             return new;
         end $$;
         create trigger stick before insert or update on sources for each row execute function stick()",
    );
    age(&laptop.path(laptop.prompts("old", &["backfill"]).path()));
    let _daemon = laptop.daemon();
    let sleepers = "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()";
    eventually("the backfill stuck", || server.sql(sleepers) == "1");
    laptop.prompts("new", &["live"]);
    becomes_searchable(&laptop, "live");
    assert_eq!(laptop.grep(&["backfill"]), [""; 0]);
    server.sql("delete from stuck");
    becomes_searchable(&laptop, "backfill");
}

#[test]
fn a_large_live_file_grows_and_is_still_noticed_when_rewritten() {
    let (server, laptop) = team();
    let mut session = laptop.prompts("s1", &["first"]);
    laptop.append(
        &session.path(),
        format!("{}\n", json!({ "type": "file-history-snapshot", "x": " ".repeat(1_000_000) }))
            .repeat(18),
    );
    let _daemon = laptop.daemon();
    for text in ["second", "third"] {
        laptop.append(&session.path(), session.user(text));
        becomes_searchable(&laptop, text);
    }
    assert_eq!(server.sql("select generation from sources"), "1");
    let rewritten =
        fs::read_to_string(laptop.path(session.path())).unwrap().replace("first", "FIRST");
    laptop.write("draft", &rewritten);
    fs::rename(laptop.path("draft"), laptop.path(session.path())).unwrap();
    eventually("the rewrite arrived whole", || laptop.raw("s1") == rewritten.as_bytes());
}

#[test]
fn it_stays_away_for_as_long_as_it_is_asked_to() {
    let (server, laptop) = team();
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    laptop.point_at(&server, &busy);
    let _daemon = laptop.daemon();
    let mut request = busy.accept().unwrap().0;
    BufReader::new(&request)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .for_each(drop);
    request.write_all(b"HTTP/1.1 429 Busy\r\nRetry-After: 600\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();

    // Its own backoff would have come back twice by now, and these give it cause to.
    std::thread::sleep(std::time::Duration::from_secs(1));
    laptop.prompts("s1", &["waits"]);
    laptop.hook("claude", "Stop", "s1");
    std::thread::sleep(std::time::Duration::from_secs(3));
    busy.set_nonblocking(true).unwrap();
    assert!(busy.accept().is_err());
}
