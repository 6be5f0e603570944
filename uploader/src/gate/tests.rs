//! Which rule decides where a session may go, and what the gate lets through.

use std::path::Path;

use rookery_protocol::ServerScope;
use rookery_protocol::policy::Policy;
use rookery_protocol::rules::{Mode, Rules};
use rookery_protocol::sync::Position;
use serde_json::json;
use uuid::Uuid;

use super::evaluator::{Decision, RuleEvaluator};
use super::related::RelatedSessions;
use super::{ApprovedAppend, Chunk, Gate, NotSent, rules};
use crate::discover::test_home::TestHome;
use crate::discover::{FolderAccess, LocalSource};
use crate::enrollment::Enrollment;
use crate::error::Result;

fn own_rules(home: &TestHome, text: &str) -> Result<Rules> {
    rules::from_lines(rules::parse_lines(text, &home.folder("")), Path::new("rules"))
}

/// A policy that shares whatever these rules do not name.
fn policy(rules: &[&str]) -> Policy {
    let path_rules = rules.iter().map(|rule| rule.to_string()).collect();
    Policy { path_rules, default_mode: Mode::Allow, ..Policy::default() }
}

fn evaluator(home: &TestHome, own: &str, org: &Policy) -> Result<RuleEvaluator> {
    let home_text = home.root.to_str().unwrap().into();
    let mut evaluator = RuleEvaluator::from_rules(own_rules(home, own)?, org, home_text)?;
    evaluator.related = RelatedSessions::among(&home.discover().found);
    Ok(evaluator)
}

fn decide(home: &TestHome, file: &str, own: &str, org: &[&str]) -> Decision {
    evaluator(home, own, &policy(org)).unwrap().decide(&home.source(file)).unwrap()
}

fn mode(home: &TestHome, file: &str, own: &str) -> Mode {
    decide(home, file, own, &[]).verdict.mode
}

/// One record of Claude Code's, written in a folder below the home folder.
fn record(home: &TestHome, folder: &str) -> String {
    format!("{}\n", json!({ "type": "user", "cwd": home.folder(folder) }))
}

/// Writes a Claude Code transcript that ran in each of these folders.
fn session(home: &TestHome, name: &str, folders: &[&str]) {
    let records: String = folders.iter().map(|folder| record(home, folder)).collect();
    home.write(&format!(".claude/projects/-shop/{name}"), records);
}

fn closed_gate(scope: ServerScope) -> Gate {
    let device = json!({
        "instance": Uuid::nil(), "org": "acme", "email": "user@example.com",
        "device_id": Uuid::nil(), "device_name": "laptop", "credential": "unused",
    });
    let mut enrollment =
        Enrollment::new(String::new(), None, serde_json::from_value(device).unwrap());
    enrollment.scope = scope;
    Gate::new(&enrollment)
}

fn open_gate(home: &TestHome, scope: ServerScope, own: &str, org: &Policy) -> Gate {
    Gate { evaluator: Some(evaluator(home, own, org).unwrap()), ..closed_gate(scope) }
}

fn approve(gate: &mut Gate, found: &LocalSource, text: &str) -> Result<ApprovedAppend, NotSent> {
    let chunk = Chunk { window: text.into(), body: 0..text.len() };
    gate.approve(found, chunk, Position::default(), Position::default())
}

#[test]
fn the_stricter_of_the_users_and_the_organizations_rules_wins() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["shop"]);
    for (own, org, winner) in [
        ("allow ~/shop", "deny ~/shop", "deny ~/shop (organization)"),
        ("local ~/shop", "private ~/shop", "local ~/shop"),
        ("private ~/shop", "private ~/shop", "private ~/shop (organization)"),
        ("default private", "allow ~/shop", "default private"),
        ("deny ~/hr", "deny ~/legal", "default allow (organization)"),
    ] {
        assert_eq!(decide(&home, "s1.jsonl", own, &[org]).verdict.rule, winner);
    }
}

#[test]
fn a_narrower_rule_cannot_loosen_a_wider_one() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["clients/public"]);
    assert_eq!(mode(&home, "s1.jsonl", "deny ~/clients\nallow ~/clients/public"), Mode::Deny);
}

