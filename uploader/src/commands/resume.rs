//! `resume` and `handoff`: going on with a session, in its own harness or in any other.

use std::path::{Path, PathBuf};

use clap::Args;
use rookery_protocol::resume::{HandoffRequest, SessionFiles};
use rookery_protocol::text::{counted, visible};
use rookery_protocol::{Agent, Code, ServerScope};
use serde_json::json;

use super::local::{self, ScopeFlag};
use super::{Outcome, query};
use crate::carry::restore::Restore;
use crate::{Result, carry, io_problem, terminal};

#[derive(Args)]
pub struct Resume {
    session: String,
    /// Where to work [default: the session's own folder if it is here, else the current one]
    #[arg(long, short = 'C', value_name = "FOLDER")]
    directory: Option<PathBuf>,
    /// Take this device's copy, where the session went on separately on several
    #[arg(long, value_name = "DEVICE")]
    from: Option<String>,
    /// If an earlier state of it is here, add the later turns to its end
    #[arg(long)]
    append: bool,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Resume {
    pub fn run(self, json: bool) -> Result<()> {
        let client = self.scope.client()?;
        let scope = self.scope.get();
        let session = carry::files(&client, &self.session, self.from.as_deref())?;
        let program = program(&session, local::flag(scope))?;
        let directory = self.directory(&session)?;
        let command = format!("cd {} && {program} {}", word(&directory), word(&session.session_id));
        let restore = Restore {
            client: &client,
            directory: &directory,
            append: self.append,
            command: &command,
        };
        let mut restored = restore.run(&session)?;

        let warnings = &mut restored.warnings;
        warnings.extend(session.warnings.iter().cloned());
        if session.live {
            warnings
                .push("it is still running; what it does from now on is not in this copy".into());
        }
        if let Some(first) = session.directories.first().filter(|it| **it != directory) {
            warnings.push(format!("it began in {first}, so its earlier turns name paths there"));
            if scope == ServerScope::Local {
                warnings.push(format!("see that your rules keep {directory} local too"));
            }
        }
        if !json {
            warnings.iter().for_each(|it| terminal::note(&format!("warning: {}", visible(it))));
            terminal::note(&format!(
                "Restored {}, added to {}, and kept {} already here. Continue with:",
                counted(restored.written.len() as u64, "file"),
                restored.appended.len(),
                restored.kept.len(),
            ));
        }
        let mut data = serde_json::to_value(&restored).unwrap_or_default();
        data["scope"] = json!(scope);
        data["address"] = json!(session.address);
        data["session_id"] = json!(session.session_id);
        data["agent"] = json!(session.agent);
        data["directory"] = json!(directory);
        data["command"] = json!(command);
        terminal::report(json, &data, || command)
    }

    /// With its links followed, which is how the harness will see it.
    fn directory(&self, session: &SessionFiles) -> Result<String> {
        let own =
            session.directories.first().map(Path::new).filter(|it| it.is_absolute() && it.is_dir());
        let chosen = self.directory.as_deref().or(own).unwrap_or(Path::new("."));
        let found = chosen.canonicalize().map_err(io_problem("work in", chosen))?;
        let is_printable = |it: &&str| visible(it) == *it && !it.contains('\n');
        found.to_str().filter(|_| found.is_dir()).filter(is_printable).map(Into::into).ok_or_else(
            || {
                Code::BadRequest.because(
                    format!("{} is no folder whose name can be printed", found.display()),
                    "name another with `--directory`",
                )
            },
        )
    }
}

/// What continues this session, given its id.
fn program(session: &SessionFiles, flag: &str) -> Result<&'static str> {
    let SessionFiles { address, agent, user, .. } = session;
    let handoff =
        format!("`rookery handoff {address}{flag}` writes a brief that any agent can go on from");
    if !session.own {
        let detail = format!("session {address} is {user}'s, and only your own can be resumed");
        return Err(Code::Forbidden.because(detail, handoff));
    }
    let (detail, hint) = match (agent, &session.parent_address, session.main()) {
        (Agent::Claude, None, Some(_)) => return Ok("claude --resume"),
        (Agent::Codex, None, Some(_)) => return Ok("codex resume"),
        (Agent::Claude | Agent::Codex, Some(parent), _) => (
            format!("session {address} is a subagent"),
            format!("`rookery resume {parent}{flag}` restores it with its parent; {handoff}"),
        ),
        (Agent::Claude | Agent::Codex, ..) => (
            format!("the transcript of session {address} is not archived"),
            "run `rookery sync` on its device".into(),
        ),
        _ => (
            format!(
                "only Claude Code and Codex sessions can be resumed, and {address} is from {agent}"
            ),
            handoff,
        ),
    };
    Err(Code::BadRequest.because(detail, hint))
}

/// One word for the shell. Fish reads a backslash even in single quotes, so it goes outside them.
fn word(text: &str) -> String {
    if text.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it)) {
        return text.into();
    }
    let spell = |it| if matches!(it, '\'' | '\\') { format!("'\\{it}'") } else { String::from(it) };
    format!("'{}'", text.chars().map(spell).collect::<String>())
}

#[derive(Args)]
pub struct Handoff {
    /// A session, or `self`
    session: String,
    /// The size of the brief [default: 10000]
    #[arg(long, value_name = "N")]
    max_bytes: Option<u32>,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Handoff {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let Self { session, max_bytes, scope } = self;
        query::ask(scope, "handoff", &HandoffRequest { session, max_bytes }, None, json)
    }
}
