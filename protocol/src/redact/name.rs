//! What the name of a variable, member, header or flag says about its value.

use super::cursor::Cursor;

use super::heuristics::{self, is_listed};
use super::value::Threshold;

/// Every secret's name holds one of these.
pub(super) const STEMS: [&str; 12] = [
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "auth",
    "credential",
    "creds",
    "_api",
    "cookie",
    "sig=",
    r"sig\",
];

pub(super) const PASSWORD_ENDINGS: &[&str] = &["password", "passwd", "passphrase", "passcode"];

const MAX_NAME: usize = 64;

/// Where the name around `stem` starts and ends. `API key` is one name.
pub(super) fn around(stem: Cursor) -> (Cursor, Cursor) {
    let in_name = |byte: &&u8| heuristics::is_base64url(**byte);
    let word_start = |end: Cursor| {
        let length = end.before().iter().rev().take(MAX_NAME).take_while(in_name).count();
        let start = end.at - length;
        match stem.moved_to(start).is_inside_escape() {
            true => start + if stem.bytes[start] == b'u' { 5 } else { 1 },
            false => start,
        }
    };
    let end = stem.at + stem.rest().iter().take(MAX_NAME).take_while(in_name).count();
    let mut start = word_start(stem).min(end);
    if stem.bytes[start..end].eq_ignore_ascii_case(b"key") && stem.before().ends_with(b" ") {
        let earlier = word_start(stem.moved_to(stem.at - 1)).min(stem.at - 1);
        let word = stem.bytes[earlier..stem.at - 1].rsplit(|&byte| byte == b'-').next();
        if let Some(word) = word.filter(|word| is_listed(SECRET_KEYS, word)) {
            start = stem.at - 1 - word.len();
        }
    }
    (stem.moved_to(start), stem.moved_to(end))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NameKind {
    Password,
    Token,
    /// A password when set with `=` or to a string, but `PASS:` is a test's result.
    Unsure,
    /// Perhaps a secret: `STRIPE_KEY`, `token_for_ci`.
    Hint,
    /// A service and no more: `algolia`, `SONAR_LOGIN`.
    Service,
    Authorization,
    Cookie,
}

/// Last words that say which copy of a secret this is.
pub(super) const QUALIFIERS: &str =
    "prod production dev staging test live local old new value base data hex";
/// Last words that say the value is something about a secret.
const DESCRIPTIONS: &str = "id ids name names path file dir url uri type kind count hash digest \
    sha fingerprint prefix length len size ref arn version header field label at expiry endpoint \
    uuid etag checksum env var commit";
/// Words that make the `key` after them a secret.
const SECRET_KEYS: &str = "api access secret private priv auth account signing encryption master \
    license licence client app application shared subscription service admin session hmac aes \
    ssh jwt consumer deploy functions";
/// Words that make the `key` or `token` after them harmless.
const HARMLESS: &str = "public pub publishable cache idempotency primary foreign sort partition \
    page next continuation pagination cancel cancellation progress sync resume gpg host \
    bos eos pad unk";

/// Words that make the `key` after them one that something is looked up by, in code at least.
const LOOKUP_KEYS: &str = "repo object row record item entry dedupe dedup lookup map index hash \
    lock group query unique state file message event request task job thread issue project model \
    run trace content asset node parent routing shard by";

impl NameKind {
    /// `in_query` is for names in a URL's query, where `key` and `sig` mean a credential.
    pub fn of(name: &[u8], in_query: bool) -> Option<Self> {
        let words = || heuristics::words(name).rev().filter(|word| !word[0].is_ascii_digit());
        let mut significant = words().skip_while(|word| is_listed(QUALIFIERS, word));
        let last = significant.next()?;
        let previous = significant.next().unwrap_or_default();
        if is_listed(HARMLESS, previous) || is_listed(DESCRIPTIONS, last) {
            return None;
        }
        Self::of_pair(previous, last).or_else(|| {
            let is_key = is_listed("key sig", last)
                && (in_query || heuristics::is_upper_snake(name))
                || is_listed("key api", last)
                    && !previous.is_empty()
                    && !is_listed(LOOKUP_KEYS, previous);
            let mut pairs = words().skip(1).chain([&b""[..]]).zip(words());
            let names_secret =
                pairs.any(|(previous, word)| Self::of_pair(previous, word).is_some());
            (is_key || names_secret).then_some(Self::Hint)
        })
    }

    fn of_pair(previous: &[u8], word: &[u8]) -> Option<Self> {
        let word = word.to_ascii_lowercase();

        Some(match word.as_slice() {
            b"authorization" => Self::Authorization,
            b"cookie" => Self::Cookie,
            // Alone, these are a test's result and the working directory.
            b"pass" | b"pwd" if previous.is_empty() => Self::Unsure,
            b"pass" | b"pwd" | b"sshpass" | b"requirepass" => Self::Password,
            b"key" if is_listed("secret", previous) => Self::Password,
            b"key" if is_listed(SECRET_KEYS, previous) => Self::Token,
            b"auth" | b"credential" | b"credentials" | b"creds" => Self::Token,
            _ if heuristics::ends_with_any(PASSWORD_ENDINGS, &word)
                || word.ends_with(b"secret") =>
            {
                Self::Password
            }
            _ if word.ends_with(b"token") => Self::Token,
            _ if word.strip_suffix(b"key").is_some_and(|lead| is_listed(SECRET_KEYS, lead)) => {
                Self::Token
            }
            _ => return None,
        })
    }

    pub fn threshold(self) -> Threshold {
        match self {
            Self::Password => Threshold::Password,
            Self::Token | Self::Authorization | Self::Cookie => Threshold::Token,
            Self::Service => Threshold::Service,
            Self::Unsure | Self::Hint => Threshold::Noise,
        }
    }
}
