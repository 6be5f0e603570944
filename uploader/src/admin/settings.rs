//! The organization's price table and its single sign-on provider.

use std::path::Path;

use rookery_protocol::oidc::{Provider, ProviderChange};
use rookery_protocol::usage::{PriceRefresh, PriceTable};
use serde_json::Value;

use super::{price_list, read_document};
use crate::account::{self, login};
use crate::error::Result;
use crate::http::Method;
use crate::terminal;

const PRICES: &str = "/v1/admin/prices";
const PROVIDER: &str = "/v1/admin/oidc";

/// Anyone may read the prices, so this needs no login.
pub fn prices() -> Result<Value> {
    account::device_client()?.get("/v1/prices")
}

pub fn set_prices(file: &Path) -> Result<PriceTable> {
    login::client()?.send(Method::PUT, PRICES, &[], &read_document(file)?)?.json()
}

pub fn refresh_prices(source: &str) -> Result<PriceRefresh> {
    login::client()?.post(&format!("{PRICES}/refresh"), &price_list::read(source)?)
}

pub fn reset_prices() -> Result<PriceTable> {
    login::client()?.request(Method::DELETE, PRICES, &())
}

pub fn provider() -> Result<Option<Provider>> {
    login::client()?.get(PROVIDER)
}

/// With `reads_secret`, the client secret is the next line of standard input.
pub fn set_provider(change: ProviderChange, reads_secret: bool) -> Result<Option<Provider>> {
    let client = login::client()?;
    let client_secret = reads_secret.then(terminal::read_piped_password).transpose()?;
    client.request(Method::PUT, PROVIDER, &ProviderChange { client_secret, ..change })
}

pub fn remove_provider() -> Result<()> {
    login::client()?.execute(Method::DELETE, PROVIDER, &())
}
