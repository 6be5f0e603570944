//! Tests messaging with the user's own harness and model, on a private server.

mod bus;
mod harness;
mod scenario;
pub mod scratch;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rookery_protocol::{Agent, Code};

use self::bus::PrivateBus;
use self::harness::HeadlessHarness;
use self::scenario::Scenario;
use self::scratch::ProbeFolder;
use crate::check::Check;
use crate::error::{Result, io_problem};
use crate::setup::SetupPlan;
use crate::{platform, subprocess, terminal};

const AGENTS: [Agent; 4] = [Agent::Claude, Agent::Codex, Agent::Opencode, Agent::Gemini];

fn names() -> String {
    AGENTS.map(Agent::as_str).join(", ")
}

/// Turns Ctrl-C into an error, so that everything is stopped and removed as the error propagates.
struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    fn catch() -> Result<Self> {
        platform::catch_interrupts().map(Self).map_err(io_problem("catch", Path::new("signals")))
    }

    fn check(&self) -> Result<()> {
        match self.0.load(Ordering::SeqCst) {
            true => Err(Code::Unavailable.because("the probe was interrupted", "run it again")),
            false => Ok(()),
        }
    }
}

/// Probes these harnesses, or each that is installed, once the user agrees to the cost.
pub fn run(mut agents: Vec<Agent>, timeout: Duration, yes: bool) -> Result<Vec<Check>> {
    if agents.is_empty() {
        agents.extend(AGENTS.iter().filter(|agent| subprocess::find(agent.as_str()).is_some()));
    }
    if agents.is_empty() {
        let detail = format!("none of {} is on PATH", names());
        return Err(Code::NotFound.because(detail, "install one, and run `rookery setup`"));
    }
    agents.sort();
    agents.dedup();
    let harnesses = agents.iter().map(|agent| HeadlessHarness::find(*agent));
    let harnesses = harnesses.collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = agents.iter().map(|agent| agent.as_str()).collect();
    terminal::note(&format!(
        "This starts a private server on loopback, and runs {} in a scratch folder with your own \
             login and model.\nIt costs two short turns of each, which your provider may charge for. \
             No setting changes, and your team sees nothing of it.",
        names.join(", ")
    ));
    terminal::confirm("Go on?", yes)?;
    probe_each(&harnesses, timeout)
}

fn probe_each(harnesses: &[HeadlessHarness], timeout: Duration) -> Result<Vec<Check>> {
    let interrupt = Interrupt::catch()?;
    let mut checks = Vec::new();
    // Each has a bus of its own, so that none can take what was left for another.
    for harness in harnesses {
        let scratch = ProbeFolder::create()?;
        // No paid turn is spent on a harness that cannot pass, or whose plugin runs another
        // `rookery` that might use the real servers.
        let obstacles =
            SetupPlan::new(vec![harness.agent], false, timeout)?.blockers_in(&scratch.work);
        if !obstacles.is_empty() {
            checks.extend(obstacles);
            continue;
        }
        terminal::note(&format!("Probing {}...", harness.agent));
        let bus = PrivateBus::start(&scratch)?;
        let scenario =
            Scenario { harness, bus: &bus, scratch: &scratch, interrupt: &interrupt, timeout };
        checks.extend(scenario.run()?);
    }
    Ok(checks)
}
