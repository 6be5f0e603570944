//! HTTP to the server. Every failure comes back as a problem that names its cause.

mod connection;
mod pinned;

use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rookery_protocol::presence::{CALLER_HEADER, CallingSession};
use rookery_protocol::query::AFTER_HEADER;
use rookery_protocol::{Code, Problem, SCOPE_HEADER, ServerScope};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{self, Method, header};
use ureq::{Agent, AsSendBody, SendBody};

use self::connection::{CONNECT_TIMEOUT, Trust, is_loopback};
use crate::{Result, address};

pub type Response = http::Response<ureq::Body>;

/// For one read or write, so that a large transfer may take as long as it keeps moving.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

const MAX_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Client {
    /// Replaced when the server proves to have a new certificate. Clones share it.
    agent: Arc<Mutex<Agent>>,
    server_key: Option<String>,
    url: String,
    scope: ServerScope,
    bearer: Option<String>,
    after: Option<u64>,
    timeout: Duration,
    caller: Option<CallingSession>,
    /// From the last `Retry-After`. Clones share it.
    quiet_until: Arc<Mutex<Option<Instant>>>,
}

impl Client {
    pub fn new(url: &str, pin: Option<&str>) -> Result<Self> {
        Self::trusting(url, Trust::of(pin))
    }

    /// It accepts any certificate, so it must be given no credential.
    pub fn unverified(url: &str) -> Result<Self> {
        Self::trusting(url, Trust::Anyone)
    }

    fn trusting(url: &str, trust: Trust) -> Result<Self> {
        let agent = Arc::new(Mutex::new(connection::agent(url, trust)?));
        let url = url.trim_end_matches('/').into();
        Ok(Self {
            agent,
            server_key: None,
            url,
            scope: ServerScope::Team,
            bearer: None,
            after: None,
            timeout: DEFAULT_TIMEOUT,
            caller: None,
            quiet_until: Arc::default(),
        })
    }

    /// Every client of the local scope is made here, so none can speak beyond this machine.
    pub fn in_scope(scope: ServerScope, url: &str, pin: Option<&str>) -> Result<Self> {
        if scope == ServerScope::Local && !is_loopback(url) {
            let detail = format!("a personal server must be on loopback, and {url} is not");
            let hint = "use one that listens on 127.0.0.1, or let `rookery local up` start one";
            return Err(Code::BadConfiguration.because(detail, hint).within(scope));
        }
        Ok(Self { scope, ..Self::new(url, pin)? })
    }

    pub fn scope(&self) -> ServerScope {
        self.scope
    }

    /// With the server's key, it follows the server to a new certificate.
    pub fn following(self, server_key: Option<String>) -> Self {
        Self { server_key, ..self }
    }

    pub fn with_bearer(self, token: &str) -> Self {
        Self { bearer: Some(token.into()), ..self }
    }

    pub fn after(self, after: Option<u64>) -> Self {
        Self { after, ..self }
    }

    pub fn called_by(self, caller: Option<CallingSession>) -> Self {
        Self { caller, ..self }
    }

    /// What remains of a pause that the server asked for.
    pub fn pause_asked(&self) -> Option<Duration> {
        self.quiet_until.lock().ok()?.and_then(|until| until.checked_duration_since(Instant::now()))
    }

