//! Path rules: how far a session may go, by the directories and repositories that it names.

use std::fmt;

use unicode_normalization::UnicodeNormalization;

use crate::sync::Place;
use crate::{directories, repo};

crate::names::named_enum! {
    /// How far a session may go, from the laxest to the strictest.
    Mode as "mode" {
        Allow = "allow",
        /// Uploaded, and seen by its owner alone.
        Private = "private",
        /// Only to the device's own personal server.
        Local = "local",
        Deny = "deny",
    }
}

/// A mode, and the rule or setting that gave it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Verdict {
    pub mode: Mode,
    pub rule: String,
}

#[derive(Clone, Debug)]
pub struct Rules {
    pub rules: Vec<Rule>,
    /// For a place that no rule covers.
    pub default: Mode,
    /// For a session that names no place.
    pub unplaced: Mode,
}

impl Rules {
    pub fn allows_all(&self) -> bool {
        self.rules
            .iter()
            .map(|rule| rule.mode)
            .chain([self.default, self.unplaced])
            .all(|mode| mode == Mode::Allow)
    }

    /// The strictest verdict on any of a session's places.
    pub fn judge(&self, places: &[Place]) -> Verdict {
        // A link is judged at both ends, so that it cannot lend one folder another's permission.
        let ends = places.iter().flat_map(|place| {
            let far_end =
                place.resolved.clone().map(|directory| Place { directory, ..place.clone() });
            [place.clone()].into_iter().chain(far_end)
        });
        let verdicts = ends.map(|place| {
            match self.rules.iter().filter(|rule| rule.covers(&place)).max_by_key(|rule| rule.mode)
            {
                Some(rule) => Verdict { mode: rule.mode, rule: rule.to_string() },
                None => Verdict { mode: self.default, rule: format!("default {}", self.default) },
            }
        });
        verdicts
            .max()
            .unwrap_or(Verdict { mode: self.unplaced, rule: format!("unplaced {}", self.unplaced) })
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("`{0}` is no mode; write allow, private, local or deny, then a pattern")]
    Mode(String),
    #[error("the rule has no pattern")]
    NoPattern,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Target {
    Path,
    Repo,
}

/// `MODE PATTERN`. A pattern covers all below it, and one that is not absolute does at any depth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub mode: Mode,
    written: String,
    target: Target,
    segments: Vec<Vec<char>>,
}

impl Rule {
    /// `None` for a blank line or a comment. `home` is what a leading `~` stands for.
    pub fn parse(line: &str, home: &str) -> Result<Option<Self>, RuleError> {
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() || line.starts_with('#') {
            return Ok(None);
        }
        let (mode, written) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let mode = mode.parse().map_err(|_| RuleError::Mode(mode.into()))?;
        let written =
            written.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'']);
        let (target, pattern) = match written.split_at_checked(5) {
            Some((prefix, name)) if prefix.eq_ignore_ascii_case("repo:") => {
                let name = name.trim();
                let short = name.trim_end_matches('/').trim_end_matches(".git");
                (Target::Repo, repo::identity(name).unwrap_or(short.into()))
            }
            _ => match written.strip_prefix('~') {
                Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
                    (Target::Path, format!("{home}{rest}"))
                }
                _ => (Target::Path, written.into()),
            },
        };
        if pattern.is_empty() {
            return Err(RuleError::NoPattern);
        }
        let anywhere = if directories::is_absolute(&pattern) { "" } else { "**/" };
        Ok(Some(Self {
            mode,
            written: written.into(),
            target,
            segments: segments(&format!("{anywhere}{pattern}/**")),
        }))
    }

    /// Whether it could cover anything at or below this folder. A repository may lie anywhere.
    pub fn may_reach_into(&self, folder: &str) -> bool {
        let is_glob = |segment: &Vec<char>| segment.iter().any(|it| "*?[".contains(*it));
        let mut pairs = self.segments.iter().take_while(|it| !is_glob(it)).zip(segments(folder));
        self.target == Target::Repo || pairs.all(|(own, other)| *own == other)
    }

    /// Whether it could cover a folder that is known only by its letters and digits.
    pub fn may_cover_spelling(&self, folder: &str) -> bool {
        let spell = |segments: &[Vec<char>]| {
            let mut spelled = vec!['-'];
            for segment in segments {
                let is_kept = |it: char| it.is_ascii_alphanumeric() || "*?".contains(it);
                spelled.extend(segment.iter().map(|it| if is_kept(*it) { *it } else { '-' }));
                spelled.extend((segment != &['*'; 2]).then_some('-'));
            }
            spelled.dedup_by(|next, last| *next == '-' && *last == '-');
            spelled
        };
        let (glob, name) = (spell(&self.segments), spell(&segments(folder)));
        self.target == Target::Path && matches(&glob, &name, |c| *c == '*', same_character)
    }

    pub fn covers(&self, place: &Place) -> bool {
        let names = match self.target {
            Target::Path => {
                vec![Some(&place.directory), place.worktree.as_ref(), place.checkout.as_ref()]
            }
            Target::Repo => vec![place.remote.as_ref()],
        };
        let same_name =
            |glob: &Vec<char>, name: &Vec<char>| matches(glob, name, |c| *c == '*', same_character);
        names.into_iter().flatten().any(|name| {
            matches(&self.segments, &segments(name), |glob| glob == &['*'; 2], same_name)
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.mode, self.written)
    }
}

