//! The `admin prices` commands.

use std::path::PathBuf;

use clap::Subcommand;
use rookery_protocol::text::pluralize;

use crate::admin::settings;
use crate::commands::output;
use crate::error::Result;
use crate::terminal;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Prices {
    /// Print the table as JSON, in US dollars for a million tokens; needs no login
    Get,
    /// Replace it with a JSON file, or with standard input for `-`
    Set { file: PathBuf },
    /// Go back to the built-in list prices
    Reset,
}

impl Prices {
    pub fn run(self, json: bool) -> Result<()> {
        let table = match self {
            Self::Get => return terminal::print_line(&format!("{:#}", settings::prices()?)),
            Self::Set { file } => settings::set_prices(&file)?,
            Self::Reset => settings::reset_prices()?,
        };
        output::report(json, &table, || {
            let models = pluralize(table.models.len() as u64, "model");
            format!("The table prices {models}, as of {}.", table.as_of)
        })
    }
}
