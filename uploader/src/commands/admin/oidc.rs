//! `admin oidc`.

use clap::Subcommand;
use rookery_protocol::oidc::{Provider, ProviderChange};
use rookery_protocol::text::visible;
use ureq::http::Method;

use crate::client::Client;
use crate::{Result, terminal};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Oidc {
    /// Show the provider
    Get,
    /// Set it; register SERVER/v1/oidc/callback there as the redirect URL
    Set {
        /// The issuer's URL, exactly as the provider spells it
        issuer: String,
        client_id: String,
        /// Read the client secret from standard input [default: keep it]
        #[arg(long)]
        secret_stdin: bool,
        /// Refuse passwords; needs a login made with `login --sso`
        #[arg(long)]
        required: bool,
    },
    /// Go back to passwords alone
    Remove,
}

impl Oidc {
    pub fn run(self, client: &Client, json: bool) -> Result<()> {
        const ROUTE: &str = "/v1/admin/oidc";
        let provider: Option<Provider> = match self {
            Self::Get => client.get(ROUTE)?,
            Self::Set { issuer, client_id, secret_stdin, required } => {
                let client_secret = secret_stdin.then(terminal::piped_in_password).transpose()?;
                client.ask(
                    Method::PUT,
                    ROUTE,
                    &ProviderChange { issuer, client_id, client_secret, required },
                )?
            }
            Self::Remove => {
                client.change(Method::DELETE, ROUTE, &())?;
                return terminal::done(
                    json,
                    "Removed. Whoever has no password needs `rookery admin users reset`.",
                );
            }
        };
        terminal::report(json, &provider, || match &provider {
            None => "There is no provider.".into(),
            Some(Provider { issuer, client_id, has_secret, required }) => format!(
                "Sign-in through {} is {}, as the client `{}`, {} a secret.",
                visible(issuer),
                if *required { "required" } else { "optional" },
                visible(client_id),
                if *has_secret { "with" } else { "without" },
            ),
        })
    }
}
