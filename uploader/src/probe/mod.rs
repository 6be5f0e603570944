//! `rookery probe`: messages with the person's own harness and model, on a private bus.

mod bus;
mod harness;
pub mod scratch;
mod trial;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rookery_protocol::{Agent, Code};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub use harness::Harness;

use self::bus::Bus;
use self::scratch::Scratch;
use self::trial::Trial;
use crate::check::Check;
use crate::setup::Plan;
use crate::{Result, io_problem, terminal};

pub const AGENTS: [Agent; 4] = [Agent::Claude, Agent::Codex, Agent::Opencode, Agent::Gemini];

pub fn names() -> String {
    AGENTS.map(Agent::as_str).join(", ")
}

/// Turns Ctrl-C into an error, on whose way out everything is stopped and removed.
struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    fn catch() -> Result<Self> {
        let flag = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, flag.clone())
                .map_err(io_problem("catch", Path::new("signals")))?;
        }
        Ok(Self(flag))
    }

    fn check(&self) -> Result<()> {
        match self.0.load(Ordering::SeqCst) {
            true => Err(Code::Unavailable.because("the probe was interrupted", "run it again")),
            false => Ok(()),
        }
    }
}

pub fn run(harnesses: &[Harness], timeout: Duration) -> Result<Vec<Check>> {
    let interrupt = Interrupt::catch()?;
    let mut checks = Vec::new();
    // Each has a bus of its own, so that none can take what was left for another.
    for harness in harnesses {
        let scratch = Scratch::create()?;
        // No turn is spent on one that cannot pass, or whose `rookery` might not keep to the probe.
        let obstacles = Plan::new(vec![harness.agent], false, timeout)?.obstacles_in(&scratch.work);
        if !obstacles.is_empty() {
            checks.extend(obstacles);
            continue;
        }
        terminal::note(&format!("Probing {}...", harness.agent));
        let bus = Bus::start(&scratch)?;
        let trial = Trial { harness, bus: &bus, scratch: &scratch, interrupt: &interrupt, timeout };
        checks.extend(trial.run()?);
    }
    Ok(checks)
}
