//! One organization, or one device, cannot stall the others.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use crate::support::*;

const MIB: usize = 1024 * 1024;

/// Sends a request's head, and leaves its body and its answer to the caller.
fn begin_request(server: &Server, device: &Device, path: &str, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(&server.url["http://".len()..]).unwrap();
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\nauthorization: Bearer {}\r\ncontent-length: {length}\r\n\r\n",
        device.credential()
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream
}

fn is_answered(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let is_answered = stream.peek(&mut [0]).is_ok();
    stream.set_nonblocking(false).unwrap();
    is_answered
}

fn answer(mut stream: &TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes);
    String::from_utf8(bytes).unwrap()
}

fn waiters(server: &Server) -> usize {
    let count = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    server.sql(count).parse().unwrap()
}

fn hold_org_lock<'a>(server: &'a Server, class: u8, slug: &str) -> OpenTransaction<'a> {
    let lock = format!(
        "do $$ begin perform pg_advisory_xact_lock({class}, hashtext(id::text)) from orgs where slug = '{slug}'; end $$"
    );
    OpenTransaction::after(server, &lock)
}

#[test]
fn uploads_that_trickle_hold_up_nobody_and_are_ended() {
    let (server, ana, bo) = team_of_two();
    let [globex, initech] = ["globex", "initech"].map(|slug| server.org(slug));
    let mut slow = [&ana, &ana, &globex, &globex]
        .map(|device| begin_request(&server, device, "/v1/sync/appends", 40 * MIB));
    // Two of them have sent nearly all, and so do hold their organization's memory.
    for stream in &mut slow[..2] {
        stream.write_all(&vec![0; 40 * MIB - 64 * 1024]).unwrap();
    }
    bo.prompts("small", &[&noise(1, 200_000)]);
    initech.prompts("large", &[&noise(2, MIB)]);
    for device in [&bo, &initech] {
        device.run(&["sync"]).exits(0);
    }
    assert!(!slow.iter().any(is_answered));

    eventually("they were ended", || {
        std::thread::sleep(Duration::from_millis(100));
        let open = slow.iter().filter(|stream| !is_answered(stream));
        open.map(|mut stream| stream.write_all(&[0; 100])).count() == 0
    });
    assert!(slow.iter().all(|stream| answer(stream).contains("too slowly")));
}

#[test]
fn requests_that_wait_for_one_organizations_lock_leave_connections_and_give_up() {
    let (server, ana) = lone_team();
    let outsider = server.org("globex");
    let body = json!({ "to": "@me", "text": "a note" }).to_string();
    let send = || {
        let mut stream = begin_request(&server, &ana, "/v1/bus/send", body.len());
        stream.write_all(body.as_bytes()).unwrap();
        stream
    };
    let lock = hold_org_lock(&server, 1, "acme");
    let first = send();
    lock.await_waiter();
    // Those whose clients have gone still hold their connections.
    let abandoned: Vec<TcpStream> = (0..30).map(|_| send()).collect();
    eventually("they all waited", || waiters(&server) > 8);
    drop(abandoned);
    let _crowd: Vec<TcpStream> = (0..30).map(|_| send()).collect();

    let listed = server.call("POST", "/v1/query/sessions", Some(&outsider.credential()), json!({}));
    assert_eq!(listed.status, 200);
    assert!(waiters(&server) <= 13);
    assert!(answer(&first).contains("waited too long"));
    lock.commit();
    ana.run(&["sessions"]).exits(0);
}

#[test]
fn one_organizations_error_does_not_skip_the_others_retention() {
    let (mut server, _) = lone_team();
    let outsider = server.org("globex").logged_in();
    server.org("initech");
    outsider.prompts("old", &["needle"]);
    outsider.sync();
    outsider.set_policy(json!({ "retention_days": 36_500 }));
    server.stop();
    server.sql(
        "update sessions set last_activity_at = '1900-01-01';
         insert into policies select id, 1, 'damaged' from orgs where slug <> 'globex'
         on conflict (org_id) do update set document = 'damaged'",
    );
    server.up(&[]);
    eventually("it was erased", || server.sql("select count(erased_at) from sessions") == "1");
    assert!(server.log().contains("applying retention failed for an organization"));
}

#[test]
fn a_reply_that_waits_does_not_deadlock_with_the_wait_that_it_answers() {
    let (server, laptop) = lone_team();
    let laptop = laptop.trusting();
    for session in ["asker", "knower"] {
        laptop.hook("claude", "UserPromptSubmit", session);
    }
    let credential = laptop.credential();
    let send = |session, request| server.post_as(&credential, session, "/v1/bus/send", request);
    std::thread::scope(|scope| {
        let asked = scope.spawn(|| {
            send(
                "asker",
                json!({ "to": "knower", "text": "why", "wait": true, "timeout_ms": 60_000 }),
            )
        });
        let id = || server.sql("select id from mail where waiting_until > now()");
        eventually("the wait began", || !id().is_empty());
        let reply = json!({ "reply_to": id(), "text": "because", "wait": true, "timeout_ms": 0 });

        // The wait queues for the lock on waits as it renews itself, and the reply behind it.
        let lock = hold_org_lock(&server, 5, "acme");
        lock.await_waiter();
        let replied = scope.spawn(|| send("knower", reply));
        eventually("both waited", || waiters(&server) == 2);
        lock.commit();
        assert_eq!(replied.join().unwrap().status, 200);
        assert_eq!(asked.join().unwrap().body["reply"]["text"], "because");
    });
}
