//! `usage`: the server sums and renders, and it is printed here as it comes.

use clap::Args;
use rookery_protocol::Code;
use rookery_protocol::usage::{Dimension, UsageRequest};

use super::filters::FilterFlags;
use super::local::ScopeFlag;
use crate::{Result, terminal};

#[derive(Args)]
pub struct Usage {
    /// Group by any of person, repo, harness, model and day (in UTC) [default: model]
    #[arg(long, value_delimiter = ',', value_name = "GROUPS")]
    by: Vec<Dimension>,
    /// Only this model's replies: an id or a glob
    #[arg(long, value_delimiter = ',')]
    model: Vec<String>,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Usage {
    pub fn run(self, json: bool) -> Result<()> {
        let accept = match (self.csv, json) {
            (true, true) => {
                return Err(
                    Code::BadRequest.because("--csv and --json are both given", "choose one")
                );
            }
            (true, false) => "text/csv",
            (false, true) => "application/json",
            (false, false) => "text/plain",
        };
        let request = UsageRequest { by: self.by, model: self.model, filters: self.filters.into() };
        let client = self.scope.client()?;
        let mut answer = client.read(client.post_for("/v1/query/usage", &request, accept)?)?;
        answer.extend(json.then_some(b'\n'));
        terminal::print(&answer)
    }
}
