//! A forgiving, lazy view of JSON.
//!
//! Most of a transcript is never looked at, and the rest changes shape between releases. So a
//! record is indexed in one pass, a string is decoded only when asked for, and a field that is
//! missing or of another type reads as empty instead of failing its record. A strict parser would
//! also refuse lone surrogates, raw control characters and invalid UTF-8, which real files hold.

mod scan;
mod unescape;

use std::borrow::Cow;

use jiff::Timestamp;
use scan::Node;
pub use scan::ScanError;
pub use unescape::unescape;

/// Larger numbers are taken as milliseconds; as seconds they would lie past the year 5000.
const MAX_UNIX_SECONDS: i64 = 100_000_000_000;

pub struct Document<'a> {
    bytes: &'a [u8],
    nodes: Vec<Node>,
}

impl<'a> Document<'a> {
    /// Reads the value at the start of `bytes`, whatever follows it.
    pub fn prefix(bytes: &'a [u8]) -> Result<Self, ScanError> {
        Ok(Self { bytes, nodes: scan::scan(bytes)? })
    }

    /// Reads a text that is one object or array and nothing else.
    pub fn embedded(text: &'a str) -> Option<Self> {
        let text = Some(text.trim_ascii()).filter(|text| text.starts_with(['{', '[']))?;
        Self::prefix(text.as_bytes())
            .ok()
            .filter(|document| document.root().raw().len() == text.len())
    }

    pub fn root(&self) -> Json<'_> {
        Json { bytes: self.bytes, nodes: &self.nodes }
    }
}

/// A value, or the absence of one.
#[derive(Clone, Copy, Default)]
pub struct Json<'a> {
    bytes: &'a [u8],
    /// This value's node and its contents.
    nodes: &'a [Node],
}

impl<'a> Json<'a> {
    /// The value as it was written.
    pub fn raw(self) -> &'a [u8] {
        self.nodes.first().map_or(&[], |node| &self.bytes[node.start as usize..node.end as usize])
    }

    /// Neither missing nor `null`.
    pub fn exists(self) -> bool {
        !matches!(self.raw(), b"" | b"null")
    }

    pub fn is_true(self) -> bool {
        self.raw() == b"true"
    }

    pub fn is_false(self) -> bool {
        self.raw() == b"false"
    }

    pub fn is_string(self) -> bool {
        self.raw().starts_with(b"\"")
    }

    pub fn is_object(self) -> bool {
        self.raw().starts_with(b"{")
    }

    pub fn is_array(self) -> bool {
        self.raw().starts_with(b"[")
    }

    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub fn get(self, name: &str) -> Self {
        let named = |key: Self| key.unquoted() == name.as_bytes();
        self.fields().find(|(key, _)| named(*key)).map(|(_, value)| value).unwrap_or_default()
    }

    /// An object's names and values.
    pub fn fields(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(self.is_object());
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// An array's items. Any other value counts as a list of itself.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let single = (self.exists() && !self.is_array()).then_some(self);
        self.children(self.is_array()).chain(single)
    }

    /// A string decoded, a number or boolean as written, and anything else as empty.
    pub fn text(self) -> Cow<'a, str> {
        unescape(self.unquoted())
    }

    /// The text of an identifier or tag, which needs no decoding.
    pub fn name(self) -> &'a str {
        str::from_utf8(self.unquoted()).unwrap_or_default()
    }

    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        self.name().parse().ok()
    }

    /// A count of things, capped so that no sum of such counts overflows.
    pub fn count(self) -> u64 {
        self.number::<f64>().map_or(0, |count| (count as u64).min(1 << 40))
    }

    /// RFC 3339, or Unix seconds or milliseconds.
    pub fn time(self) -> Option<Timestamp> {
        let time = match self.number::<i64>() {
            Some(seconds @ ..MAX_UNIX_SECONDS) => Timestamp::from_second(seconds),
            Some(milliseconds) => Timestamp::from_millisecond(milliseconds),
            None => self.name().parse(),
        };
        time.ok().filter(|time| *time >= Timestamp::UNIX_EPOCH)
    }

    fn unquoted(self) -> &'a [u8] {
        match self.raw() {
            [b'"', inside @ .., b'"'] => inside,
            [b'{' | b'[', ..] | b"null" => &[],
            literal => literal,
        }
    }

    fn children(self, wanted: bool) -> impl Iterator<Item = Self> {
        let mut rest = if wanted { &self.nodes[1..] } else { &[] };
        std::iter::from_fn(move || {
            let nodes;
            (nodes, rest) = rest.split_at_checked(rest.first()?.size as usize)?;
            Some(Self { bytes: self.bytes, nodes })
        })
    }
}
