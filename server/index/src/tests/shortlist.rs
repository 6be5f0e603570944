//! Ranked search in a scope that is too large for every message to be scored.

use super::*;

/// 300 sessions in 6 segments, the oldest first. Each has a common word in all of its 10 messages.
fn large(special: impl Fn(u64) -> Option<String>) -> Fixture {
    let mut fixture = Fixture::new();
    for session in 1..=300 {
        let message = |number| {
            let usual = || format!("common filler {session} {number}");
            let text = special(session).filter(|_| number == 1).unwrap_or_else(usual);
            user_message(number, &text).with(|entry| entry.time = session.cast_signed())
        };
        fixture.add(session, &Vec::from_iter((1..=10).map(message)));
        if session % 50 == 0 {
            fixture.commit();
        }
    }
    fixture
}

fn limited(scope: Scope) -> Scope {
    Scope { max_scored: 400, ..scope }
}

fn best(fixture: &Fixture, query: &str, scope: Scope) -> Vec<Hit> {
    fixture.index.search(query, &limited(scope), &first(10)).unwrap().page.items
}

#[test]
fn a_rare_word_is_found_in_the_oldest_session() {
    let fixture = large(|session| match session {
        1 => Some("the common kiln".into()),
        2 => Some("the other kiln".into()),
        _ => None,
    });
    assert_eq!(addresses(&best(&fixture, "common kiln", everything()))[..2], [(1, 1), (2, 1)]);
    assert_eq!(addresses(&best(&fixture, "\"common kiln\"", everything())), [(1, 1)]);
    assert_eq!(addresses(&best(&fixture, "kiln", without_session(1))), [(2, 1)]);
}

#[test]
fn paging_past_the_shortlist_gives_every_hit_once() {
    let fixture = large(|session| (session % 7 == 0).then(|| "common copy".into()));
    let all = |scope: Scope| {
        let pages = |paging: &Paging| fixture.index.search("common", &scope, paging).unwrap().page;
        let hits = all_pages(first(500), pages);
        assert!(hits.is_sorted_by(|one, next| one.score >= next.score));
        let mut found =
            Vec::from_iter(hits.iter().map(|hit| (hit.session, hit.entry.number, hit.copies)));
        found.sort_unstable();
        found
    };
    let exact = all(everything());
    assert_eq!(exact.len(), 3_000 - 41);
    assert_eq!(all(limited(everything())), exact);
}

#[test]
fn a_recent_copy_stands_for_an_original_that_was_not_reached() {
    let fixture = large(|session| [1, 299, 300].contains(&session).then(|| "common common".into()));
    let hit = &best(&fixture, "common", everything())[0];
    assert_eq!((hit.session.0, hit.entry.number, hit.copies), (1, 1, 2));
}

#[test]
fn the_words_of_hidden_sessions_change_no_hit_or_score() {
    let answer = |hidden_text: &str| {
        let fixture = large(|session| match session % 2 {
            0 => Some(format!("{hidden_text} {session}")),
            _ => (session % 9 == 0).then(|| format!("kiln {session}")),
        });
        let hits = best(&fixture, "common kiln", only_sessions((1..300).step_by(2)));
        Vec::from_iter(hits.iter().map(|hit| (hit.session, hit.entry.number, hit.score)))
    };
    assert_eq!(answer("kiln common kiln"), answer("nothing"));
}
