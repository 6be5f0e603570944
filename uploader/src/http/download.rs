//! Fetches a public file. No credential is sent.

use std::time::Duration;

use rookery_protocol::{Code, Problem};

use super::agent;
use super::trust::Trust;
use crate::error::Result;

const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: u32 = 5;

pub fn download(url: &str, max_bytes: u64) -> Result<Vec<u8>> {
    let hint = "check the address, or download the file another way and give its path";
    let failure = |cause: &dyn std::fmt::Display| -> Problem {
        Code::Io.because(format!("cannot download {url}: {cause}"), hint)
    };
    let is_https = url.starts_with("https://");
    if !(is_https || agent::is_loopback(url)) {
        return Err(failure(&"it is neither HTTPS nor on loopback"));
    }
    let request = agent::build(url, Trust::Authorities)?.get(url).config();
    let request =
        request.https_only(is_https).max_redirects(MAX_REDIRECTS).timeout_global(Some(TIMEOUT));
    let mut response = request.build().call().map_err(|error| failure(&error))?;
    if !response.status().is_success() {
        return Err(failure(&format_args!("the answer was {}", response.status())));
    }
    response
        .body_mut()
        .with_config()
        .limit(max_bytes)
        .read_to_vec()
        .map_err(|error| failure(&error))
}
