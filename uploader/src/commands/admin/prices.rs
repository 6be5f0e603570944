//! `admin prices`.

use std::path::PathBuf;

use clap::Subcommand;
use rookery_protocol::text::counted;
use rookery_protocol::usage::PriceTable;
use ureq::http::Method;

use super::policy::read_document;
use crate::client::Client;
use crate::{Result, terminal};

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
    pub fn run(self, client: &Client, json: bool) -> Result<()> {
        const ROUTE: &str = "/v1/admin/prices";
        let table: PriceTable = match self {
            Self::Get => {
                let table: serde_json::Value = client.get("/v1/prices")?;
                return terminal::print_line(&format!("{table:#}"));
            }
            Self::Set { file } => {
                let sent = client.send(Method::PUT, ROUTE, &[], &read_document(&file)?[..])?;
                client.parse(client.checked(sent)?)?
            }
            Self::Reset => client.ask(Method::DELETE, ROUTE, &())?,
        };
        terminal::report(json, &table, || {
            let models = counted(table.models.len() as u64, "model");
            format!("The table prices {models}, as of {}.", table.as_of)
        })
    }
}
