//! Handles a harness's hook event. A hook must never hurt its harness, so it exits with 0 within a
//! second, whatever happens.

mod delivery;
mod flow;
mod input;
mod markers;
mod standalone;

use std::io::Read;
use std::sync::mpsc;
use std::time::Duration;

use rookery_protocol::Agent;

use self::delivery::Delivery;
use self::input::HookInput;
use self::markers::SessionMarkers;
use crate::event::SessionEvent;
use crate::flow::validation::ShellCommand;
use crate::trace::reflog;
use crate::{files, ipc, terminal};

const TIMEOUT: Duration = Duration::from_millis(700);
const MAX_INPUT_BYTES: u64 = 64 * 1024 * 1024;

/// Takes the arguments after `hook`. They are not left to the usual parser, whose exit status for a
/// mistake would block the person's prompt.
pub fn run(arguments: &[String]) {
    let named =
        arguments.iter().map(|argument| argument.strip_prefix("--agent=").unwrap_or(argument));
    let Some(agent) = named.filter_map(|name| name.parse::<Agent>().ok()).next() else {
        return terminal::note("rookery hook needs `--agent NAME`");
    };
    std::panic::set_hook(Box::new(|_| {}));
    let (working, done) = mpsc::channel::<()>();
    let _ = std::thread::Builder::new().spawn(move || (handle(agent), working));
    let _ = done.recv_timeout(TIMEOUT);
}

fn handle(agent: Agent) -> Option<()> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes).ok()?;
    let text = files::lossy_text(&bytes);
    let mut input: HookInput = serde_json::from_str(&text).ok()?;
    // Devin names its directory only in the environment.
    input.cwd = input.cwd.or_else(|| std::env::var("DEVIN_PROJECT_DIR").ok());
    if let Some(reply) =
        input.reply_confining_reviewer(agent).or_else(|| input.reply_naming_caller(agent))
    {
        let _ = terminal::print_line(&reply.to_string());
    }
    input.save_call_context(agent);
    let event = input.event(agent)?;
    if let Some(shell) = input.shell() {
        watch_commits(&input, &event, &shell);
        input.watch_validation(agent, &shell);
    }
    let markers = SessionMarkers::of(&event);
    markers.update(&input);
    let delivery_point = input.delivery_point().filter(|_| !markers.may_be_in_subagent(&input));
    let delivery = delivery_point.map(|delivery_point| Delivery {
        event: &event,
        name: input.name(),
        delivery_point,
        markers,
    });
    let has_daemon = match &delivery {
        Some(delivery) => ipc::send_event_and_check_mail(&event)
            .map(|pending| delivery.with_daemon(pending))
            .is_some(),
        None => ipc::send_event(&event),
    };
    if !has_daemon {
        standalone::handle(&event, delivery.as_ref());
    }
    Some(())
}

fn watch_commits(input: &HookInput, event: &SessionEvent, shell: &ShellCommand) -> Option<()> {
    match reflog::may_commit(&shell.command).then(|| input.is_before_tool())? {
        true => reflog::before(&event.session_id, &shell.directory),
        false => reflog::after(event.agent, &event.session_id, &shell.command),
    }
}
