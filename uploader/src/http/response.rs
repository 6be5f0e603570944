//! A response whose body has yet to be read.

use std::io::Read;
use std::time::Duration;

use serde::de::DeserializeOwned;
use ureq::http::{self, StatusCode};

use super::endpoint::Endpoint;
use crate::error::Result;

/// Takes bytes as they come, so that no download has to fit in memory.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

pub struct Response {
    pub(super) inner: http::Response<ureq::Body>,
    pub(super) endpoint: Endpoint,
}

impl Response {
    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// The pause that the server asks for, which it gives in seconds or as a date.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        value.parse().ok().map(Duration::from_secs).or_else(|| {
            let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
            jiff::Timestamp::now().duration_until(until).try_into().ok()
        })
    }

    /// Turns an error status into its problem.
    pub fn checked(mut self) -> Result<Self> {
        let status = self.status();
        if status.is_success() {
            return Ok(self);
        }
        let body = self.inner.body_mut().read_to_vec().unwrap_or_default();
        let foreign = || self.endpoint.unreachable(format!("something else answered {status}"));
        Err(self.endpoint.stated_problem(&body).unwrap_or_else(foreign))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.bytes_up_to(u64::MAX)
    }

    /// Fails if the body is longer than `limit`.
    pub fn bytes_up_to(self, limit: u64) -> Result<Vec<u8>> {
        let body = self.inner.into_body().into_with_config().limit(limit);
        body.read_to_vec().map_err(|error| self.endpoint.unreachable(error))
    }

    /// Checks the status, and parses the body.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let endpoint = self.endpoint.clone();
        serde_json::from_slice(&self.checked()?.bytes()?).map_err(|error| {
            endpoint.unreachable(format!("its answer is not one that this version knows ({error})"))
        })
    }

    pub fn into_reader(self) -> impl Read {
        self.inner.into_body().into_reader()
    }

    pub fn stream_to(self, sink: Sink) -> Result<()> {
        let mut body = self.inner.into_body().into_reader();
        let mut buffer = vec![0; 256 * 1024];
        loop {
            match body.read(&mut buffer).map_err(|error| self.endpoint.unreachable(error))? {
                0 => return Ok(()),
                read => sink(&buffer[..read])?,
            }
        }
    }
}
