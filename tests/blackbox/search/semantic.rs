//! Semantic search through an embedding endpoint. `external/semantic.rs` uses real models.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::*;

/// It shares no word with its answer.
pub const QUESTION: &str = "automobile engine trouble";
pub const ANSWER: &str = "The car would not start since its motor had broken down.";
pub const OTHER: &str = "Bake the bread for forty minutes in a hot oven.";

pub fn sync_and_embed(device: &Device) {
    device.sync();
    eventually("everything was embedded", || {
        let coverage = &device.json(&["status"])["semantic"];
        coverage["embedded"].as_u64().unwrap() == coverage["sessions"]
    });
}

#[track_caller]
pub fn hits(device: &Device, arguments: &[&str]) -> Value {
    device.json(&[&["search"], arguments].concat())["hits"].clone()
}

#[test]
fn an_endpoint_gets_each_passage_once_and_its_failure_leaves_words() {
    let is_up = Arc::new(AtomicBool::new(false));
    let received = Arc::new(Mutex::new(Vec::new()));
    let works = is_up.clone();
    let log = received.clone();
    let url = http_stub::serve(move |request| {
        if !works.load(Ordering::SeqCst) {
            return (503, request.body);
        }
        let asked: Value = serde_json::from_slice(&request.body).unwrap();
        assert_eq!([&request.path, &request.authorization], ["/v1/embeddings", "Bearer key"]);
        assert_eq!(asked["model"], "tiny");
        let texts: Vec<String> = serde_json::from_value(asked["input"].clone()).unwrap();
        let embed = |(index, text): (usize, &String)| {
            let is_motoring = text.contains("car") || text.contains("automobile");
            json!({ "index": index, "embedding": if is_motoring { [3, 0] } else { [0, 2] } })
        };
        let data: Vec<_> = texts.iter().enumerate().rev().map(embed).collect();
        log.lock().unwrap().extend(texts);
        (200, json!({ "data": data }).to_string().into())
    });
    let mut server = Server::stopped();
    let url = format!("{url}/v1/");
    let flags = ["--embedding-model", "tiny", "--embedding-url", &url, "--query-prefix", "q: "];
    server.up_with(&flags, &[("ROOKERY_EMBEDDING_KEY", "key")]);
    let laptop = server.org("acme");
    let mut session = laptop.prompts("car", &[ANSWER, OTHER]);
    laptop.sync();

    let answer = laptop.run(&["search", "motor"]).text();
    assert!(
        answer.starts_with("warning: searched by words only") && answer.contains(ANSWER),
        "{answer}"
    );
    eventually("the failure was shown", || laptop.run(&["status"]).text().contains("status 503"));
    assert_eq!(laptop.json(&["status"])["semantic"]["embedded"], 0);
    assert!(!server.log().contains("motor"));

    is_up.store(true, Ordering::SeqCst);
    sync_and_embed(&laptop);
    laptop.append(&session.path(), session.shell("cat notes", "output of a tool is not prose"));
    laptop.prompts("copy", &[OTHER]);
    sync_and_embed(&laptop);
    assert_eq!(column(&hits(&laptop, &[QUESTION]), "text"), [ANSWER]);
    let mut received = received.lock().unwrap().clone();
    received.sort();
    assert_eq!(received, [OTHER, ANSWER, &format!("q: {QUESTION}")]);
    assert_eq!(server.sql("select count(*) from passages"), "3");
}

#[test]
fn answers_say_what_is_not_embedded_yet() {
    let url = http_stub::serve(|request| {
        let is_question = String::from_utf8_lossy(&request.body).contains("zebra");
        (if is_question { 200 } else { 429 }, br#"{"data": [{"embedding": [1]}]}"#.into())
    });
    let mut server = Server::stopped();
    server.up(&["--embedding-model", "tiny", "--embedding-url", &url]);
    let ana = server.org("acme");
    let bo = server.member("acme", "bo@acme.test", "desktop");
    ana.prompts("car", &[ANSWER]);
    ana.sync();
    ana.run(&["visibility", "car", "owner"]).exits(0);
    assert!(ana.run(&["search", "zebra"]).text().contains("warning: 1 session not embedded yet"));
    assert!(!bo.run(&["search", "zebra"]).text().contains("embedded"));
}
