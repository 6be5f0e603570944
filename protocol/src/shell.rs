//! Just enough of the shell's grammar to tell a command that runs from one that is only quoted.
//!
//! Crates that split shell words know neither operators nor here-documents, and full parsers reject
//! the broken and cut-off scripts that transcripts hold.

/// Words that may stand before the name of the program.
const PREFIXES: &[&str] = &[
    "!", "{", "if", "then", "else", "do", "time", "env", "command", "exec", "sudo", "nohup", "rtk",
    "timeout",
];

/// Whether this flag makes a shell run the next word.
pub fn is_script_flag(flag: &str) -> bool {
    matches!(flag, "-c" | "-lc" | "-ic" | "-Command" | "/c")
}

/// The simple commands of a script, each as its words from the program's name on.
pub fn commands(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut characters = code_lines(script).flat_map(|line| line.chars().chain(['\n']));
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => word.extend(characters.next().filter(|next| *next != '\n')),
            (None, '"' | '\'') => quote = Some(character),
            (None, ' ' | '\t') => end_word(&mut word, &mut words),
            (None, '#' | ';' | '&' | '|' | '(' | ')' | '`' | '\n')
                if character != '#' || word.is_empty() =>
            {
                if character == '#' {
                    characters.find(|next| *next == '\n');
                }
                end_word(&mut word, &mut words);
                commands.extend((!words.is_empty()).then(|| std::mem::take(&mut words)));
            }
            _ => word.push(character),
        }
    }
    commands.push(words);
    commands
}

/// Whether a word at the start of a command stands before the name of the program.
pub fn is_prefix(word: &str) -> bool {
    PREFIXES.contains(&word)
        || word.contains('=')
        || word.starts_with(|first: char| first.is_ascii_digit())
}

/// Splits git's arguments into its subcommand and the arguments of that.
pub fn git_subcommand<Word: AsRef<str>>(mut arguments: &[Word]) -> Option<(&str, &[Word])> {
    loop {
        let (first, rest) = arguments.split_first()?;
        arguments = match first.as_ref() {
            "-C" | "-c" | "--git-dir" | "--work-tree" => rest.get(1..)?,
            option if option.starts_with('-') => rest,
            subcommand => return Some((subcommand, rest)),
        };
    }
}

fn end_word(word: &mut String, words: &mut Vec<String>) {
    let word = std::mem::take(word);
    if !(word.is_empty() || words.is_empty() && is_prefix(&word)) {
        words.push(word);
    }
}

/// The lines that are not the body of a here-document.
fn code_lines(script: &str) -> impl Iterator<Item = &str> {
    let mut delimiter = None;
    script.lines().filter(move |line| {
        let is_code = delimiter.is_none();
        delimiter = match delimiter {
            Some(end) => (line.trim() != end).then_some(end),
            None => here_document_delimiter(line),
        };
        is_code
    })
}

fn here_document_delimiter(line: &str) -> Option<&str> {
    let rest = line.split_once("<<")?.1.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let name =
        rest.split(|character: char| !character.is_alphanumeric() && character != '_').next()?;
    name.starts_with(char::is_alphabetic).then_some(name)
}
