//! The `admin prices` commands.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use rookery_protocol::text::pluralize;
use rookery_protocol::usage::PriceRefresh;
use rookery_protocol::usage::price_list::URL;

use crate::admin::{price_list, settings};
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
    /// Take the latest prices from LiteLLM's public list, and keep those that you set
    Refresh(List),
    /// Print the prices in LiteLLM's public list as a table, and change nothing
    Convert(List),
    /// Go back to the built-in list prices
    Reset,
}

#[derive(Args)]
pub struct List {
    /// The list's URL or file, or `-` for standard input
    #[arg(default_value = URL)]
    source: String,
}

impl Prices {
    pub fn run(self, json: bool) -> Result<()> {
        let table = match self {
            Self::Get => return terminal::print_line(&format!("{:#}", settings::prices()?)),
            Self::Set { file } => settings::set_prices(&file)?,
            Self::Refresh(list) => {
                let refresh = settings::refresh_prices(&list.source)?;
                return output::report(json, &refresh, || describe(&refresh));
            }
            Self::Convert(list) => {
                let table = serde_json::json!(price_list::read(&list.source)?);
                return terminal::print_line(&format!("{table:#}"));
            }
            Self::Reset => settings::reset_prices()?,
        };
        output::report(json, &table, || {
            let models = pluralize(table.models.len() as u64, "model");
            format!("The table prices {models}, as of {}.", table.as_of)
        })
    }
}

fn describe(PriceRefresh { as_of, added, changed, kept }: &PriceRefresh) -> String {
    let added = pluralize(added.len() as u64, "model");
    let changed = pluralize(changed.len() as u64, "price");
    let summary = format!("Added {added} and changed {changed}, as of {as_of}.");
    if kept.is_empty() {
        return summary;
    }
    format!("{summary}\nKept your own prices for {}.", kept.join(", "))
}
