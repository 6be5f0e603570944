//! grep's flags, the shared filters, folding, pages and budgets.

use serde_json::json;

use crate::support::*;

#[test]
fn it_has_ripgreps_habits() {
    let (_server, laptop) = team();
    laptop.prompts("s1", &["Alpha one\nbeta (two)\nalphabet -x\ngamma"]);
    laptop.sync();
    let cases: [(&[&str], &[&str]); 10] = [
        (&["alpha"], &["Alpha one", "alphabet -x"]),
        (&["Alpha"], &["Alpha one"]),
        (&["-i", "ALPHA"], &["Alpha one", "alphabet -x"]),
        (&["-s", "alpha"], &["alphabet -x"]),
        (&["-w", "alpha"], &["Alpha one"]),
        (&["-F", "(two"], &["beta (two)"]),
        (&["-e", "-x", "-e", "^g"], &["alphabet -x", "gamma"]),
        (&["-o", r"\(\w+\)"], &["(two)"]),
        (&["-U", r"one\nbeta"], &["Alpha one\nbeta (two)"]),
        (&["-rn", "absent"], &[]),
    ];
    for (arguments, lines) in cases {
        assert_eq!(laptop.grep(arguments), lines, "{arguments:?}");
    }
    let hit = &laptop.json(&["grep", "beta", "-B", "1", "-A", "5"])["hits"][0];
    assert_eq!(
        (&hit["before"], &hit["after"]),
        (&json!(["Alpha one"]), &json!(["alphabet -x", "gamma"]))
    );
    assert_eq!(column(&laptop.json(&["grep", "-l", "alpha"])["sessions"], "session_id"), ["s1"]);
    assert_eq!(column(&laptop.json(&["grep", "-c", "alpha"])["sessions"], "count"), ["2"]);
    assert_eq!(laptop.run(&["grep", "absent"]).text(), "no matches\nscope: team\n");

    let short = laptop.session("s1")["address"].as_str().unwrap().to_owned();
    insta::assert_snapshot!(laptop.run(&["grep", "beta", "-C", "1"]).text().replace(&short, "SHORT"), @r#"
    ## SHORT claude 2026-03-01 ana@acme.test gone/shop@main "Alpha one beta (two) alphabet -x gamma"
      - Alpha one
    SHORT/1:2 user: beta (two)
      - alphabet -x
    scope: team
    "#);
}

#[test]
fn filters_mean_the_same_to_every_query() {
    let (server, laptop) = team();
    let mut claude = Claude::new("s1");
    laptop.write(
        &claude.path(),
        claude.user("needle asked") + &claude.tool("Read", json!({ "file_path": "/a" }), "fine"),
    );
    let desktop = server.member("acme", "bo@acme.test", "desktop");
    let mut codex = Codex::new(1);
    desktop.write(&codex.path(), codex.start() + &codex.shell("ls", 0, "needle printed"));
    desktop.sync();
    laptop.sync();

    let ana = vec!["s1"];
    let bo = vec![&*codex.id];
    let both = vec![&*codex.id, "s1"];
    let cases = [
        (["--agent", "Codex"], &bo),
        (["--agent", "claude,codex"], &both),
        (["--repo", "billing"], &bo),
        (["--repo", "https://example.test/acme/billing.git"], &bo),
        (["--repo", "sh*"], &ana),
        (["--repo", "/gone"], &both),
        (["--branch", "fix/*"], &bo),
        (["--user", "bo"], &bo),
        (["--user", "me"], &ana),
        (["--user", "ANA@acme.test"], &ana),
        (["--device", "desktop"], &bo),
        (["--session", "019c"], &bo),
        (["--kind", "user"], &ana),
        (["--tool", "EXEC_COMMAND"], &bo),
        (["--since", "2026-03-02"], &bo),
        (["--until", "2026-03-02"], &ana),
    ];
    for (filter, expected) in cases {
        for (query, list) in [
            (&["grep", "needle"][..], "hits"),
            (&["search", "needle"], "hits"),
            (&["sessions"], "sessions"),
        ] {
            let mut found = column(&laptop.json(&[query, &filter].concat())[list], "session_id");
            found.sort();
            assert_eq!(&found, expected, "{query:?} {filter:?}");
        }
    }
}

#[test]
fn injected_text_is_hidden_and_copies_fold() {
    let (_server, laptop) = team();
    for id in ["s1", "s2", "s3"] {
        laptop.prompts(id, &["same needle", "<system-reminder>hidden needle</system-reminder>"]);
    }
    laptop.sync();
    assert_eq!(column(&laptop.json(&["grep", "needle"])["hits"], "copies"), ["2"]);
    assert!(laptop.run(&["grep", "needle"]).text().contains("user [+2 copies]: same needle"));
    assert_eq!(laptop.grep(&["needle", "--no-fold"]).len(), 3);
    assert_eq!(laptop.grep(&["needle", "--include-injected"]).len(), 2);
    assert_eq!(
        column(&laptop.json(&["grep", "needle", "--kind", "injected"])["hits"], "kind"),
        ["injected"]
    );
}

#[test]
fn cursors_survive_appends_and_restarts() {
    let (mut server, laptop) = team();
    let texts: Vec<String> = (0..7).map(|n| format!("needle {n}")).collect();
    let mut session = laptop.prompts("s1", &texts.iter().map(String::as_str).collect::<Vec<_>>());
    laptop.sync();
    let mut seen = Vec::new();
    let mut cursor = json!("");
    while let Some(after) = cursor.as_str() {
        let page = laptop.json(&["grep", "needle", "--limit", "3", "--cursor", after]);
        assert_eq!(page["complete"], true);
        seen.extend(column(&page["hits"], "text"));
        cursor = page["next_cursor"].clone();
        laptop.append(&session.path(), session.user(&format!("needle after {}", seen.len())));
        laptop.sync();
        server.restart(&[]);
    }
    seen.reverse();
    assert_eq!(seen, texts);
}

#[test]
fn a_text_answer_fits_its_size_and_names_the_rest() {
    let (_server, laptop) = team();
    for id in ["s1", "s2", "s3"] {
        let lines: Vec<String> =
            (0..40).map(|n| format!("needle {id} {n} {}", "語\x1b".repeat(200))).collect();
        laptop.prompts(id, &lines.iter().map(String::as_str).collect::<Vec<_>>());
    }
    laptop.sync();
    let mut hits = std::collections::HashSet::new();
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let page =
            laptop.run_as_agent(&["grep", "needle", "--limit", "500", "--cursor", &after]).text();
        assert!(page.len() <= 10_000 && !page.contains('\x1b'));
        for hit in page.lines().filter(|line| line.contains(" user: ")) {
            assert!(hits.insert(hit.to_owned()), "{hit} came twice");
        }
        cursor = page
            .lines()
            .last()
            .unwrap()
            .strip_prefix("more: repeat with --cursor ")
            .map(Into::into);
    }
    assert_eq!(hits.len(), 120);
}

