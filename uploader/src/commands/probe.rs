//! `rookery probe`.

use std::time::Duration;

use rookery_protocol::{Agent, Code};

use crate::setup::program;
use crate::{Result, check, probe, terminal};

#[derive(clap::Args)]
pub struct Probe {
    /// Only this harness; may be repeated [default: each one that is installed]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    agent: Vec<Agent>,
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// How long each turn may take
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = super::durations::timeout)]
    timeout: Duration,
}

impl Probe {
    pub fn run(self, json: bool) -> Result<()> {
        let mut agents = self.agent;
        if agents.is_empty() {
            agents.extend(probe::AGENTS.iter().filter(|it| program::find(it.as_str()).is_some()));
        }
        if agents.is_empty() {
            let detail = format!("none of {} is on PATH", probe::names());
            return Err(Code::NotFound.because(detail, "install one, and run `rookery setup`"));
        }
        agents.sort();
        agents.dedup();
        let harnesses = agents.iter().map(|it| probe::Harness::find(*it));
        let harnesses = harnesses.collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = agents.iter().map(|it| it.as_str()).collect();
        terminal::note(&format!(
            "This starts a private server on loopback, and runs {} in a scratch folder with your own \
             login and model.\nIt costs two short turns of each, which your provider may charge for. \
             No setting changes, and your team sees nothing of it.",
            names.join(", ")
        ));
        terminal::confirm("Go on?", self.yes)?;
        check::report(&probe::run(&harnesses, self.timeout)?, json)
    }
}
