//! Sends requests to one server, with the credential and headers that the server expects.

use std::fmt::Display;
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

use super::agent::{self, CONNECT_TIMEOUT, is_loopback};
use super::endpoint::Endpoint;
use super::failure;
use super::response::Response;
use super::trust::Trust;
use crate::error::Result;

/// For one read or write, so that a large transfer may take as long as it keeps moving.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

const MAX_PAUSE: Duration = Duration::from_secs(3600);

/// Given a URL and a timeout, finds out which certificate the server has now. No pin means one that
/// a trusted authority signed.
type FindNewPin = dyn Fn(&str, Duration) -> Result<Option<String>> + Send + Sync;

#[derive(Clone)]
pub struct Client {
    /// Replaced when the server proves to have a new certificate. Clones share it.
    agent: Arc<Mutex<Agent>>,
    find_new_pin: Option<Arc<FindNewPin>>,
    endpoint: Endpoint,
    bearer: Option<String>,
    after: Option<u64>,
    timeout: Duration,
    caller: Option<CallingSession>,
    /// When the pause from the last `Retry-After` ends. Clones share it.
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
        let agent = Arc::new(Mutex::new(agent::build(url, trust)?));
        let endpoint = Endpoint { url: url.trim_end_matches('/').into(), scope: ServerScope::Team };
        Ok(Self {
            agent,
            find_new_pin: None,
            endpoint,
            bearer: None,
            after: None,
            timeout: DEFAULT_TIMEOUT,
            caller: None,
            quiet_until: Arc::default(),
        })
    }

    /// Refuses a personal server that is not on loopback, so that `local` sessions cannot leave
    /// this machine.
    pub fn in_scope(scope: ServerScope, url: &str, pin: Option<&str>) -> Result<Self> {
        if scope == ServerScope::Local && !is_loopback(url) {
            let detail = format!("a personal server must be on loopback, and {url} is not");
            let hint = "use one that listens on 127.0.0.1, or let `rookery local up` start one";
            return Err(Code::BadConfiguration.because(detail, hint).within(scope));
        }
        let mut client = Self::new(url, pin)?;
        client.endpoint.scope = scope;
        Ok(client)
    }

    /// When the server's certificate is refused, `find` is asked, and the request is tried again.
    pub fn following_new_certificates(self, find: Arc<FindNewPin>) -> Self {
        Self { find_new_pin: Some(find), ..self }
    }

    pub fn with_bearer(self, token: &str) -> Self {
        Self { bearer: Some(token.into()), ..self }
    }

    pub fn after(self, after: Option<u64>) -> Self {
        Self { after, ..self }
    }

    pub fn with_caller(self, caller: Option<CallingSession>) -> Self {
        Self { caller, ..self }
    }

    /// What remains of a pause that the server asked for.
    pub fn requested_pause(&self) -> Option<Duration> {
        self.quiet_until.lock().ok()?.and_then(|until| until.checked_duration_since(Instant::now()))
    }

    /// How long the server may stay silent.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.get_response(path)?.json()
    }

    /// A successful response, still to be read.
    pub fn get_response(&self, path: &str) -> Result<Response> {
        self.send(Method::GET, path, &[], &[])?.checked()
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, request: &impl Serialize) -> Result<T> {
        self.request(Method::POST, path, request)
    }

    pub fn request<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        request: &impl Serialize,
    ) -> Result<T> {
        self.send_json(method, path, request, "application/json")?.json()
    }

    /// Sends a request whose answer has no body.
    pub fn execute(&self, method: Method, path: &str, request: &impl Serialize) -> Result<()> {
        self.send_json(method, path, request, "*/*").map(drop)
    }

    /// A successful response in the type that `accept` names, still to be read.
    pub fn post_accepting(
        &self,
        path: &str,
        request: &impl Serialize,
        accept: &str,
    ) -> Result<Response> {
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
        self.send(method, path, &headers, &body)?.checked()
    }

    /// Returns the response whatever its status.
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
                if failure::refused_certificate(&error).is_some()
                    && self.learn_certificate().is_some() =>
            {
                attempt()
            }
            answer => answer,
        };
        answer.map_err(|error| match error {
            ureq::Error::Http(error) => Code::BadConfiguration
                .because(format!("the request cannot be sent: {error}"), "enroll again"),
            error => failure::explain(&self.endpoint, &error),
        })
    }

    fn learn_certificate(&self) -> Option<()> {
        let pin = self.find_new_pin.as_ref()?(&self.endpoint.url, self.timeout).ok()?;
        *self.agent.lock().ok()? =
            agent::build(&self.endpoint.url, Trust::of(pin.as_deref())).ok()?;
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
            http::Request::builder().method(method).uri(format!("{}{path}", self.endpoint.url));
        if let Some(scope) = self.endpoint.known_scope() {
            request = request.header(SCOPE_HEADER, scope.as_str());
        }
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
        let response =
            Response { inner: agent.run(request.build())?, endpoint: self.endpoint.clone() };
        if let (Some(pause), Ok(mut until)) = (response.retry_after(), self.quiet_until.lock()) {
            *until = Some(Instant::now() + pause.min(MAX_PAUSE));
        }
        Ok(response)
    }

    /// The problem that the body of an error response states, if it is a Rookery server's.
    pub fn stated_problem(&self, body: &[u8]) -> Option<Problem> {
        self.endpoint.stated_problem(body)
    }

    /// The error for a server that cannot be reached, or whose answer is not a Rookery server's.
    pub fn unreachable(&self, cause: impl Display) -> Problem {
        self.endpoint.unreachable(cause)
    }
}