#[test]
fn a_query_out_of_time_says_so_and_can_go_on() {
    let (server, laptop) = team();
    let filler: Vec<String> = (0..40).map(|n| format!("{n} {}", "filler ".repeat(4000))).collect();
    laptop.prompts(
        "s1",
        &["1234567"].into_iter().chain(filler.iter().map(String::as_str)).collect::<Vec<_>>(),
    );
    laptop.sync();
    // A lock holds the query up until its budget is surely spent.
    let held = |arguments: &[&str]| {
        std::thread::scope(|scope| {
            scope.spawn(|| server.sql("begin; lock table sessions; select pg_advisory_xact_lock(7); do $$ begin
                while not exists (select from pg_locks where not granted and relation = 'sessions'::regclass) loop perform pg_sleep(0.01); end loop;
                end $$; select pg_sleep(0.05); commit"));
            eventually("the lock was taken", || {
                server
                    .sql("select count(*) from pg_locks where objid = 7 and locktype = 'advisory'")
                    == "1"
            });
            laptop
                .run(&[&["grep", r"\d{7}", "--timeout", "1ms"], arguments].concat())
                .exits(3)
                .stdout
        })
    };
    assert!(held(&[]).starts_with(b"warning: incomplete: the time budget"));
    let partial: serde_json::Value = serde_json::from_slice(&held(&["--json"])).unwrap();
    assert_eq!(partial["complete"], false);
    assert_eq!(
        laptop.grep(&[r"\d{7}", "--cursor", partial["next_cursor"].as_str().unwrap()]),
        ["1234567"]
    );
}
