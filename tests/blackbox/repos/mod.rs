//! One name for each repository, whichever clone, worktree or subfolder a session ran in.

mod access;
mod aliases;
mod clones;
mod evidence;

use serde_json::Value;

use crate::support::*;

const SHOP: &str = "example.test/acme/shop";
const BLOG: &str = "example.test/acme/blog";

/// Writes a session in this directory that runs each command and gets its output.
fn runs(device: &Device, id: &str, directory: &str, commands: &[(&str, &str)]) {
    runs_on("2026-03-01", device, id, directory, commands);
}

fn runs_on(day: &'static str, device: &Device, id: &str, cwd: &str, commands: &[(&str, &str)]) {
    let mut session = Claude::new(id);
    session.cwd = cwd.into();
    session.day = day;
    let mut records = session.user(id) + &session.say("On it.");
    records.extend(commands.iter().map(|(command, output)| session.shell(command, output)));
    device.write(&session.path(), records);
}

fn pushed_to(repo: &str) -> String {
    format!("To https://{repo}.git\n   1111111..2222222  main -> main")
}

fn pushes(device: &Device, id: &str, directory: &str, repo: &str) {
    runs(device, id, directory, &[("git push origin main", &pushed_to(repo))]);
}

/// The session's repository, or else its folder.
#[track_caller]
fn repo_of(device: &Device, id: &str) -> String {
    let session = device.session(id);
    session["repo"].as_str().or(session["cwd"].as_str()).unwrap().into()
}

#[track_caller]
fn ids(answer: &Value) -> Vec<String> {
    let mut ids = column(&answer["sessions"], "session_id");
    ids.sort();
    ids
}

/// The sessions that `--repo` finds, in order of id.
#[track_caller]
fn found(device: &Device, repo: &str) -> Vec<String> {
    let listed = ids(&device.json(&["sessions", "--repo", repo]));
    assert_eq!(listed, ids(&device.json(&["grep", "-l", ".", "--repo", repo])));
    listed
}
