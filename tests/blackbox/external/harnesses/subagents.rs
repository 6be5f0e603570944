//! Subagents of real harnesses whose hooks have no `agent_id`.

use super::fixture::{Fixture, assert_exits_well, prompt};
use crate::support::{Running, binary};

/// Codex reviews in a subagent that takes the place of a turn, and has its parent's session id.
#[test]
fn a_codex_review_takes_no_mail() {
    let fixture = Fixture::new("codex").accepting_bo();
    let id = fixture.send("@ana", "for whoever comes", &[]);
    let rookery = binary("rookery");
    let noting_input = format!("tee -a \"$HOME/hooks\" | '{}' \"$@\"", rookery.display());
    fixture.station.stand_in("rookery", &noting_input);
    let harness = Running(fixture.harness(&["exec", "review", &prompt("review")]).spawn().unwrap());
    let mut review = fixture.model.role("review");
    review.shell("true");
    review.shell("true again");
    review.finish("done");
    assert_exits_well(harness);
    let hooks = fixture.station.read("hooks");
    assert!(hooks.contains("\"PostToolUse\"") && !hooks.contains("\"agent_id\""), "{hooks}");
    assert!(!fixture.model.requests().contains("for whoever comes"));
    assert_eq!(fixture.server.sql(&format!("select state from mail where id = '{id}'")), "queued");
}
