//! Suggests what was probably meant by a name that is not known.

use crate::text::{one_line, prefix};

/// From this similarity on, a name is taken for the one that was meant.
const MIN_SIMILARITY: f64 = 0.6;
const MAX_LISTED: usize = 5;
const MAX_NAME_BYTES: usize = 200;

/// The known name that `given` most likely is a slip for, if any is close.
pub fn meant<'a>(given: &str, known: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let (similarity, name) = *nearest_first(given, known).first()?;
    (similarity >= MIN_SIMILARITY).then_some(name)
}

/// A hint that names the close one among the known names, or else the few nearest.
pub fn hint(given: &str, known: &[impl AsRef<str>]) -> String {
    let quoted = |name| format!("`{}`", one_line(name, MAX_NAME_BYTES));
    if let Some(name) = meant(given, known) {
        return format!("did you mean {}?", quoted(name));
    }
    let nearest = nearest_first(given, known).into_iter().take(MAX_LISTED);
    let listed: Vec<String> = nearest.map(|(_, name)| quoted(name)).collect();
    if listed.is_empty() {
        "leave this filter out".into()
    } else {
        format!("leave this filter out, or try {}", listed.join(", "))
    }
}

fn nearest_first<'a>(given: &str, known: &'a [impl AsRef<str>]) -> Vec<(f64, &'a str)> {
    let given = prefix(given.trim(), MAX_NAME_BYTES).to_lowercase();
    let names = known.iter().map(AsRef::as_ref);
    let mut ranked: Vec<_> = names.map(|name| (similarity(&given, name), name)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    ranked
}

/// From 0 to 1. People shorten a repository or a path to its end, and an e-mail address to its
/// start, so the nearest of those forms counts.
fn similarity(given: &str, name: &str) -> f64 {
    let name = prefix(name, MAX_NAME_BYTES).to_lowercase();
    let ends = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
    let start = name.split_once('@').map(|(start, _)| start);
    let of_form = |form: &str| {
        let by_edits = strsim::normalized_damerau_levenshtein(given, form);
        let is_part = given.len() > 2 && form.contains(given);
        if is_part { by_edits.max(MIN_SIMILARITY) } else { by_edits }
    };
    ends.chain(start).chain([name.as_str()]).map(of_form).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_in_any_short_form_finds_its_name() {
        let known = ["github.com/acme/billing", "github.com/acme/shop", "ana@acme.test"];
        for (given, name) in [("biling", 0), ("Acme/shpo", 1), ("bill", 0), ("anna", 2)] {
            assert_eq!(meant(given, &known), Some(known[name]), "{given}");
        }
        assert_eq!(hint("zzz", &["b", "a"]), "leave this filter out, or try `a`, `b`");
        assert_eq!(hint("zzz", &[""; 0]), "leave this filter out");
    }
}