    /// How long the server may stay silent.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.parse(self.checked(self.send(Method::GET, path, &[], &[])?)?)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, request: &impl Serialize) -> Result<T> {
        self.ask(Method::POST, path, request)
    }

    pub fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        request: &impl Serialize,
    ) -> Result<T> {
        self.parse(self.send_json(method, path, request, "application/json")?)
    }

    /// For a route that answers with nothing.
    pub fn change(&self, method: Method, path: &str, request: &impl Serialize) -> Result<()> {
        self.send_json(method, path, request, "*/*").map(drop)
    }

    /// A successful response in the type that `accept` names, still to be read.
    pub fn post_for(&self, path: &str, request: &impl Serialize, accept: &str) -> Result<Response> {
        self.send_json(Method::POST, path, request, accept)
    }

    fn send_json(
        &self,
        method: Method,
        path: &str,
        request: &impl Serialize,
        accept: &str,
    ) -> Result<Response> {
        let body = serde_json::to_vec(request).unwrap_or_default();
        let headers = [("content-type", "application/json"), ("accept", accept)];
        self.checked(self.send(method, path, &headers, &body[..])?)
    }

    /// Any response, whatever its status.
    pub fn send(
        &self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Response> {
        self.following_certificate(|| match body {
            [] => self.attempt(&method, path, headers, ()),
            _ => self.attempt(&method, path, headers, body),
        })
    }

    /// A POST whose body is read as it is sent.
    pub fn stream<Body: Read>(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        open: impl Fn() -> Body,
    ) -> Result<Response> {
        self.following_certificate(|| {
            self.attempt(&Method::POST, path, headers, SendBody::from_reader(&mut open()))
        })
    }

    fn following_certificate(
        &self,
        attempt: impl Fn() -> Result<Response, ureq::Error>,
    ) -> Result<Response> {
        let answer = match attempt() {
            Err(error)
                if connection::is_certificate_refused(&error)
                    && self.learn_certificate().is_some() =>
            {
                attempt()
            }
            answer => answer,
        };
        answer.map_err(|error| match error {
            ureq::Error::Http(error) => Code::BadConfiguration
                .because(format!("the request cannot be sent: {error}"), "enroll again"),
            error => self.unreachable(error),
        })
    }

    fn learn_certificate(&self) -> Option<()> {
        let pin =
            address::follow_certificate(&self.url, self.server_key.as_ref()?, self.timeout).ok()?;
        *self.agent.lock().ok()? = connection::agent(&self.url, Trust::of(pin.as_deref())).ok()?;
        Some(())
    }

    fn attempt(
        &self,
        method: &Method,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsSendBody,
    ) -> Result<Response, ureq::Error> {
        let mut request =
            http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        request = request.header(SCOPE_HEADER, self.scope.as_str());
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        if let Some(token) = &self.bearer {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        if let Some(caller) = &self.caller {
            request = request.header(CALLER_HEADER, caller.to_string());
        }
        if let Some(counter) = self.after {
            request = request.header(AFTER_HEADER, counter);
        }
        let agent = self.agent.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let request = agent
            .configure_request(request.body(body)?)
            .timeout_connect(Some(self.timeout.min(CONNECT_TIMEOUT)));
        let request =
            request.timeout_per_read(Some(self.timeout)).timeout_per_write(Some(self.timeout));
        let response = agent.run(request.build())?;
        if let (Some(pause), Ok(mut until)) = (retry_after(&response), self.quiet_until.lock()) {
            *until = Some(Instant::now() + pause.min(MAX_PAUSE));
        }
        Ok(response)
    }

    /// Turns an error status into its problem.
    pub fn checked(&self, mut response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.body_mut().read_to_vec().unwrap_or_default();
        Err(self
            .refusal(&body)
            .unwrap_or_else(|| self.unreachable(format!("something else answered {status}"))))
    }

    /// The problem that an answer's body states.
    pub fn refusal(&self, body: &[u8]) -> Option<Problem> {
        let mut problem: Problem = serde_json::from_slice(body).ok()?;
        if self.scope == ServerScope::Local && problem.status == 401 {
            problem.hint =
                "enroll again with `rookery local up` or `rookery enroll --local TOKEN`".into();
        }
        Some(problem.within(self.scope))
    }

    pub fn read(&self, response: Response) -> Result<Vec<u8>> {
        response
            .into_body()
            .into_with_config()
            .read_to_vec()
            .map_err(|error| self.unreachable(error))
    }

    pub fn parse<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let foreign = |error| {
            self.unreachable(format!("its answer is not one that this version knows ({error})"))
        };
        serde_json::from_slice(&self.read(response)?).map_err(foreign)
    }

    pub fn unreachable(&self, cause: impl std::fmt::Display) -> Problem {
        let (server, hint) = match self.scope {
            ServerScope::Team => (
                "server",
                "check that it runs and that this device can connect to it, then try again",
            ),
            ServerScope::Local => (
                "personal server",
                "start it with `rookery local up`, or as you did before if you run it yourself",
            ),
        };
        let detail = format!("cannot reach the {server} at {}: {cause}", self.url);
        Code::Unreachable.because(detail, hint).within(self.scope)
    }
}

/// In seconds, or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    value.parse().ok().map(Duration::from_secs).or_else(|| {
        let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        jiff::Timestamp::now().duration_until(until).try_into().ok()
    })
}

/// Text as one part of a URL, whatever it holds.
pub fn segment(text: &str) -> String {
    let spell = |byte: u8| {
        if byte.is_ascii_alphanumeric() {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    text.bytes().map(spell).collect()
}
