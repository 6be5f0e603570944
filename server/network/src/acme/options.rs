//! Which authority to ask, and for what name.

use std::path::PathBuf;

use axum::http::Uri;
use clap::Args;
use instant_acme::LetsEncrypt;
use rookery_common::error::Result;
use rookery_protocol::Code;
use rustls::pki_types::ServerName;

use super::client::Client;

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// Obtain and renew a certificate for the public URL's name, accepting the authority's terms
    #[arg(long, env = "ROOKERY_ACME", requires = "public_url", conflicts_with_all = ["tls_cert", "trusted_proxy"])]
    acme: bool,
    /// An address at which the authority can reach you
    #[arg(long, env = "ROOKERY_ACME_CONTACT", value_name = "EMAIL", value_parser = contact, requires = "acme")]
    acme_contact: Option<String>,
    /// The authority's directory [default: Let's Encrypt]
    #[arg(long, env = "ROOKERY_ACME_DIRECTORY", value_name = "URL", value_parser = directory, requires = "acme")]
    acme_directory: Option<String>,
    /// PEM roots that vouch for that directory, in place of the system's authorities
    #[arg(long, env = "ROOKERY_ACME_ROOT", value_name = "FILE", requires = "acme_directory")]
    acme_root: Option<PathBuf>,
}

pub struct Authority {
    pub directory: String,
    /// The DNS name to certify.
    pub name: String,
    /// A `mailto:` URL.
    pub contact: Option<String>,
    pub client: Client,
}

impl Options {
    pub fn authority(&self, public_url: Option<&str>) -> Result<Option<Authority>> {
        let Some(url) = public_url.filter(|_| self.acme) else { return Ok(None) };
        let name = dns_name(url).ok_or_else(|| {
            Code::BadConfiguration.because(
                format!("ACME cannot certify {url}"),
                "give `--public-url` as https://NAME, with a DNS name and not an IP address",
            )
        })?;
        let directory = self.acme_directory.as_deref().unwrap_or(LetsEncrypt::Production.url());
        Ok(Some(Authority {
            directory: directory.into(),
            name,
            contact: self.acme_contact.clone(),
            client: Client::new(directory, self.acme_root.as_deref())?,
        }))
    }
}

fn https_host(url: &str) -> Option<String> {
    let url = url.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https"))?;
    url.host().map(str::to_ascii_lowercase)
}

fn dns_name(url: &str) -> Option<String> {
    let host = https_host(url)?;
    let name = host.trim_end_matches('.');
    matches!(ServerName::try_from(name), Ok(ServerName::DnsName(_))).then(|| name.into())
}

fn directory(given: &str) -> Result<String, &'static str> {
    let url = given.trim();
    https_host(url).map(|_| url.into()).ok_or("write it as https://HOST/PATH")
}

fn contact(given: &str) -> Result<String, &'static str> {
    let address = given.trim().trim_start_matches("mailto:");
    match address.split_once('@') {
        Some((user, host)) if !user.is_empty() && !host.is_empty() => {
            Ok(format!("mailto:{address}"))
        }
        _ => Err("write it as NAME@HOST"),
    }
}