/// Without case and with accents composed, as some file systems have it, and with `.` and `..` resolved.
fn segments(path: &str) -> Vec<Vec<char>> {
    let mut segments = Vec::new();
    for segment in path.to_lowercase().split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment.nfc().collect()),
        }
    }
    segments
}

fn same_character(glob: &char, own: &char) -> bool {
    *glob == '?' || glob == own
}

/// Wildcard matching that backs up only to the latest star, so it cannot take exponential time.
fn matches<T>(
    pattern: &[T],
    text: &[T],
    is_star: impl Fn(&T) -> bool,
    same: impl Fn(&T, &T) -> bool,
) -> bool {
    let (mut at, mut read, mut star) = (0, 0, None);
    while let Some(next) = text.get(read) {
        match (pattern.get(at), star) {
            (Some(part), _) if is_star(part) => (star, at) = (Some((at + 1, read)), at + 1),
            (Some(part), _) if same(part, next) => (at, read) = (at + 1, read + 1),
            (_, Some((after, from))) => {
                (star, at, read) = (Some((after, from + 1)), after, from + 1)
            }
            _ => return false,
        }
    }
    pattern[at..].iter().all(is_star)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(rule: &str, directory: &str) -> bool {
        let place = Place {
            directory: directory.into(),
            remote: Some("example.test/acme/shop".into()),
            ..Place::default()
        };
        Rule::parse(rule, "/home/ana").unwrap().unwrap().covers(&place)
    }

    #[test]
    fn a_pattern_covers_what_lies_below_it() {
        let cases = [
            ("deny ~/Clients", "/home/ana/clients/x/src", true),
            ("deny ~/clients", "/home/ana/clients-old", false),
            ("\u{feff} DENY\t\"/my work/café/\"  # why\r", "/my work/CAFÉ", true),
            ("deny /café", "/cafe\u{301}", true),
            ("deny secret*", "/a/secrets/b", true),
            ("deny /a/*/c", "/a/b/b/c", false),
            ("deny /a/**/c", "/a/b/b/c", true),
            ("deny /a/?", "/x/../a/b", true),
            (r"deny D:\work", "d:/work/x", true),
            ("deny repo:acme/*", "/x", true),
            ("deny repo:git@example.test:Acme/Shop.git", "/x", true),
            ("deny repo:acme/other", "/acme/other", false),
        ];
        for (rule, directory, expected) in cases {
            assert_eq!(covers(rule, directory), expected, "{rule} on {directory}");
        }
    }

    #[test]
    fn the_strictest_verdict_on_any_place_wins() {
        let rules = ["allow /work", "deny /work/vault", "private /work/vault/open"]
            .map(|it| Rule::parse(it, "/").unwrap().unwrap());
        let rules = Rules { rules: rules.into(), default: Mode::Private, unplaced: Mode::Local };
        let place = |directory: &str| Place { directory: directory.into(), ..Place::default() };
        let link = Place { resolved: Some("/home/diary".into()), ..place("/work/link") };
        assert_eq!(rules.judge(&[place("/work/shop")]).rule, "allow /work");
        assert_eq!(rules.judge(&[place("/work/shop"), place("/tmp")]).rule, "default private");
        assert_eq!(rules.judge(&[place("/work/vault/open")]).rule, "deny /work/vault");
        assert_eq!(rules.judge(&[link]).mode, Mode::Private);
        assert_eq!(rules.judge(&[]).rule, "unplaced local");
    }

    #[test]
    fn a_line_that_is_no_rule_is_refused() {
        assert_eq!(Rule::parse("  # note", "/"), Ok(None));
        assert_eq!(Rule::parse("dney /x", "/"), Err(RuleError::Mode("dney".into())));
        assert_eq!(Rule::parse("deny repo:", "/"), Err(RuleError::NoPattern));
    }
}
