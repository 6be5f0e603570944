//! The `token` command.

use clap::Subcommand;
use rookery_protocol::identity::MintRequest;
use serde_json::json;

use super::output;
use crate::account;
use crate::error::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Token {
    /// Print a value for ROOKERY_TOKEN, with which a CI job or a sandbox needs no enrollment
    Mint {
        /// The device name that its sessions appear under
        #[arg(long, default_value = "ci")]
        name: String,
        /// upload, read or bus [default: upload,read]
        #[arg(long, value_delimiter = ',')]
        scope: Vec<rookery_protocol::identity::Scope>,
        /// How long it lasts, such as 90m or 12h [default: 1h]
        #[arg(long, value_name = "DURATION", value_parser = super::durations::seconds)]
        ttl: Option<u32>,
    },
}

impl Token {
    pub fn run(self, json: bool) -> Result<()> {
        let Self::Mint { name, scope, ttl } = self;
        let request = MintRequest { device_name: name, scopes: scope, ttl_seconds: ttl };
        let (token, expires_at) = account::mint_token(&request)?;
        output::report(json, &json!({ "token": token, "expires_at": expires_at }), || token.clone())
    }
}
