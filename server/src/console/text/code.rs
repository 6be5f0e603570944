//! Colours comments, strings, numbers and keywords in one pass. A grammar for each language would
//! take longer than all the rest of a page.

use std::collections::HashSet;
use std::sync::LazyLock;

use maud::{Markup, html};

const KEYWORDS: &str = "and as async await break case catch class const continue def default defer do done elif else end \
    enum esac except export extends false fi finally fn for from func function if impl import in interface let loop match \
    mod mut new nil None not null or package private pub public raise return select self static struct switch then this \
    throw trait true True False try type use var void where while with yield";
static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| KEYWORDS.split(' ').collect());
const HASH_COMMENTED: &str =
    "bash console dockerfile makefile py python r rb ruby sh shell toml yaml yml zsh";
const PLAIN: &[&str] = &["", "md", "markdown", "text", "txt", "log", "diff"];

/// `language` is a name, or a file's extension.
pub fn highlighted(code: &str, language: &str) -> Markup {
    let language = language.split([' ', ',']).next().unwrap_or_default().to_lowercase();
    if PLAIN.contains(&language.as_str()) {
        return html! { (code) };
    }
    let comment = match language.as_str() {
        "sql" | "lua" | "hs" => "--",
        name if HASH_COMMENTED.split(' ').any(|language| language == name) => "#",
        _ => "//",
    };
    let quotes = if matches!(language.as_str(), "rs" | "rust") { "\"" } else { "\"'`" };
    let mut rest = code;
    let mut follows_space = true;
    let tokens = std::iter::from_fn(|| {
        let (class, length) = token(rest, comment, quotes, follows_space)?;
        let text;
        (text, rest) = rest.split_at_checked(length)?;
        follows_space = text.ends_with(char::is_whitespace);
        Some((class, text))
    });
    html! { @for (class, text) in tokens { @if class.is_empty() { (text) } @else { span class=(class) { (text) } } } }
}

/// The class and the length of what `rest` starts with.
fn token(
    rest: &str,
    comment: &str,
    quotes: &str,
    follows_space: bool,
) -> Option<(&'static str, usize)> {
    let first = rest.chars().next()?;
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    Some(if follows_space && rest.starts_with(comment) {
        ("c", rest.find('\n').unwrap_or(rest.len()))
    } else if quotes.contains(first) {
        let mut is_escaped = false;
        let end = rest.char_indices().skip(1).find(|(_, character)| {
            let was_escaped = std::mem::replace(&mut is_escaped, *character == '\\');
            is_escaped &= !was_escaped;
            *character == '\n' || *character == first && !was_escaped
        });
        end.filter(|found| found.1 == first).map_or(("", 1), |(at, _)| ("s", at + 1))
    } else if is_word(first) {
        let word = rest.split(|character| !is_word(character)).next()?;
        let is_keyword = KNOWN.contains(word);
        (
            if first.is_ascii_digit() {
                "n"
            } else if is_keyword {
                "k"
            } else {
                ""
            },
            word.len(),
        )
    } else {
        ("", first.len_utf8())
    })
}
