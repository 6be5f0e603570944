//! Before anything ships, shows each repository that was found and who will see it, and lets the
//! user keep it back.

use std::collections::{BTreeMap, BTreeSet};

use rookery_protocol::Agent;
use rookery_protocol::identity::ServerInfo;
use rookery_protocol::rules::{Mode, Rule};
use rookery_protocol::sharing::owners;
use rookery_protocol::sync::WorkingDirectory;
use rookery_protocol::text::{one_line, pluralize};

use crate::account::login;
use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::gate::{RuleEvaluator, rules};
use crate::policy::audience;
use crate::{admin, discover, home, terminal};

/// A rule's pattern; `None` stands for the sessions that name no directory.
type ReviewRow = (Option<String>, Mode);

pub fn run(enrollment: &Enrollment) -> Result<()> {
    choose_what_stays(enrollment)?;
    let owners = unlisted_owners(&mut RuleEvaluator::new(enrollment)?)?;
    let info: ServerInfo = enrollment.client()?.get("/v1/info")?;
    if info.is_admin && !owners.is_empty() {
        // Without an answer everything stays private, so a failure here need not pause uploads.
        offer_to_share(&owners).unwrap_or_else(|problem| terminal::note(&problem.to_text()));
    }
    Ok(())
}

/// Patterns for the owners of this device's repositories that no rule names, the most used first.
pub fn unlisted_owners(evaluator: &mut RuleEvaluator) -> Result<Vec<String>> {
    if !evaluator.can_give(Mode::Private) {
        return Ok(Vec::new());
    }
    let places: Vec<WorkingDirectory> = discover::transcripts(Agent::ALL)?
        .into_iter()
        .filter_map(|found| evaluator.first_directory(&found))
        .collect();
    let unlisted = places.iter().filter(|place| evaluator.is_unlisted(place));
    Ok(owners(unlisted.filter_map(|place| Some((place.remote.as_deref()?, 1)))))
}

fn offer_to_share(owners: &[String]) -> Result<()> {
    terminal::note(
        "\nSessions are private until a rule names their repository. As an admin, you can share these owners' repositories for everyone:",
    );
    for (owner, number) in owners.iter().zip(1..) {
        terminal::note(&format!("{number:>3}  {}", one_line(owner, 200)));
    }
    let picked = pick(owners, "Numbers of those to share, or Enter for none:");
    let rules: Vec<Rule> =
        picked.into_iter().filter_map(|owner| Rule::sharing(owner).ok()).collect();
    if !rules.is_empty() {
        admin::policy::add_rules(&login::client_for_once()?, &rules)?;
    }
    Ok(())
}

/// Asks until the answer is only numbers of the list.
fn pick<'a, T>(items: &'a [T], question: &str) -> Vec<&'a T> {
    loop {
        let answer = terminal::ask(question);
        let item = |word: &str| items.get(word.parse::<usize>().ok()?.checked_sub(1)?);
        if let Some(picked) =
            answer.split([' ', ',']).filter(|word| !word.is_empty()).map(item).collect()
        {
            return picked;
        }
    }
}

fn choose_what_stays(enrollment: &Enrollment) -> Result<()> {
    let mut evaluator = RuleEvaluator::new(enrollment)?;
    let mut found = BTreeMap::<ReviewRow, u64>::new();
    let home = home::user_home_text()?;
    for source in discover::transcripts(Agent::ALL)? {
        let places =
            evaluator.decide(&source).map(|decision| decision.directories).unwrap_or_default();
        let row = |one: &[WorkingDirectory]| {
            (one.first().map(|place| pattern(place, &home)), evaluator.verdict(one).mode)
        };
        let mut rows: BTreeSet<ReviewRow> = places.chunks(1).map(row).collect();
        rows.extend(places.is_empty().then(|| row(&[])));
        rows.into_iter().for_each(|row| *found.entry(row).or_default() += 1);
    }
    for (((pattern, mode), count), number) in found.iter().zip(1..) {
        let name = one_line(pattern.as_deref().unwrap_or("(no directory)"), 200);
        terminal::note(&format!(
            "{number:>3}  {name}: {}, seen by {}",
            pluralize(*count, "session"),
            audience(*mode)
        ));
    }
    let rows: Vec<ReviewRow> = found.into_keys().collect();
    if rows.is_empty() {
        return Ok(());
    }
    terminal::note("Nothing ships until you answer. If you break off, `rookery unpause` goes on.");
    let picked = pick(&rows, "Numbers of those to keep on this device, or Enter for none:");
    picked.into_iter().try_for_each(|(pattern, _)| match pattern {
        Some(pattern) => rules::add(&format!("deny {pattern}")),
        None => rules::add(&"unplaced deny"),
    })
}

fn pattern(place: &WorkingDirectory, home: &str) -> String {
    let by_remote = place
        .remote
        .as_ref()
        .and_then(|remote| Rule::new(Mode::Deny, &format!("repo:{remote}"), home).ok());
    let folder = place.checkout.as_ref().unwrap_or(&place.directory);
    let rule = by_remote.map_or_else(|| Rule::for_folder(Mode::Deny, folder, home), Ok);
    rule.map_or(folder.clone(), |rule| rule.pattern().into())
}
