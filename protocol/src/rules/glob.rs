//! Matches paths against patterns with `*`, `?` and `**`.
//!
//! Rules also ask whether a pattern could match anything below a folder, which glob crates do not
//! answer, and they treat `[` and `{` as ordinary characters.

use unicode_normalization::UnicodeNormalization;

type Segment = Vec<char>;

const ANY_DEPTH: [char; 2] = ['*'; 2];

/// A path or a pattern, cut at its slashes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segments(Vec<Segment>);

impl Segments {
    /// Lowers the case and composes accents, as some file systems do, and resolves `.` and `..`.
    pub fn of(path: &str) -> Self {
        let mut segments = Vec::new();
        for segment in path.to_lowercase().split(['/', '\\']) {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                _ if segment.is_ascii() => segments.push(segment.chars().collect()),
                _ => segments.push(segment.nfc().collect()),
            }
        }
        Self(segments)
    }

    pub fn matches(&self, path: &Self) -> bool {
        matches(&self.0, &path.0, |glob| *glob == ANY_DEPTH, |glob, name| name_matches(glob, name))
    }

    /// Whether it could match anything at or below this folder.
    pub fn may_match_below(&self, folder: &Self) -> bool {
        let fixed = self.0.iter().take_while(|glob| **glob != ANY_DEPTH);
        fixed.zip(&folder.0).all(|(glob, name)| name_matches(glob, name))
    }

    /// Whether it names a folder that lies below this one.
    pub fn lies_below(&self, folder: &Self) -> bool {
        let depth = self.0.iter().take_while(|glob| **glob != ANY_DEPTH).count();
        depth > folder.0.len() && self.may_match_below(folder)
    }

    /// Whether it could match a folder that is known only by its letters and digits.
    pub fn may_match_encoded_name(&self, folder: &Self) -> bool {
        matches(&self.encoded(), &folder.encoded(), |glob| *glob == '*', character_matches)
    }

    fn encoded(&self) -> Vec<char> {
        let is_kept =
            |character: char| character.is_ascii_alphanumeric() || "*?".contains(character);
        let mut encoded = vec!['-'];
        for segment in &self.0 {
            encoded.extend(segment.iter().map(|own| if is_kept(*own) { *own } else { '-' }));
            encoded.extend((*segment != ANY_DEPTH).then_some('-'));
        }
        encoded.dedup_by(|next, last| *next == '-' && *last == '-');
        encoded
    }
}

fn name_matches(glob: &[char], name: &[char]) -> bool {
    matches(glob, name, |character| *character == '*', character_matches)
}

fn character_matches(glob: &char, own: &char) -> bool {
    *glob == '?' || glob == own
}

/// Wildcard matching that backs up only to the latest star, so it cannot take exponential time.
fn matches<T>(
    pattern: &[T],
    text: &[T],
    is_star: impl Fn(&T) -> bool,
    same: impl Fn(&T, &T) -> bool,
) -> bool {
    let mut at = 0;
    let mut read = 0;
    let mut star = None;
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
