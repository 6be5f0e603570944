//! Standard output carries data alone; everything else goes to standard error.

use std::io::{self, BufRead, ErrorKind, IsTerminal, Read, Write};

use rookery_protocol::identity::piped_password;
use rookery_protocol::{Code, Problem};

use crate::Result;

pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        written => written.map_err(|error| {
            Code::Io.because(format!("cannot print: {error}"), "check the free space")
        }),
    }
}

pub fn print_line(line: &str) -> Result<()> {
    print(format!("{line}\n").as_bytes())
}

/// Prints a command's result in the form that was asked for.
pub fn report(
    json: bool,
    data: &impl serde::Serialize,
    text: impl FnOnce() -> String,
) -> Result<()> {
    print_line(&if json { serde_json::to_string(data).unwrap_or_default() } else { text() })
}

/// For a command whose only result is that it worked.
pub fn done(json: bool, said: &str) -> Result<()> {
    report(json, &serde_json::json!({}), || said.into())
}

pub fn ask(question: &str) -> String {
    let _ = write!(io::stderr(), "{question} ");
    let mut answer = String::new();
    let _ = io::stdin().read_line(&mut answer);
    answer.trim().into()
}

pub fn confirm(question: &str, already: bool) -> Result<()> {
    if already
        || (is_attended() && ask(&format!("{question} [y/N]")).to_lowercase().starts_with('y'))
    {
        return Ok(());
    }
    Err(Code::BadRequest.because(
        "this was not confirmed, so nothing was done",
        "answer y at a terminal, or pass `--yes`",
    ))
}

pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The next line of standard input.
pub fn piped_in_password() -> Result<String> {
    let mut piped = String::new();
    io::stdin().lock().take(64 * 1024).read_line(&mut piped).map_err(unreadable)?;
    Ok(piped_password(&piped).into())
}

pub fn ask_password(prompt: &str) -> Result<String> {
    if !is_attended() {
        let hint = "run this at a terminal, or pipe it in with `--password-stdin`";
        return Err(Code::PasswordRequired.because("a password is needed", hint));
    }
    rpassword::prompt_password(prompt).map_err(unreadable)
}

pub fn ask_new_password() -> Result<String> {
    let password = ask_password("Choose a password: ")?;
    if password != ask_password("Again: ")? {
        return Err(Code::BadRequest.because("the two passwords differ", "try again"));
    }
    Ok(password)
}

fn unreadable(error: io::Error) -> Problem {
    Code::Io.because(format!("cannot read the password: {error}"), "give it as one line of UTF-8")
}
