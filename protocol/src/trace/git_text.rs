//! Reads text that git writes, for the device and the server alike.

/// A path as git prints it: in C's quotes if it has a quote, a backslash or a control character.
pub fn unquote_path(path: &str) -> String {
    let Some(quoted) = path.strip_prefix('"').and_then(|path| path.strip_suffix('"')) else {
        return path.into();
    };
    let mut plain = Vec::new();
    let mut bytes = quoted.bytes();
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(first @ b'0'..=b'3') => {
                let digits = [first].into_iter().chain(bytes.by_ref().take(2));
                digits.fold(0, |value, digit| value << 3 | digit & 7)
            }
            Some(letter) => {
                let control = b"abtnvfr".iter().zip(7..).find(|(name, _)| **name == letter);
                control.map_or(letter, |(_, code)| code)
            }
        });
    }
    String::from_utf8_lossy(&plain).into_owned()
}

/// The subject that git gave a merge, cut down to what the command says: the name of the branch.
pub fn merge_subject(subject: &str) -> Option<String> {
    let (_, rest) = subject.strip_prefix("Merge ")?.split_once('\'')?;
    Some(format!("Merge branch '{}'", rest.split_once('\'')?.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_path_reads_as_its_name() {
        assert_eq!(unquote_path(r#""a\t\"b\" \\ caf\303\251""#), "a\t\"b\" \\ café");
        assert_eq!(unquote_path(r"plain\t"), r"plain\t");
    }
}