#[test]
fn one_record_in_a_denied_folder_covers_the_whole_session() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["shop", "hr", "shop"]);
    session(&home, "s2.jsonl", &["shop", "hr-public"]);
    assert_eq!(mode(&home, "s1.jsonl", "deny ~/hr"), Mode::Deny);
    assert_eq!(mode(&home, "s2.jsonl", "deny ~/hr"), Mode::Allow);
}

#[test]
fn reading_a_denied_file_covers_the_session() {
    let home = TestHome::new();
    let input = json!({ "file_path": home.write("hr/salaries.csv", "") });
    let call = json!({ "type": "tool_use", "id": "t1", "name": "Read", "input": input });
    let reply =
        json!({ "type": "assistant", "message": { "role": "assistant", "content": [call] } });
    home.write(".claude/projects/-shop/s1.jsonl", format!("{}{reply}\n", record(&home, "shop")));
    assert_eq!(mode(&home, "s1.jsonl", "deny ~/hr"), Mode::Deny);
}

#[test]
fn a_repository_rule_covers_every_folder_of_a_clone() {
    let home = TestHome::new();
    home.write("shop/.git/HEAD", "ref: refs/heads/main\n");
    home.write("shop/.git/config", "[remote \"origin\"]\nurl = git@example.com:acme/shop.git\n");
    session(&home, "s1.jsonl", &["shop/src"]);
    assert_eq!(mode(&home, "s1.jsonl", "private repo:acme/*"), Mode::Private);
    assert_eq!(mode(&home, "s1.jsonl", "private repo:globex/*"), Mode::Allow);
}

#[test]
fn a_session_with_no_folder_gets_the_strictest_mode_unless_a_setting_says_otherwise() {
    let home = TestHome::new();
    home.write(".claude/projects/-shop/s1.jsonl", "{}\n");
    assert_eq!(mode(&home, "s1.jsonl", ""), Mode::Allow);
    assert_eq!(mode(&home, "s1.jsonl", "private ~/notes\nlocal ~/hr"), Mode::Local);
    assert_eq!(mode(&home, "s1.jsonl", "deny ~/hr\nunplaced private"), Mode::Private);
}

#[test]
fn subagents_and_side_files_inherit_their_sessions_rule() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["hr"]);
    session(&home, "s1/subagents/agent-a1.jsonl", &["shop"]);
    home.write(".claude/projects/-shop/s1/subagents/agent-a1.meta.json", "{}");
    home.write(".claude/projects/-shop/s1/tool-results/long.txt", "output");
    for file in ["agent-a1.jsonl", "agent-a1.meta.json", "long.txt"] {
        assert_eq!(mode(&home, file, "local ~/hr\nunplaced allow"), Mode::Local, "{file}");
        assert_eq!(mode(&home, file, "local ~/legal"), Mode::Allow, "{file}");
    }
}

#[test]
fn a_subagent_in_a_denied_folder_covers_its_parent_but_no_other_session() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["shop"]);
    session(&home, "s1/subagents/agent-a1.jsonl", &["hr"]);
    session(&home, "s2.jsonl", &["shop"]);
    assert_eq!(mode(&home, "s1.jsonl", "deny ~/hr"), Mode::Deny);
    assert_eq!(mode(&home, "s2.jsonl", "deny ~/hr"), Mode::Allow);
}

#[test]
fn codex_threads_are_related_by_the_parent_that_they_record() {
    let home = TestHome::new();
    for (id, parent, folder) in [("top", None, "shop"), ("child", Some("top"), "hr")] {
        let payload = json!({ "id": id, "parent_thread_id": parent, "cwd": home.folder(folder) });
        let header = json!({ "type": "session_meta", "payload": payload });
        home.write(&format!(".codex/sessions/{id}.jsonl"), format!("{header}\n"));
    }
    assert_eq!(mode(&home, "top.jsonl", "deny ~/hr"), Mode::Deny);
    assert_eq!(mode(&home, "child.jsonl", "deny ~/shop"), Mode::Deny);
}

