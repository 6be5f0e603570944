//! Splits a shell script into commands, with what each reads and where it writes.
//!
//! Full parsers reject the broken and cut-off scripts that transcripts hold. This one gives what it
//! understood.

use std::collections::HashMap;

use rookery_protocol::shell::{is_prefix, is_script_flag};

/// Stands in a word for a value that only running the script would tell.
pub const UNKNOWN: char = '\0';
/// No script that a model wrote is longer.
const MAX_SCRIPT_BYTES: usize = 256 * 1024;
const MAX_NESTING: usize = 4;
const MAX_VARIABLE_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub struct Command {
    /// From the program's name on, without quotes.
    pub words: Vec<String>,
    /// A here-document or a here-string.
    pub input: Option<String>,
    pub output: Option<Redirection>,
    /// It reads what the command before it prints.
    pub is_piped: bool,
}

#[derive(Debug)]
pub struct Redirection {
    pub path: String,
    pub appends: bool,
}

impl Command {
    pub fn program(&self) -> &str {
        let name = self.words.first().and_then(|word| word.rsplit('/').next());
        name.unwrap_or_default().trim_end_matches(".exe")
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Git's subcommand, and the arguments after it.
    pub fn git(&self) -> Option<(&str, &[String])> {
        let arguments = (self.program() == "git").then(|| self.arguments())?;
        rookery_protocol::shell::git_subcommand(arguments)
    }
}

/// The commands in a call's text, which in Codex may be JavaScript that runs them.
pub fn commands(text: &str) -> Vec<Command> {
    let calls = ["await tools.exec_command(", "await tools.shell_command("];
    if calls.iter().any(|call| text.contains(call)) {
        crate::script_commands(text).iter().flat_map(|script| parse(script)).collect()
    } else {
        parse(text)
    }
}

fn parse(script: &str) -> Vec<Command> {
    let mut parser = ScriptParser {
        rest: &script[..script.floor_char_boundary(MAX_SCRIPT_BYTES)],
        ..ScriptParser::default()
    };
    parser.list();
    // The options of a tool call follow its command, as `name: value`.
    parser.commands.retain(|command| !command.program().ends_with(':'));
    parser.commands
}

#[derive(Default)]
struct ScriptParser<'a> {
    rest: &'a str,
    commands: Vec<Command>,
    variables: HashMap<String, String>,
    depth: usize,
}

/// A here-document whose text starts after the current line.
struct AwaitedDocument {
    command: usize,
    delimiter: String,
    is_quoted: bool,
}

