//! `rookery`: does only what needs the device. The server decides and remembers.

mod address;
mod caller;
mod carry;
mod check;
mod client;
mod cloud;
mod commands;
mod daemon;
mod discover;
mod enrollment;
mod external;
mod flow;
mod gate;
mod git;
mod group;
mod home;
mod hook;
mod mcp;
mod personal;
mod probe;
mod process;
mod sending;
mod setup;
mod sync;
mod terminal;
mod trace;
mod unpack;
mod upgrade;
mod wake;

use std::process::ExitCode;

use clap::Parser;
use rookery_protocol::{Code, Problem};

use crate::commands::{Cli, Outcome};

type Result<T, E = Problem> = std::result::Result<T, E>;

fn main() -> ExitCode {
    let arguments: Vec<String> =
        std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    if let [first, rest @ ..] = &arguments[..]
        && first == "hook"
        && !rest.iter().any(|it| it == "--help" || it == "-h")
    {
        hook::run(rest);
        return ExitCode::SUCCESS;
    }
    let cli = Cli::parse();
    let json = cli.json;
    match cli.run() {
        Ok(Outcome::Complete) => ExitCode::SUCCESS,
        Ok(Outcome::Incomplete) => ExitCode::from(3),
        Err(problem) => {
            let as_json = serde_json::to_string(&problem).ok().filter(|_| json);
            terminal::note(&as_json.unwrap_or_else(|| problem.to_text()));
            ExitCode::FAILURE
        }
    }
}

/// For `map_err`: says what was being done to which file.
fn io_problem<E: std::fmt::Display>(
    doing: &str,
    path: &std::path::Path,
) -> impl FnOnce(E) -> Problem {
    move |cause| {
        let detail = format!("cannot {doing} {}: {cause}", path.display());
        Code::Io.because(
            detail,
            "check that the file is whole and accessible, and that the disk has room",
        )
    }
}
