//! Reads a JSON document that a person saved, such as a policy or a price table.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::text::{one_line, wide_encoding};
use crate::{Code, Problem};

#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("it is in {0}")]
    WideEncoding(&'static str),
    #[error("it is not in UTF-8, from line {line}")]
    NotUtf8 { line: usize },
    #[error("{0}")]
    DuplicateKey(serde_json::Error),
    #[error("{0}")]
    Invalid(serde_json::Error),
}

impl DocumentError {
    /// `what` names the document. `hint_if_invalid` is for a mistake in its syntax or its fields.
    pub fn into_problem(self, what: &str, hint_if_invalid: &str) -> Problem {
        let hint = match self {
            Self::WideEncoding(_) | Self::NotUtf8 { .. } => "save it as UTF-8, and try again",
            Self::DuplicateKey(_) => "give each key once; nothing was changed",
            Self::Invalid(_) => hint_if_invalid,
        };
        Code::BadRequest.because(format!("{what} is unusable: {self}"), hint)
    }
}

/// Accepts a byte order mark and any line breaks. Refuses a key that an object has twice, since
/// one of its values would be dropped without a word.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DocumentError> {
    if let Some(encoding) = wide_encoding(bytes) {
        return Err(DocumentError::WideEncoding(encoding));
    }
    let text = str::from_utf8(bytes).map_err(|error| DocumentError::NotUtf8 {
        line: 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count(),
    })?;
    let text = text.trim_start_matches('\u{feff}');
    match serde_json::from_str::<UniqueKeys>(text) {
        Err(error) if error.is_data() => Err(DocumentError::DuplicateKey(error)),
        _ => serde_json::from_str(text).map_err(DocumentError::Invalid),
    }
}

/// Any JSON value in which no object has a key twice.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = object.next_key::<String>()? {
            if let Some(key) = keys.replace(key) {
                let key = one_line(&key, 80);
                return Err(de::Error::custom(format!("the key `{key}` is given twice")));
            }
            object.next_value::<Self>()?;
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self, A::Error> {
        while array.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refusal(bytes: &[u8]) -> String {
        parse::<Value>(bytes).unwrap_err().into_problem("the policy", "mend it").to_text()
    }

    #[test]
    fn a_byte_order_mark_and_windows_line_breaks_change_nothing() {
        let saved =
            "\u{feff}{\r\n\"a\": [{\"a\": -1}, {\"a\": 0.5}, null, true, 2, \"é\"]\r\n}\r\n";
        let expected = json!({ "a": [{ "a": -1 }, { "a": 0.5 }, null, true, 2, "é"] });
        assert_eq!(parse::<Value>(saved.as_bytes()).unwrap(), expected);
    }

    #[test]
    fn another_encoding_is_named() {
        for text in ["{}", "\u{feff}{}"] {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
                assert_eq!(
                    refusal(&bytes),
                    "error: the policy is unusable: it is in UTF-16\n\
                     hint: save it as UTF-8, and try again"
                );
            }
        }
        assert!(refusal(b"\xff\xfe\0\0{\0\0\0").contains("it is in UTF-32"));
        assert!(refusal(b"{\n\"caf\xe9\": 1}").contains("it is not in UTF-8, from line 2"));
    }

    #[test]
    fn a_key_that_is_given_twice_is_named_at_any_depth() {
        let nested = refusal(b"{\"rules\": [{\"repo\": 1,\n\"re\\u0070o\": 1}]}");
        assert!(nested.contains("the key `repo` is given twice at line 2"), "{nested}");
        assert!(refusal(b"{\"a\": 1,}").ends_with("hint: mend it"));
    }
}
