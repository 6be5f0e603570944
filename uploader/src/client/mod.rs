//! HTTP to the server. Every failure comes back as a problem that names its cause.

mod pinned;

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rookery_protocol::presence::{CALLER_HEADER, CallingSession};
use rookery_protocol::query::AFTER_HEADER;
use rookery_protocol::{Code, Problem, SCOPE_HEADER, ServerScope};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{self, Method, Uri, header};
use ureq::tls::TlsConfig;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, AsSendBody};

use crate::Result;

pub type Response = http::Response<ureq::Body>;

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// For one read or write, so that a large transfer may take as long as it keeps moving.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(20);

const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
    scope: ServerScope,
    bearer: Option<String>,
    after: Option<u64>,
    patience: Duration,
    caller: Option<CallingSession>,
    /// From the last `Retry-After`. Clones share it.
    quiet_until: Arc<Mutex<Option<Instant>>>,
}

impl Client {
    pub fn new(url: &str, pin: Option<&str>) -> Result<Self> {
        let unusable = |why| {
            Code::BadConfiguration.because(
                format!("the server's address `{url}` {why}"),
                "ask an admin for a new token",
            )
        };
        let uri: Uri = url.parse().map_err(|_| unusable("is no URL"))?;
        let is_loopback = is_loopback(url);
        if !(uri.scheme_str() == Some("https") || (uri.scheme_str() == Some("http") && is_loopback))
        {
            return Err(unusable(
                "is neither HTTPS nor on loopback, so no credential is sent to it",
            ));
        }
        #[expect(
            deprecated,
            reason = "the other provider costs minutes of build time and a slow start"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = Agent::config_builder()
            .tls_config(
                TlsConfig::builder().unversioned_rustls_crypto_provider(provider.clone()).build(),
            )
            .http_status_as_error(false)
            .max_redirects(0)
            .allow_non_standard_methods(true)
            .user_agent(concat!("rookery/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(CONNECT_PATIENCE));
        if is_loopback {
            config = config.proxy(None);
        }
        let agent = match pin {
            None => config.build().new_agent(),
            Some(hash) => {
                let plain =
                    ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
                let secured = plain.chain(pinned::Pin { hash: hash.into(), provider });
                Agent::with_parts(config.build(), secured, DefaultResolver::default())
            }
        };
        let url = url.trim_end_matches('/').into();
        Ok(Self {
            agent,
            url,
            scope: ServerScope::Team,
            bearer: None,
            after: None,
            patience: DEFAULT_PATIENCE,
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
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.parse(self.checked(self.send(Method::GET, path, &[], ())?)?)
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
        body: impl AsSendBody,
    ) -> Result<Response> {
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
        let request = request.body(body).map_err(|error| {
            Code::BadConfiguration
                .because(format!("the request cannot be sent: {error}"), "enroll again")
        })?;
        let request = self
            .agent
            .configure_request(request)
            .timeout_connect(Some(self.patience.min(CONNECT_PATIENCE)));
        let request =
            request.timeout_per_read(Some(self.patience)).timeout_per_write(Some(self.patience));
        let response = self.agent.run(request.build()).map_err(|error| self.unreachable(error))?;
        if let (Some(pause), Ok(mut until)) = (retry_after(&response), self.quiet_until.lock()) {
            *until = Some(Instant::now() + pause.min(LONGEST_PAUSE));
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

fn is_loopback(url: &str) -> bool {
    let uri = url.parse::<Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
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
