//! The `admin oidc` commands.

use clap::Subcommand;
use rookery_protocol::oidc::{Provider, ProviderChange};
use rookery_protocol::text::visible;

use crate::admin::settings;
use crate::commands::output;
use crate::error::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Oidc {
    /// Show the provider
    Get,
    /// Set it; register SERVER/v1/oidc/callback/ORG there as the redirect URL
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
        /// Believe addresses that it does not call verified; only if nobody can choose their own there
        #[arg(long)]
        trust_email: bool,
        /// Admit only accounts of this Google Workspace domain
        #[arg(long, value_name = "DOMAIN")]
        hosted_domain: Option<String>,
    },
    /// Go back to passwords alone
    Remove,
}

impl Oidc {
    pub fn run(self, json: bool) -> Result<()> {
        let provider = match self {
            Self::Get => settings::provider()?,
            Self::Set { issuer, client_id, secret_stdin, required, trust_email, hosted_domain } => {
                let change = ProviderChange {
                    issuer,
                    client_id,
                    client_secret: None,
                    required,
                    trust_email,
                    hosted_domain,
                };
                settings::set_provider(change, secret_stdin)?
            }
            Self::Remove => {
                settings::remove_provider()?;
                return output::done(
                    json,
                    "Removed. Whoever has no password needs `rookery admin users reset`.",
                );
            }
        };
        output::report(json, &provider, || {
            provider.as_ref().map_or("There is no provider.".into(), describe)
        })
    }
}

fn describe(provider: &Provider) -> String {
    let mut lines = vec![
        format!(
            "Sign-in through {} is {}, as the client `{}`, {} a secret.",
            visible(&provider.issuer),
            if provider.required { "required" } else { "optional" },
            visible(&provider.client_id),
            if provider.has_secret { "with" } else { "without" },
        ),
        format!("Its redirect URL is {}", visible(&provider.redirect_url)),
    ];
    lines.extend(provider.trust_email.then(|| "Unverified addresses are believed.".into()));
    lines.extend(
        provider
            .hosted_domain
            .iter()
            .map(|domain| format!("Only accounts of {} are admitted.", visible(domain))),
    );
    lines.extend(
        provider
            .trial_url
            .iter()
            .map(|url| format!("Your changes wait until you sign in at {}", visible(url))),
    );
    lines.join("\n")
}
