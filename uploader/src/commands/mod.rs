//! The command line.

mod admin;
mod doctor;
mod enroll;
mod filters;
mod grep;
mod login;
mod query;
mod setup;
mod status;
mod sync;
mod token;

use clap::{CommandFactory, Parser, Subcommand};
use rookery_protocol::Agent;

use crate::Result;

const EXAMPLES: &str = "\
Examples:
  rookery search why did we drop the retry queue
  rookery grep -F 'connection reset' --repo . --since 7d
  rookery read k3f9x2m/41:7

Exit status: 0 complete, even if empty; 1 error; 2 wrong usage; 3 incomplete.";

/// Your team's coding-agent history: ship it, search it, read it.
#[derive(Parser)]
#[command(name = "rookery", version, after_help = EXAMPLES)]
pub struct Cli {
    /// Print JSON; an error goes to standard error as JSON too
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find lines that match a regex, newest first
    Grep(grep::Grep),
    /// Find the messages that best answer some words
    Search(query::Search),
    /// List sessions with their digests, newest first
    Sessions(query::Sessions),
    /// Read a message with its neighbours, or a session
    Read(query::Read),
    /// Print the archived bytes of a session's file
    Raw(query::Raw),
    /// List the records that parsing could not use
    Diagnostics(query::Diagnostics),
    /// Join a server with a single-use token
    Enroll(enroll::Enroll),
    /// Install the plugins into your harnesses, and the daemon as a service
    Setup(setup::Setup),
    /// Print the skill that teaches an agent to use Rookery
    Skill,
    /// Ship whatever is new, once
    Sync(sync::Sync),
    /// Ship continuously; `setup` runs it as a service
    Daemon,
    /// Look for faults, and name the fix for each
    Doctor,
    /// Show how far this device's history has come
    Status,
    /// Serve MCP on standard input and output, for an agent
    Mcp {
        /// The harness that starts it
        #[arg(long)]
        agent: Option<Agent>,
    },
    /// Take a harness's hook event on standard input; always exits 0
    Hook {
        #[arg(long)]
        agent: Agent,
    },
    /// Tokens for CI jobs and sandboxes
    #[command(subcommand)]
    Token(token::Token),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Log in with your password, for the admin commands
    Login(login::Login),
    /// End that login
    Logout,
    /// Administer the organization
    #[command(subcommand)]
    Admin(admin::Admin),
}

pub enum Outcome {
    Complete,
    Incomplete,
}

impl Cli {
    pub fn run(self) -> Result<Outcome> {
        let json = self.json;
        match self.command {
            Command::Grep(grep) => return grep.run(json),
            Command::Search(search) => return search.run(json),
            Command::Sessions(sessions) => return sessions.run(json),
            Command::Read(read) => return read.run(json),
            Command::Diagnostics(diagnostics) => return diagnostics.run(json),
            Command::Raw(raw) => raw.run(),
            Command::Enroll(enroll) => enroll.run(json),
            Command::Setup(setup) => setup.run(json),
            Command::Skill => crate::terminal::print(crate::setup::SKILL.as_bytes()),
            Command::Sync(sync) => sync.run(json),
            Command::Status => status::run(json),
            Command::Daemon => crate::daemon::run(),
            Command::Doctor => doctor::run(json),
            Command::Mcp { agent } => crate::mcp::relay(agent),
            Command::Hook { agent } => {
                crate::hook::run(&[agent.to_string()]);
                Ok(())
            }
            Command::Token(token) => token.run(json),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "rookery", &mut script);
                crate::terminal::print(&script)
            }
            Command::Login(login) => login.run(json),
            Command::Logout => login::log_out(json),
            Command::Admin(admin) => admin.run(json),
        }?;
        Ok(Outcome::Complete)
    }
}