impl<'a> ScriptParser<'a> {
    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn until(&mut self, end: char) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        taken
    }

    /// Reads to the end of the script, or of the `$(…)` that is open.
    fn list(&mut self) {
        let mut command = Command::default();
        let mut own_document = None;
        let mut documents = Vec::new();
        let mut subshells = 0_usize;
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
            if self.eat("\\\n") {
                continue;
            } else if self.eat("<<<") {
                command.input = Some(self.word());
            } else if self.eat("<<-") || self.eat("<<") {
                let is_quoted = self.rest.trim_start().starts_with(['\'', '"', '\\']);
                own_document = Some((self.word(), is_quoted));
            } else if ["2>>", "2>&", "2>", "1>&", ">&", "<"].iter().any(|sign| self.eat(sign)) {
                self.word();
            } else if let Some(sign) =
                ["&>>", "1>>", ">>", "&>", "1>", ">|", ">"].iter().find(|sign| self.eat(sign))
            {
                command.output =
                    Some(Redirection { path: self.word(), appends: sign.ends_with(">>") });
            } else if self.rest.starts_with('#') {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            } else if self.rest.starts_with(|first| !";&|()\n".contains(first)) {
                let word = self.word();
                self.add_word(&mut command, word);
            } else {
                let separator = if self.eat("||") { Some(';') } else { self.next() };
                documents.extend(own_document.take().map(|(delimiter, is_quoted)| {
                    AwaitedDocument { command: self.commands.len(), delimiter, is_quoted }
                }));
                let is_piped =
                    separator == Some('|') || command.is_piped && command.words.is_empty();
                self.finish(std::mem::replace(
                    &mut command,
                    Command { is_piped, ..Command::default() },
                ));
                match separator {
                    Some('\n') => documents.drain(..).for_each(|awaited| self.document(awaited)),
                    Some('(') => subshells += 1,
                    Some(')') if subshells == 0 && self.depth > 0 => return,
                    Some(')') => subshells = subshells.saturating_sub(1),
                    None => return,
                    _ => {}
                }
            }
        }
    }

    fn add_word(&mut self, command: &mut Command, word: String) {
        if !command.words.is_empty() || !is_prefix(&word) {
            command.words.push(word);
        } else if let Some((name, value)) = word.split_once('=') {
            let value =
                if value.len() > MAX_VARIABLE_BYTES { UNKNOWN.into() } else { value.into() };
            self.variables.insert(name.into(), value);
        }
    }

    fn finish(&mut self, command: Command) {
        match (command.program(), command.arguments()) {
            ("sh" | "bash" | "zsh", [flag, script, ..])
                if is_script_flag(flag) && self.depth < MAX_NESTING =>
            {
                let mut inner =
                    ScriptParser { rest: script, depth: self.depth + 1, ..ScriptParser::default() };
                inner.list();
                self.commands.append(&mut inner.commands);
            }
            _ if command.words.is_empty() && command.output.is_none() => {}
            _ => self.commands.push(command),
        }
    }

    fn document(&mut self, awaited: AwaitedDocument) {
        let mut text = String::new();
        while !self.rest.is_empty() {
            let line = self.until('\n');
            if line.trim() == awaited.delimiter {
                break;
            }
            text.extend([line, "\n"]);
        }
        if !awaited.is_quoted {
            text = text.replace("\\$", "$").replace("\\`", "`").replace("\\\\", "\\");
        }
        if let Some(command) = self.commands.get_mut(awaited.command) {
            command.input = Some(text);
        }
    }

    fn word(&mut self) -> String {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        let mut word = String::new();
        let mut is_quoted = false;
        while is_quoted || !self.rest.starts_with(|next| " \t\r\n;&|()<>".contains(next)) {
            match self.next() {
                None => break,
                Some('"') => is_quoted = !is_quoted,
                Some('\'') if !is_quoted => word += self.until('\''),
                Some('\\') => match self.next() {
                    None | Some('\n') => {}
                    Some(next) if is_quoted && !"$`\"\\".contains(next) => {
                        word.extend(['\\', next])
                    }
                    Some(next) => word.push(next),
                },
                Some('$') if !is_quoted && self.eat("'") => word += &unescape(self.until('\'')),
                Some('$') => word += &self.expansion(),
                Some('`') => {
                    self.until('`');
                    word.push(UNKNOWN);
                }
                Some(character) => word.push(character),
            }
        }
        word
    }

    /// The value of what follows a `$`.
    fn expansion(&mut self) -> String {
        if self.depth < MAX_NESTING && self.eat("(") {
            let start = self.commands.len();
            self.depth += 1;
            self.list();
            self.depth -= 1;
            return match &self.commands[start..] {
                [Command { words, input: Some(text), .. }] if words == &["cat"] => {
                    text.trim_end_matches('\n').into()
                }
                _ => UNKNOWN.into(),
            };
        }
        let name = if self.eat("{") {
            self.until('}')
        } else {
            let end = self.rest.find(|next: char| !next.is_ascii_alphanumeric() && next != '_');
            let name;
            (name, self.rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
            name
        };
        match self.variables.get(name) {
            Some(value) => value.clone(),
            None if name.is_empty() => "$".into(),
            None => UNKNOWN.into(),
        }
    }
}

/// Resolves the backslash escapes that `printf`, Python and JavaScript share.
pub fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => plain.push(character),
            Some('n') => plain.push('\n'),
            Some('t') => plain.push('\t'),
            Some('r' | '\n') => {}
            Some(next @ ('\\' | '\'' | '"' | '`')) => plain.push(next),
            Some(next) => plain.extend(['\\', next]),
        }
    }
    plain
}
