//! What a piece of unescaped text looks like: words, noise, a path, a placeholder.

use super::mask;

/// How many characters of a candidate are judged, however long it is.
pub(super) const SAMPLE_LENGTH: usize = 128;

pub(super) fn is_identifier(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(super) fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

pub(super) fn is_base64url(byte: u8) -> bool {
    is_identifier(byte) || byte == b'-'
}

pub(super) fn has_digit(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
}

pub(super) fn is_hex(text: &[u8]) -> bool {
    text.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
}

pub(super) fn is_upper_snake(text: &[u8]) -> bool {
    text.iter().all(|&byte| is_identifier(byte) && !byte.is_ascii_lowercase())
}

/// Whether `word`, in either case, is in the space-separated lower-case `list`.
pub(super) fn is_listed(list: &str, word: &[u8]) -> bool {
    let (list, Some(initial)) = (list.as_bytes(), word.first()) else { return false };
    memchr::memchr_iter(initial.to_ascii_lowercase(), list).any(|at| {
        let is_edge = |at| list.get(at).is_none_or(|&byte| byte == b' ');
        is_edge(at.wrapping_sub(1))
            && is_edge(at + word.len())
            && list.get(at..at + word.len()).is_some_and(|entry| entry.eq_ignore_ascii_case(word))
    })
}

/// Whether `word`, in either case, has one of the `endings`.
pub(super) fn ends_with_any(endings: &[&str], word: &[u8]) -> bool {
    endings.iter().any(|ending| {
        word[word.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes())
    })
}

/// Splits at punctuation, where camel case rises, and between letters and digits.
pub(super) fn words(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let same_word = |left: &u8, right: &u8| match left {
        b'0'..=b'9' => right.is_ascii_digit(),
        b'a'..=b'z' => right.is_ascii_lowercase(),
        b'A'..=b'Z' => right.is_ascii_alphabetic(),
        _ => false,
    };
    text.chunk_by(same_word).filter(|word| word[0].is_ascii_alphanumeric())
}

/// Whether it reads as a person's words and small numbers, rather than a generator's output.
pub(super) fn is_word_like(text: &[u8]) -> bool {
    let mut wordy = 0;
    let mut noisy = 0;
    for word in words(text) {
        *(if is_word(word) { &mut wordy } else { &mut noisy }) += word.len();
    }
    let numbers = words(text).filter(|word| word[0].is_ascii_digit()).count();
    noisy * 3 <= wordy && numbers <= 2 + text.len() / 32
}

fn is_word(word: &[u8]) -> bool {
    let capitals = word.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    let spoken = match (capitals, word.len() - capitals) {
        (..=1, _) | (_, 0) => word,
        // An acronym and the word after it, as in `HTTPClient`.
        (..=6, 3..) => &word[capitals - 1..],
        _ => return false,
    };
    let vowels = spoken.iter().filter(|byte| b"aeiouyAEIOUY".contains(byte)).count();
    (2..=14).contains(&spoken.len()) && vowels * 6 >= spoken.len()
}

/// Whether it is long and noisy enough to be a key on its looks alone.
pub(super) fn is_random(text: &[u8]) -> bool {
    text.len() >= 16 && is_noisy(text)
}

pub(super) fn is_noisy(text: &[u8]) -> bool {
    let mut pieces = text.split(|byte| !byte.is_ascii_alphanumeric());
    let is_mixed = |piece: &[u8]| piece.len() >= 8 && words(piece).count() >= 4;
    !is_word_like(text) && (pieces.any(is_mixed) || is_hex(text)) || is_gibberish(text)
}

/// Pairs of consonants that English words and their usual abbreviations have.
const CLUSTERS: &str = "bb bj bl br bs cc cf ch ck cl cm cr cs ct db dd dg dl dr ds ff fg fl fr ft \
    gg gh gl gn gr gs hr ht js ks lb lc ld lf lk ll lm lp ls lt lv mb md ml mm mp ms nc nd nf ng nk \
    nl nn np ns nt nv ph pl pp pr ps pt pw rb rc rd rf rg rk rl rm rn rp rr rs rt rv rw sc sg sh sk \
    sl sm sn sp sq sr ss st sw tc th tl tm tp tr ts tt tw tx wd wh wn wr ws xc xp xt";

/// Whether a long run of it cannot be pronounced. Random letters often have enough vowels to pass
/// for words, but not in the right places.
pub(super) fn is_gibberish(text: &[u8]) -> bool {
    let is_consonant = |byte: &u8| byte.is_ascii_alphabetic() && !b"aeiouyAEIOUY".contains(byte);
    let mut runs = text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|run| run.len() >= 12);
    runs.any(|run| {
        let pairs = words(run).flat_map(|word| word.windows(2));
        let odd = pairs.filter(|pair| pair.iter().all(is_consonant) && !is_listed(CLUSTERS, pair));
        // A name has a word for every five letters or so, and noise one for every three.
        let extra_words = words(run).count().saturating_sub(run.len() / 4);
        (odd.count() + extra_words) * 4 >= run.len()
    })
}

/// Whether it is filler such as `xxxxxxxx`, alone or after a short lead.
pub(super) fn is_filler(text: &[u8]) -> bool {
    let repeats = text.chunk_by(|left, right| left == right).filter(|run| run.len() >= 3);
    let filler = repeats.filter(|run| b"xX0*#_".contains(&run[0]));
    filler.map(<[u8]>::len).sum::<usize>() * 2 >= text.len()
}

/// Words with which an author says that the real value goes here.
const PLACEHOLDER_WORDS: &str = "your here example placeholder changeme change replace redacted dummy \
    fake sample todo insert masked hidden removed";

/// Whether it stands for a value that is elsewhere: a variable, a template, a gap to fill.
pub(super) fn is_placeholder(text: &[u8]) -> bool {
    let is_reference = match text {
        [b'%', b'7', b'B', ..] => true,
        [b'$', name @ ..] if is_upper_snake(name) || is_word_like(name) && !has_digit(name) => true,
        // A shell leaves its single quotes to splice something in.
        [b'\'', b'(' | b'$', .., b'\''] => true,
        [b'<' | b'{' | b'[' | b'(', ..] => text.iter().any(|byte| b">}])".contains(byte)),
        [b'%', .., b'%' | b's' | b'v'] | [b'+', .., b'+'] | [b'_', b'_', .., b'_', b'_'] => {
            is_word_like(text) || text.len() < 4
        }
        _ => false,
    };
    let has_hole = text.windows(2).any(|pair| matches!(pair, b"${" | b"$(" | b"{{" | b"#{"))
        || text.windows(3).any(|three| matches!(three, b"..." | b"***" | b"\xe2\x80\xa6"));
    let is_run_together =
        text.iter().all(u8::is_ascii_uppercase) && text.windows(4).any(|four| four == b"YOUR");
    mask::is_mask(text)
        || is_run_together
        || is_reference
        || has_hole
        || is_filler(text)
        || words(text).any(|word| is_listed(PLACEHOLDER_WORDS, word)) && !is_random(text)
}

/// Whether it says where something is: a path or a URL.
pub(super) fn is_location(text: &[u8]) -> bool {
    match text {
        [b'~' | b'.', b'/', ..]
        | [b'.', b'.', b'/', ..]
        | [b'A'..=b'Z', b':', b'\\' | b'/', ..] => true,
        _ if text.windows(3).any(|three| three == b"://") => true,
        [b'/', ..] if !text.iter().any(u8::is_ascii_uppercase) => true,
        _ if text.windows(2).any(|pair| pair == b"/.") => !is_random(text),
        _ => text.contains(&b'/') && is_word_like(text),
    }
}
