//! Running totals give what adding up every reply gives.

use serde_json::json;

use super::usage::usage;
use crate::support::*;

#[test]
fn any_period_has_the_sum_of_its_replies_however_they_arrived() {
    let (server, ana, bo) = team_of_two();
    let mut sessions = ["early", "long", "private", "late"].map(|id| ana.prompts(id, &[id]));
    let days = ["2026-03-01", "2026-03-01", "2026-03-02", "2026-03-02", "2026-03-04"];
    for (turn, day) in days.into_iter().enumerate() {
        for (number, session) in
            sessions.iter_mut().enumerate().filter(|(number, _)| number + 1 != turn)
        {
            session.day = day;
            let blocks = vec![json!({ "type": "text", "text": "done" }); 2 + number];
            // The reply's counts grow in a later append than its first record.
            for record in session.reply(&blocks).split_inclusive('\n') {
                ana.append(&session.path(), record);
                if number == 1 {
                    ana.sync();
                }
            }
        }
        ana.sync();
    }
    ana.run(&["visibility", "private", "owner"]).exits(0);

    let times = [
        "01T00:00:00",
        "01T09:00:03",
        "01T12:00:00",
        "02T09:00:07",
        "02T09:00:11",
        "04T00:00:00",
        "05T01:00:00",
    ];
    for (at, since) in times.iter().enumerate() {
        for until in &times[at + 1..] {
            let [since, until] = [since, until].map(|time| format!("2026-03-{time}Z"));
            let expected = server.sql(&format!(
                "select count(*), coalesce(sum(r.output_tokens), 0) from replies r join sessions s on s.id = session_id
                 where visibility = 'organization' and replied_at >= '{since}' and replied_at < '{until}'"
            ));
            for by in ["model", "session"] {
                let total =
                    &usage(&bo, &format!("--by {by} --since {since} --until {until}"))["total"];
                let found = format!("{}|{}", total["replies"], total["tokens"]["output"]);
                assert_eq!(found, expected, "by {by} from {since} to {until}");
            }
        }
    }
    assert_eq!(usage(&bo, "")["total"]["tokens"]["output"], 5 * 16);
}
