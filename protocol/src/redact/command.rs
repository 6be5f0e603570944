//! Short flags that take a password only when a certain program reads them.

use super::Secret;
use super::cursor::Cursor;
use super::heuristics::{self, SAMPLE_LENGTH};
use super::value::{Threshold, Value, open_quote};

const MAX_COMMAND: usize = 1024;

#[derive(PartialEq)]
enum FlagStyle {
    /// `-pPASSWORD`. After a blank comes something else.
    Attached,
    /// `-p PASSWORD`
    Argument,
    /// `-u USER:PASSWORD`
    AfterUser,
}

pub(super) struct Program {
    /// How its name begins: `mysql` covers `mysqldump`.
    pub name: &'static str,
    flags: &'static [&'static str],
    style: FlagStyle,
}

pub(super) static PROGRAMS: &[Program] = &[
    Program {
        name: "curl",
        flags: &["-u", "-su", "--user", "--proxy-user"],
        style: FlagStyle::AfterUser,
    },
    Program { name: "mysql", flags: &["-p"], style: FlagStyle::Attached },
    Program { name: "mariadb", flags: &["-p"], style: FlagStyle::Attached },
    Program { name: "mongo", flags: &["-p"], style: FlagStyle::Argument },
    Program { name: "redis-cli", flags: &["-a"], style: FlagStyle::Argument },
    Program { name: "sshpass", flags: &["-p"], style: FlagStyle::Argument },
    Program { name: "docker login", flags: &["-p"], style: FlagStyle::Argument },
    Program { name: "az login", flags: &["-p"], style: FlagStyle::Argument },
    Program { name: "sqlcmd", flags: &["-P"], style: FlagStyle::Argument },
    Program { name: "ldapsearch", flags: &["-w"], style: FlagStyle::Argument },
    Program { name: "podman login", flags: &["-p"], style: FlagStyle::Argument },
];

/// Reads the arguments after `program`, as a shell line or as a list of strings.
pub(super) fn scan(start: Cursor, program: &Program, found: &mut Vec<Secret>) {
    let mut cursor = start;
    if !cursor.eat(program.name) || !start.starts_word() {
        return;
    }
    let mut previous = b'a';
    let mut in_single_quotes = false;
    while cursor.at - start.at < MAX_COMMAND {
        if matches!(previous, b' ' | b'\t' | b'"') {
            let argument = program.flags.iter().find_map(|flag| program.argument(cursor, flag));
            if let Some(argument) = argument {
                return found.extend(program.password(argument));
            }
        }
        // The next mention reads on for itself.
        let names_program =
            !previous.is_ascii_alphanumeric() && cursor.rest().starts_with(program.name.as_bytes());
        let Some(char) = cursor.next_char() else { return };
        let ends_command = match char.byte {
            b'\n' => !char.follows_backslash && previous != b'\\' && !in_single_quotes,
            b' ' => b"|;&".contains(&previous) && !in_single_quotes,
            _ => names_program,
        };
        if ends_command {
            return;
        }
        in_single_quotes ^= char.byte == b'\'';
        previous = char.byte;
    }
}

impl Program {
    /// Where the argument of `flag` begins, if that flag is here.
    fn argument<'a>(&self, mut cursor: Cursor<'a>, flag: &str) -> Option<Cursor<'a>> {
        if !cursor.eat(flag) {
            return None;
        }
        if self.style == FlagStyle::Attached {
            return Some(cursor);
        }
        let is_apart = cursor.skip_blanks() || cursor.eat("=");
        let mut listed = cursor;
        if listed.eat("\",") {
            listed.skip_blanks();
            return (listed.peek_byte() == Some(b'"')).then_some(listed);
        }
        (is_apart || flag.len() == 2).then_some(cursor)
    }

    fn password(&self, mut cursor: Cursor) -> Option<Secret> {
        let mut value = Value::read(cursor, Threshold::Anything)?;
        if self.style == FlagStyle::AfterUser {
            open_quote(&mut cursor)?;
            cursor.skip(SAMPLE_LENGTH, |byte| {
                heuristics::is_base64url(byte) || b"@.+/${}\\".contains(&byte)
            });
            value = cursor.eat(":").then(|| value.resumed_at(cursor))?;
        }
        // `docker run mongo -p 27017:27017` publishes a port.
        let is_ports =
            value.sample.iter().all(|byte| byte.is_ascii_digit() || b".:".contains(byte));
        if is_ports && value.sample.contains(&b':') {
            return None;
        }
        value.secret_if(Threshold::Anything, "password")
    }
}