#[test]
fn a_session_that_was_given_a_tree_comes_under_the_rules_below_it() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["work"]);
    let mut evaluator = evaluator(&home, "private ~/work/hr", &policy(&[])).unwrap();
    for (folder_access, expected) in [
        (FolderAccess::Named, Mode::Allow),
        (FolderAccess::WholeTrees, Mode::Private),
        (FolderAccess::Unknown, Mode::Deny),
    ] {
        let directories = vec![home.folder("work")];
        let mut found = home.source("s1.jsonl");
        found.folder_access = folder_access;
        found.directories = directories;
        assert_eq!(evaluator.decide(&found).unwrap().verdict.mode, expected);
    }
}

#[test]
fn a_transcript_is_judged_again_when_it_grows() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["shop"]);
    let mut evaluator = evaluator(&home, "deny ~/hr", &policy(&[])).unwrap();
    assert_eq!(evaluator.decide(&home.source("s1.jsonl")).unwrap().verdict.mode, Mode::Allow);
    session(&home, "s1.jsonl", &["shop", "hr"]);
    assert_eq!(evaluator.decide(&home.source("s1.jsonl")).unwrap().verdict.mode, Mode::Deny);
}

#[test]
fn rules_that_cannot_be_read_are_an_error_and_not_an_absence() {
    let home = TestHome::new();
    let problem = own_rules(&home, "# mine\ndeny ~/hr\nforbid ~/legal").unwrap_err();
    assert!(problem.detail.contains("line 3"), "{}", problem.detail);

    let bad_pattern = Policy { redaction_patterns: vec!["(".into()], ..policy(&[]) };
    for unreadable in [policy(&["deny ../hr"]), bad_pattern] {
        assert!(evaluator(&home, "", &unreadable).is_err());
    }
}

#[test]
fn nothing_passes_while_the_rules_are_unread() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["shop"]);
    let found = home.source("s1.jsonl");
    let mut gate = closed_gate(ServerScope::Team);
    assert!(matches!(gate.admit(&found), Err(NotSent::Io(_))));
    assert!(matches!(approve(&mut gate, &found, "{}\n"), Err(NotSent::Io(_))));
}

#[test]
fn each_mode_reaches_one_server_at_most() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["shop"]);
    let found = home.source("s1.jsonl");
    for (mode, expected) in [
        ("allow", &[ServerScope::Team][..]),
        ("private", &[ServerScope::Team]),
        ("local", &[ServerScope::Local]),
        ("deny", &[]),
    ] {
        let admits = |scope: &ServerScope| {
            open_gate(&home, *scope, &format!("{mode} ~/shop"), &policy(&[])).admit(&found).is_ok()
        };
        let reached: Vec<_> = ServerScope::ENROLLMENTS.iter().copied().filter(admits).collect();
        assert_eq!(reached, expected, "{mode}");
    }
}

#[test]
fn a_chunk_that_enters_a_denied_folder_is_withheld_after_its_source_was_admitted() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["shop"]);
    let found = home.source("s1.jsonl");
    let mut gate = open_gate(&home, ServerScope::Team, "deny ~/hr", &policy(&[]));
    assert!(gate.admit(&found).is_ok());
    assert!(approve(&mut gate, &found, &record(&home, "shop")).is_ok());
    assert!(matches!(
        approve(&mut gate, &found, &record(&home, "hr")),
        Err(NotSent::Withheld(None))
    ));
}

#[test]
fn an_approved_append_is_redacted_and_says_who_made_it_private() {
    let home = TestHome::new();
    session(&home, "s1.jsonl", &["shop"]);
    let found = home.source("s1.jsonl");
    let org =
        Policy { redaction_patterns: vec!["ticket-[0-9]+".into()], ..policy(&["private ~/shop"]) };
    let line = "{\"text\":\"see ticket-12345678\"}\n";
    for (own, is_by_policy) in [("", true), ("private ~/shop", false)] {
        let mut gate = open_gate(&home, ServerScope::Team, own, &org);
        assert!(gate.admit(&found).is_ok());
        let (append, frame) = approve(&mut gate, &found, line).ok().unwrap().into_parts();
        let sent = String::from_utf8(zstd::decode_all(&frame[..]).unwrap()).unwrap();
        assert!(sent.len() == line.len() && !sent.contains("12345678"), "{sent}");
        assert!(append.private);
        assert_eq!(append.private_by_policy, is_by_policy);
    }
}
