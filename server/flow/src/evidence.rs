//! Finds an armed command in the archived transcript: the first shell command after the call whose
//! answer armed it.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_history::messages::Messages;
use rookery_protocol::flow::Validation;
use rookery_protocol::{Kind, text};
use rookery_transcript::Effect;
use rookery_transcript::block::Entry;

use crate::machine::Archived;
use crate::render::armed_line;

const MAX_MESSAGES_BACK: usize = 5000;
/// How Codex says that a command outlives its call. Later calls poll it by the number that follows.
const STILL_RUNNING: &str = "Process running with session ID ";

pub async fn find(tx: &mut TenantTx, armed: &Validation) -> Result<Option<Archived>> {
    let query = sqlx::query_as(
        "select id, short_id, coalesce(cwd, '') from sessions
         where id = any((select session_tree(array[id]) from sessions where org_id = current_org() and short_id = $1)::bigint[])
         order by parent_id is not null, last_activity_at desc nulls last limit 16",
    );
    let sessions: Vec<(SessionId, String, String)> =
        query.bind(&armed.session).fetch_all(tx.conn()).await?;
    for (session, short_id, cwd) in sessions {
        let since = since_arming(tx, session, armed).await?;
        if let Some((command, result)) = first_command(&since) {
            let rest = command.trim_start().strip_prefix(&armed.command);
            // Codex's hooks do not say where a command runs.
            let is_elsewhere = |line: &str| {
                line.strip_prefix("workdir: ")
                    .is_some_and(|it| ![".", &cwd].contains(&it.trim_end_matches('/')))
            };
            let rest = rest.filter(|it| !it.lines().any(is_elsewhere));
            return Ok(Some(Archived {
                address: format!("{short_id}/{}", result.number),
                // The call's other arguments follow on lines of their own.
                is_armed_command: rest.is_some_and(|it| {
                    it.trim_start_matches(' ').lines().next().is_none_or(str::is_empty)
                }),
                exit_code: result.outcome.exit_code,
                failed: result.outcome.failed,
            }));
        }
    }
    Ok(None)
}

/// Calls and results, oldest first. A replay can repeat the arming after the command has run.
async fn since_arming(
    tx: &mut TenantTx,
    session: SessionId,
    armed: &Validation,
) -> Result<Vec<(Entry, String)>> {
    let mut messages = Messages::of(tx, session).await?;
    let line = armed_line(&armed.id);
    let mut since = Vec::<(Entry, String)>::new();
    let mut arming_call = None;
    for position in (0..messages.order.len()).rev().take(MAX_MESSAGES_BACK) {
        let Some((entry, text)) = messages.at(tx, position).await? else { continue };
        if Some(entry.number) == arming_call
            && since.iter().any(|(it, _)| it.effects.contains(&Effect::Ran))
        {
            since.reverse();
            return Ok(since);
        }
        let is_arming = entry.tool.as_ref().is_some_and(|it| it.ends_with("flow_validation_start"));
        if is_arming && entry.kind == Kind::ToolResult && text.contains(&line) {
            arming_call = entry.call;
        } else if entry.tool.is_some() && !entry.superseded {
            let kept = if entry.kind == Kind::ToolCall { armed.command.len() + 4096 } else { 256 };
            since.push((entry.clone(), text::prefix(text, kept).into()));
        }
    }
    Ok(Vec::new())
}

/// Its text, and the result that tells how it ended.
fn first_command(messages: &[(Entry, String)]) -> Option<(&str, &Entry)> {
    let result_of = |call: &Entry| messages.iter().rfind(|(it, _)| it.call == Some(call.number));
    let (call, command) = messages.iter().find(|(it, _)| it.effects.contains(&Effect::Ran))?;
    let (result, output) = result_of(call)?;
    let process = output.lines().find_map(|line| line.strip_prefix(STILL_RUNNING));
    let Some(process) = process.filter(|_| result.outcome.exit_code.is_none()) else {
        return Some((command, result));
    };
    let polls = messages.iter().filter(|(it, text)| {
        it.kind == Kind::ToolCall
            && text.lines().any(|line| line.strip_prefix("session_id: ") == Some(process))
    });
    let mut results = polls.filter_map(|(poll, _)| result_of(poll));
    results.find(|(it, _)| it.outcome.exit_code.is_some()).map(|(end, _)| (command.as_str(), end))
}

#[cfg(test)]
mod tests {
    use rookery_transcript::Outcome;

    use super::*;

    #[test]
    fn a_command_that_outlives_its_call_ends_with_its_last_poll() {
        let message = |number: u32, exit_code, text: &str| {
            let call = number.is_multiple_of(2).then_some(number - 1);
            let entry = Entry {
                number,
                kind: if call.is_some() { Kind::ToolResult } else { Kind::ToolCall },
                time: 0,
                tool: None,
                call,
                outcome: Outcome { failed: false, exit_code },
                effects: if number == 1 { vec![Effect::Ran] } else { Vec::new() },
                copied: false,
                superseded: false,
                echo: false,
                first_text: 0,
                origin: Default::default(),
            };
            (entry, text.to_owned())
        };
        let messages = [
            message(1, None, "make check"),
            message(2, None, "Wall time: 10 seconds\nProcess running with session ID 7\nOutput:"),
            message(3, None, "session_id: 70"),
            message(4, Some(0), ""),
            message(5, None, "session_id: 7"),
            message(6, Some(2), ""),
        ];
        assert!(first_command(&messages[..5]).is_none());
        assert_eq!(first_command(&messages).map(|(_, end)| end.number), Some(6));
    }
}
