//! Works out from a regex which texts a block must hold for the regex to match in it.

use std::collections::BTreeSet;

use regex_syntax::hir::{Class, Hir, HirKind};

use crate::text::case::fold;

/// The most spellings that are followed at once.
const MAX_SPELLINGS: usize = 16;
/// Longer texts are required in overlapping parts, which keeps planning linear.
const MAX_TEXT_BYTES: usize = 64;

/// A condition on case-folded text. It may admit too much, but never too little.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plan {
    /// Holds every trigram of this text, which has at least one.
    Text(String),
    /// With no parts it admits everything, which means a scan.
    All(Vec<Plan>),
    Any(Vec<Plan>),
}

/// Every case-folded text that an expression can match.
type Spellings = BTreeSet<String>;

impl Plan {
    const ANYTHING: Self = Self::All(Vec::new());

    pub fn of(hir: &Hir) -> Self {
        let mut planner = Planner { required: Vec::new(), run: only("") };
        planner.follow(hir);
        planner.end_run();
        Self::group(planner.required, Self::All)
    }

    fn any(options: impl Iterator<Item = Self>) -> Self {
        let options: Vec<_> = options.collect();
        if options.contains(&Self::ANYTHING) {
            Self::ANYTHING
        } else {
            Self::group(options, Self::Any)
        }
    }

    fn group(parts: Vec<Self>, many: fn(Vec<Self>) -> Self) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(many, |[one]| one)
    }
}

/// Reads an expression from left to right.
struct Planner {
    required: Vec<Plan>,
    /// A match has one of these right before the place that is being read.
    run: Spellings,
}

impl Planner {
    fn follow(&mut self, hir: &Hir) {
        if let Some(spellings) = spellings(hir) {
            return self.extend(&spellings);
        }
        match hir.kind() {
            HirKind::Concat(subs) => subs.iter().for_each(|sub| self.follow(sub)),
            HirKind::Capture(group) => self.follow(&group.sub),
            HirKind::Alternation(subs) => {
                self.end_run();
                self.require(Plan::any(subs.iter().map(Plan::of)));
            }
            HirKind::Repetition(repetition) if repetition.min > 0 => {
                let Some(spellings) = spellings(&repetition.sub) else {
                    self.follow(&repetition.sub);
                    return self.end_run();
                };
                // It begins with its least number of rounds, and ends with them too.
                let rounds = 0..repetition.min.min(3);
                rounds.clone().for_each(|_| self.extend(&spellings));
                self.end_run();
                rounds.for_each(|_| self.extend(&spellings));
            }
            _ => self.end_run(),
        }
    }

    fn extend(&mut self, next: &Spellings) {
        self.run = join(&self.run, next).unwrap_or_else(|| {
            // Two bytes of overlap keep the trigrams that cross the seam.
            let tail = |text: &String| {
                text[text.floor_char_boundary(text.len().saturating_sub(2))..].to_owned()
            };
            let tails = self.run.iter().map(tail).collect();
            self.end_run();
            join(&tails, next).unwrap_or_else(|| next.clone())
        });
    }

    fn end_run(&mut self) {
        let texts = std::mem::replace(&mut self.run, only("")).into_iter();
        let plans =
            texts.map(|text| if text.len() < 3 { Plan::ANYTHING } else { Plan::Text(text) });
        self.require(Plan::any(plans));
    }

    fn require(&mut self, plan: Plan) {
        if plan != Plan::ANYTHING && self.required.last() != Some(&plan) {
            self.required.push(plan);
        }
    }
}

/// `None` when there are too many.
fn spellings(hir: &Hir) -> Option<Spellings> {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(only("")),
        HirKind::Literal(literal) => {
            Some([str::from_utf8(&literal.0).ok()?.chars().map(fold).collect()].into())
        }
        HirKind::Class(Class::Unicode(class)) => {
            letters(class.iter().flat_map(|range| range.start()..=range.end()))
        }
        HirKind::Class(Class::Bytes(class)) => {
            letters(class.to_unicode_class()?.iter().flat_map(|range| range.start()..=range.end()))
        }
        HirKind::Capture(group) => spellings(&group.sub),
        HirKind::Repetition(repetition) if (repetition.min, repetition.max) == (0, Some(1)) => {
            union(only(""), spellings(&repetition.sub)?)
        }
        HirKind::Repetition(_) => None,
        HirKind::Concat(subs) => {
            subs.iter().try_fold(only(""), |head, sub| join(&head, &spellings(sub)?))
        }
        HirKind::Alternation(subs) => {
            subs.iter().try_fold(Spellings::new(), |all, sub| union(all, spellings(sub)?))
        }
    }
}

fn only(text: &str) -> Spellings {
    [text.to_owned()].into()
}

fn letters(mut class: impl Iterator<Item = char>) -> Option<Spellings> {
    class.try_fold(Spellings::new(), |all, letter| union(all, [fold(letter).to_string()]))
}

fn union(mut all: Spellings, more: impl IntoIterator<Item = String>) -> Option<Spellings> {
    all.extend(more);
    (all.len() <= MAX_SPELLINGS).then_some(all)
}

fn join(heads: &Spellings, tails: &Spellings) -> Option<Spellings> {
    let fits = heads.len() * tails.len() <= MAX_SPELLINGS
        && heads.iter().all(|head| head.len() < MAX_TEXT_BYTES);
    let joined = heads.iter().flat_map(|head| tails.iter().map(move |tail| head.clone() + tail));
    fits.then(|| joined.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(plan: &Plan) -> String {
        let list = |parts: &[Plan], word| parts.iter().map(describe).collect::<Vec<_>>().join(word);
        match plan {
            Plan::Text(text) => text.clone(),
            Plan::All(parts) => format!("({})", list(parts, " & ")),
            Plan::Any(parts) => format!("({})", list(parts, " | ")),
        }
    }

    #[test]
    fn a_plan_requires_what_every_match_holds() {
        for (pattern, expected) in [
            ("(?i)Tasks", "tasks"),
            (r"\bfn\s+main\w*Loop", "(main & loop)"),
            ("colou?r", "(color | colour)"),
            ("(open.*file|close)d", "((open & file) | close)"),
            ("abc+de", "(abc & cde)"),
            ("错", "错"),
            ("error|ok", "()"),
            (r"\d{4}", "()"),
        ] {
            assert_eq!(describe(&Plan::of(&regex_syntax::parse(pattern).unwrap())), expected);
        }
    }
}
