//! Before anything ships: each repository found, who will see it, and the chance to keep it back.

use std::collections::{BTreeMap, BTreeSet};

use rookery_protocol::SourceRole;
use rookery_protocol::rules::Mode;
use rookery_protocol::sync::Place;
use rookery_protocol::text::{counted, one_line};

use super::policy::audience;
use crate::enrollment::Enrollment;
use crate::gate::{Judge, rules};
use crate::{Result, discover, terminal};

/// A rule's pattern; `None` stands for the sessions that name no directory.
type Row = (Option<String>, Mode);

pub fn run(enrollment: &Enrollment) -> Result<()> {
    let (mut judge, mut found) = (Judge::new(enrollment)?, BTreeMap::<Row, u64>::new());
    for source in
        discover::everything()?.found.iter().filter(|it| it.source.role == SourceRole::Transcript)
    {
        let places = judge.places_of(source).unwrap_or_default();
        let mut rows: BTreeSet<Row> = places
            .chunks(1)
            .map(|one| (one.first().map(pattern), judge.verdict(one).mode))
            .collect();
        rows.extend(places.is_empty().then(|| (None, judge.verdict(&[]).mode)));
        rows.into_iter().for_each(|row| *found.entry(row).or_default() += 1);
    }
    for (((pattern, mode), count), number) in found.iter().zip(1..) {
        let name = one_line(pattern.as_deref().unwrap_or("(no directory)"), 200);
        terminal::note(&format!(
            "{number:>3}  {name}: {}, seen by {}",
            counted(*count, "session"),
            audience(*mode)
        ));
    }
    let rows: Vec<&Row> = found.keys().collect();
    while !rows.is_empty() {
        terminal::note(
            "Nothing ships until you answer. If you break off, `rookery unpause` goes on.",
        );
        let answer = terminal::ask("Numbers of those to keep on this device, or Enter for none:");
        let pick = |word: &str| rows.get(word.parse::<usize>().ok()?.checked_sub(1)?);
        let picked: Option<Vec<_>> =
            answer.split([' ', ',']).filter(|it| !it.is_empty()).map(pick).collect();
        if let Some(picked) = picked {
            return picked.iter().try_for_each(|(pattern, _)| match pattern {
                Some(pattern) => rules::add(&format!("deny {pattern}")),
                None => rules::add(&"unplaced deny"),
            });
        }
    }
    Ok(())
}

/// A wildcard stands in for whatever a rule would read as the end of its pattern.
fn pattern(place: &Place) -> String {
    let name = place.remote.as_ref().map(|remote| format!("repo:{remote}"));
    let name = name.or(place.checkout.clone()).unwrap_or(place.directory.clone());
    let is_end = |char: char| char.is_whitespace() || "\"'".contains(char);
    let kept = name.trim_end_matches(is_end);
    kept.replace(['\n', '#'], "?") + &"?".repeat(name[kept.len()..].chars().count())
}
