//! Metrics, the log, and overload.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn metrics_are_private_and_tell_of_ingest_the_queue_search_and_the_bus() {
    let mut server = Server::stopped().alone();
    let address = format!("127.0.0.1:{}", free_port());
    server.up(&["--metrics-listen", &address, "--parse-workers", "0"]);
    let laptop = server.org("acme");
    laptop.prompts("s1", &["needle"]);
    laptop.prompts("s2", &["needle"]);
    laptop.run(&["sync"]).exits(0);
    laptop.run(&["grep", "needle"]).exits(0);
    laptop.hook("claude", "UserPromptSubmit", "s1");
    laptop.run(&["send", "s1", "a note"]).exits(0);
    server.sql(
        "update jobs set quarantined_at = now() where session_id = (select max(id) from sessions);
        update jobs set run_at = now() - interval '1 day'",
    );

    assert_eq!(server.call("GET", "/metrics", None, Value::Null).status, 404);
    let scraped = ureq::get(format!("http://{address}/metrics"))
        .call()
        .unwrap()
        .body_mut()
        .read_to_string()
        .unwrap();
    for line in [
        "rookery_appends_total{outcome=\"stored\"} 2\n",
        "rookery_queue_waiting{org=\"acme\"} 1\n",
        "rookery_queue_lag_seconds{org=\"acme\"} 86",
        "rookery_quarantined{org=\"acme\"} 1\n",
        "rookery_query_seconds_count{complete=\"true\"} 1\n",
        "rookery_requests_total{route=\"/v1/query/grep\",status=\"200\"} 1\n",
        "rookery_messages_sent_total 1\n",
        "rookery_messages_held{org=\"acme\"} 1\n",
        "rookery_database_up 1\n# EOF\n",
    ] {
        assert!(scraped.contains(line), "{line} is not in {scraped}");
    }
}

#[test]
fn the_log_ties_a_request_to_its_id_and_holds_no_text_or_secret() {
    let mut server = Server::stopped();
    server.up(&["--log-format", "json", "--log-level", "debug"]);
    let laptop = server.org("acme").logged_in();
    laptop.prompts("needle", &["needle"]);
    laptop.sync();
    laptop.grep(&["needle"]);
    laptop.run(&["grep", "needle("]).exits(1);
    let request = ureq::get(format!("{}/v1/users/needle@acme.test/export?needle", server.url));
    let request = request.header("authorization", format!("Bearer {}", laptop.credential()));
    let refused = request.config().http_status_as_error(false).build().call().unwrap();
    let id = refused.headers()["x-request-id"].to_str().unwrap();
    let log = server.log();

    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = lines.iter().find(|line| line["span"]["request_id"] == id).unwrap();
    assert_eq!(
        (&line["route"], &line["status"]),
        (&json!("/v1/users/{email}/export"), &json!(refused.status().as_u16()))
    );
    assert_eq!(line["span"]["org"], server.sql("select id from orgs"));
    assert!(
        ["needle", PASSWORD, "rkd_", "rke_", "rkl_"].iter().all(|secret| !log.contains(secret))
    );
}

#[test]
fn a_full_organization_is_told_to_wait_while_others_are_served_and_a_stop_lets_it_finish() {
    let mut server = Server::stopped().alone();
    server.up(&["--queries-per-org", "1"]);
    let laptop = server.org("acme");
    let other = server.org("globex");
    let mut psql = command(setting("ROOKERY_PG_BIN").join("psql"), &laptop.path(""));
    let mut holder = Running(
        psql.args(["-Xq", server.database_url.as_ref().unwrap()])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut orders = holder.0.stdin.take().unwrap();
    writeln!(orders, "begin; lock table sessions;").unwrap();
    let has = |state: &str| {
        server.sql(&format!(
            "select count(*) from pg_stat_activity where datname = current_database() and {state}"
        )) != "0"
    };
    eventually("the table was locked", || {
        has("state = 'idle in transaction' and query like 'lock%'")
    });

    let url = format!("{}/v1/query/grep", server.url);
    let ask = |device: &Device| {
        let request =
            ureq::post(&url).header("authorization", format!("Bearer {}", device.credential()));
        request.config().http_status_as_error(false).build().send(r#"{"pattern": "x"}"#).unwrap()
    };
    std::thread::scope(|scope| {
        let mut ours = vec![scope.spawn(|| ask(&laptop)), scope.spawn(|| ask(&laptop))];
        let theirs = scope.spawn(|| ask(&other));
        eventually("one was refused", || ours.iter().any(|thread| thread.is_finished()));
        ours.sort_by_key(|thread| thread.is_finished());
        let refused = ours.pop().unwrap().join().unwrap();
        assert_eq!(
            (refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()),
            (429, "2")
        );

        let waiting = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'relation'";
        eventually("both waited", || server.sql(waiting).parse::<u32>().unwrap() >= 2);
        scope.spawn(|| server.run(&["down"]).exits(0));
        eventually("it took no more", || {
            ureq::get(format!("{}/readyz", server.url)).call().is_err()
        });
        drop(orders);
        assert_eq!(
            [ours.pop().unwrap(), theirs].map(|thread| thread.join().unwrap().status().as_u16()),
            [200, 200]
        );
    });
}
