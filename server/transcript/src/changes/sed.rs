//! Reads what a `sed` or `perl` one-liner puts into a file.

use super::Hunk;

const MAX_HUNKS: usize = 200;
/// A longer pattern is not copied into the places that refer to it.
const MAX_GROUP_BYTES: usize = 256;

#[derive(Default)]
pub struct Call<'a> {
    pub is_in_place: bool,
    pub files: Vec<&'a str>,
    scripts: Vec<&'a str>,
    /// Groups are written `(…)`, not `\(…\)`.
    is_extended: bool,
}

impl<'a> Call<'a> {
    pub fn parse(program: &str, arguments: &'a [String]) -> Self {
        let is_perl = program == "perl";
        let mut call = Self { is_extended: is_perl, ..Self::default() };
        // On macOS, `-i` is followed by an empty suffix.
        let mut words = arguments.iter().map(String::as_str).filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            match word {
                "--" => call.files.extend(words.by_ref()),
                "--expression" => call.scripts.extend(words.next()),
                "--regexp-extended" => call.is_extended = true,
                ";" | "+" => break,
                _ if word.starts_with("--") => {
                    call.is_in_place |= word.starts_with("--in-place");
                    call.scripts.extend(word.strip_prefix("--expression="));
                }
                _ if word.starts_with("-M") => {}
                _ if word.starts_with('-') => {
                    let flags = word.split('.').next().unwrap_or_default();
                    call.is_in_place |= flags.contains('i');
                    call.is_extended |= flags.contains(['E', 'r']);
                    if flags.ends_with('e') {
                        call.scripts.extend(words.next());
                    }
                }
                _ => call.files.push(word),
            }
        }
        if call.scripts.is_empty() && !call.files.is_empty() {
            call.scripts.push(call.files.remove(0));
        }
        call
    }

    pub fn hunks(&self) -> Vec<Hunk> {
        let script = self.scripts.join("\n");
        let mut rest = script.as_str();
        let mut hunks = Vec::new();
        while hunks.len() < MAX_HUNKS {
            rest = rest.trim_start_matches(|next: char| {
                next.is_ascii_digit() || next.is_whitespace() || ";,$!{}+~".contains(next)
            });
            let Some(command) = rest.chars().next() else { break };
            rest = &rest[command.len_utf8()..];
            match command {
                '/' => _ = field(&mut rest, '/'),
                's' => hunks.extend(self.substitution(&mut rest)),
                'a' | 'i' | 'c' => {
                    let text = field(&mut rest, '\n').trim_start_matches('\\');
                    hunks.push(Hunk { added: literal(text), ..Hunk::default() });
                }
                _ => rest = rest.trim_start_matches(|next| !";\n".contains(next)),
            }
        }
        hunks
    }

    fn substitution(&self, rest: &mut &str) -> Option<Hunk> {
        let open = rest.chars().next().filter(char::is_ascii_punctuation)?;
        *rest = &rest[1..];
        let close = if open == '{' { '}' } else { open };
        let pattern = field(rest, close);
        *rest = rest.strip_prefix('{').filter(|_| open == '{').unwrap_or(rest);
        let replacement = field(rest, close);
        *rest = rest.trim_start_matches(char::is_alphanumeric);
        let (pattern, groups) = self.without_groups(pattern);
        let mut added = String::new();
        let mut characters = replacement.chars().peekable();
        while let Some(character) = characters.next() {
            let number =
                characters.next_if(|next| "\\$".contains(character) && next.is_ascii_digit());
            let group = match number.and_then(|digit| digit.to_digit(10)) {
                Some(0) => Some(&*pattern),
                Some(number) => {
                    groups.get(number as usize - 1).map(|range| &pattern[range.clone()])
                }
                None if character == '&' => Some(&*pattern),
                None => {
                    added.push(character);
                    added.extend(characters.next_if(|_| character == '\\'));
                    None
                }
            };
            added.extend(group.filter(|group| group.len() <= MAX_GROUP_BYTES));
        }
        Some(Hunk { removed: literal(&pattern), added: literal(&added) })
    }

    /// The pattern without its anchors and the brackets of its groups, and where each group lies.
    fn without_groups(&self, pattern: &str) -> (String, Vec<std::ops::Range<usize>>) {
        let pattern = pattern.trim_start_matches('^');
        let is_anchored = pattern.ends_with('$') && !pattern.ends_with("\\$");
        let mut characters = pattern[..pattern.len() - usize::from(is_anchored)].chars();
        let mut plain = String::new();
        let mut groups = Vec::new();
        let mut open = Vec::new();
        while let Some(first) = characters.next() {
            let escaped = (first == '\\').then(|| characters.next()).flatten();
            match (escaped.unwrap_or(first), escaped.is_some()) {
                ('(', is_escaped) if is_escaped != self.is_extended => {
                    open.push(groups.len());
                    groups.push(plain.len()..plain.len());
                }
                (')', is_escaped) if is_escaped != self.is_extended => {
                    open.pop().into_iter().for_each(|group| groups[group].end = plain.len());
                }
                ('b' | '<' | '>' | 'Q' | 'E', true) => {}
                _ => plain.extend([first].into_iter().chain(escaped)),
            }
        }
        (plain, groups)
    }
}

/// Takes the text up to the next delimiter that is not escaped.
fn field<'a>(rest: &mut &'a str, delimiter: char) -> &'a str {
    let mut is_escaped = false;
    let end = rest.find(|next| {
        let is_end = next == delimiter && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
        is_end
    });
    let taken;
    (taken, *rest) = end.map_or((*rest, ""), |end| (&rest[..end], &rest[end + 1..]));
    taken
}

fn literal(text: &str) -> String {
    let mut plain = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        plain.push(match (character == '\\').then(|| characters.next()).flatten() {
            Some('n') => '\n',
            Some('t' | 'r' | 's') => ' ',
            escaped => escaped.unwrap_or(character),
        });
    }
    plain
}
