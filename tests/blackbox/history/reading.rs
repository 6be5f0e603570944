//! `read` and `sessions`.

use crate::support::*;

#[test]
fn an_address_is_read_with_its_neighbours_or_as_an_outline() {
    let (_server, laptop) = team();
    let mut s = Claude::new("0b5e55ed-aaaa");
    let records = [
        s.user("Make the tests pass again"),
        s.say("Looking."),
        s.shell("make test", "Exit code 2\nno rule\x07"),
        s.say("No makefile."),
        s.user("thanks"),
        s.say("Bye."),
    ];
    laptop.write(&s.path(), records.concat());
    laptop.sync();
    let address = laptop.hit("no rule")["address"].as_str().unwrap().to_owned();
    let short = address.split('/').next().unwrap();
    let shown = |arguments: &[&str]| {
        laptop.run(&[&["read"], arguments].concat()).text().replace(short, "S")
    };

    insta::assert_snapshot!("neighbours", shown(&[&address, "-C", "1"]));
    insta::assert_snapshot!("outline", shown(&["0b5e", "--outline"]));
    let around = laptop.json(&["read", &address]);
    assert_eq!(
        column(&around["messages"], "kind"),
        ["assistant", "tool_call", "tool_result", "assistant", "user"]
    );
    let rest =
        laptop.json(&["read", &address, "--cursor", around["next_cursor"].as_str().unwrap()]);
    assert_eq!(
        (column(&rest["messages"], "text"), rest["next_cursor"].is_null()),
        (vec!["Bye.".into()], true)
    );
    laptop.run(&["read", &format!("{short}/99")]).fails_with("has no message 99");
}

#[test]
fn the_calls_that_cuts_name_show_every_byte_once() {
    let (_server, laptop) = team();
    let lines: Vec<String> =
        (0..400).map(|n| format!("{n}{}", noise(n, 60))).chain(["é".repeat(20_000)]).collect();
    laptop.prompts("s1", &["before", &lines.join("\n"), "after"]);
    laptop.sync();
    let mut call = Some("s1/2 -C 0".to_owned());
    let mut seen = String::new();
    while let Some(arguments) = call {
        let page = laptop
            .run_as_agent(
                &["read", "--limit", "1"]
                    .into_iter()
                    .chain(arguments.split(' '))
                    .collect::<Vec<_>>(),
            )
            .text();
        assert!(page.len() <= 10_000);
        let numbered = page.lines().filter_map(|line| line.trim_start().split_once(' '));
        seen.extend(
            numbered.filter(|(number, _)| number.parse::<u32>().is_ok()).map(|(_, text)| text),
        );
        let cut = page.lines().find(|line| line.starts_with("  [cut"));
        call = cut
            .map(|line| line.split_once("rookery read ").unwrap().1.trim_end_matches(']').into());
    }
    assert!(seen == lines.concat());

    let at_line = laptop.run_as_agent(&["read", "s1/2:301"]).text();
    assert!(
        at_line.len() <= 10_000 && at_line.contains(&lines[300]) && !at_line.contains(&lines[200])
    );
    assert!(at_line.contains("before") && at_line.contains("after"));
    assert_eq!(laptop.json(&["read", "s1/2", "-C", "0"])["messages"][0]["text"], lines.join("\n"));
}

#[test]
fn sessions_page_by_activity_and_a_shared_prefix_lists_its_candidates() {
    let (_server, laptop) = team();
    for (id, day) in [("ab1", "2026-01-02"), ("ab2", "2026-01-03"), ("cd3", "2026-01-01")] {
        let mut session = Claude::new(id);
        session.day = day;
        laptop.write(&session.path(), session.user(&format!("a long enough prompt about {day}")));
    }
    laptop.sync();
    let first = laptop.json(&["sessions", "--limit", "2"]);
    let second = laptop.json(&[
        "sessions",
        "--limit",
        "1",
        "--cursor",
        first["next_cursor"].as_str().unwrap(),
    ]);
    assert_eq!(column(&first["sessions"], "session_id"), ["ab2", "ab1"]);
    assert_eq!(
        (column(&second["sessions"], "session_id"), second["next_cursor"].is_null()),
        (vec!["cd3".into()], true)
    );
    assert_eq!(
        column(&laptop.json(&["sessions", "ABOUT*01-02"])["sessions"], "session_id"),
        ["ab1"]
    );

    let error = laptop.run(&["read", "ab"]).fails_with("names several sessions");
    assert!(error.contains("ab1") && error.contains("ab2") && !error.contains("cd3"));
    assert_eq!(laptop.session("cd")["session_id"], "cd3");
}
