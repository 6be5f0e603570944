//! `rookery hook`. It must never hurt its harness: it exits 0 whatever happens, within a second.

mod alone;
mod delivery;
mod event;
mod flow;
mod marks;

use std::io::Read;
use std::sync::mpsc;
use std::time::Duration;

use rookery_protocol::Agent;

pub use alone::UNATTENDED_SECONDS;
pub use event::Event;

use self::delivery::Delivery;
use self::event::Input;
use self::marks::Marks;
use crate::flow::capture::Shell;
use crate::trace::hooked;
use crate::{daemon, terminal};

const TIMEOUT: Duration = Duration::from_millis(700);
const LARGEST_INPUT: u64 = 64 * 1024 * 1024;

/// Takes the arguments after `hook`. They are not left to the usual parser, whose exit status for a
/// mistake would block the person's prompt.
pub fn run(arguments: &[String]) {
    let named = arguments.iter().map(|it| it.strip_prefix("--agent=").unwrap_or(it));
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
    std::io::stdin().take(LARGEST_INPUT).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let mut input: Input = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    // Devin names its directory only in the environment.
    input.cwd = input.cwd.or_else(|| std::env::var("DEVIN_PROJECT_DIR").ok());
    if let Some(reply) =
        input.reply_confining_reviewer(agent).or_else(|| input.reply_naming_caller(agent))
    {
        let _ = terminal::print_line(&reply.to_string());
    }
    input.note_whereabouts(agent);
    let event = input.event(agent)?;
    if let Some(shell) = input.shell() {
        watch_commits(&input, &event, &shell);
        input.watch_validation(agent, &shell);
    }
    let marks = Marks::of(&event);
    marks.note(&input);
    let opening = input.opening().filter(|_| !marks.may_be_in_subagent(&input));
    let delivery =
        opening.map(|opening| Delivery { event: &event, name: input.name(), opening, marks });
    let has_daemon = match &delivery {
        Some(delivery) => daemon::ask(&event).map(|news| delivery.on(news)).is_some(),
        None => daemon::tell(&event),
    };
    if !has_daemon {
        alone::handle(&event, delivery.as_ref());
    }
    Some(())
}

fn watch_commits(input: &Input, event: &Event, shell: &Shell) -> Option<()> {
    match hooked::may_commit(&shell.command).then(|| input.is_before_tool())? {
        true => hooked::before(&event.session_id, &shell.directory),
        false => hooked::after(event.agent, &event.session_id, &shell.command),
    }
}
