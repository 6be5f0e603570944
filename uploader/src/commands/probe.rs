//! The `probe` command.

use std::time::Duration;

use rookery_protocol::Agent;

use super::output;
use crate::error::Result;
use crate::probe;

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
        output::checks(&probe::run(self.agent, self.timeout, self.yes)?, json)
    }
}
