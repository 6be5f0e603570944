//! A real provider, and as much of a browser as its forms need.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{ChildStderr, Stdio};

use crate::external::programs::tool;
use crate::support::*;

/// With characters that Basic authentication must escape.
pub const SECRET: &str = "hush: 100% +private";

pub struct Sso {
    pub server: Server,
    pub ana: Device,
    pub bo: Device,
    pub issuer: String,
    _provider: Running,
}

/// Gives the issuer that the script prints.
pub fn start_provider(script: &Path, arguments: &[&str]) -> (String, Running) {
    let mut node = command(tool("npm/bin/node"), &setting("ROOKERY_TEST_SOCKET"));
    node.arg(script).args(arguments).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut provider = Running(node.spawn().unwrap());
    let mut lines = BufReader::new(provider.0.stdout.take().unwrap()).lines().map_while(Result::ok);
    let issuer = lines.find(|line| line.starts_with("http")).unwrap();
    std::thread::spawn(move || lines.count());
    (issuer, provider)
}

impl Sso {
    pub fn start() -> Self {
        let (server, ana, bo) = team_of_two();
        let script = tool("oidc/provider.js");
        let redirect_url = format!("{}/v1/oidc/callback/acme", server.url);
        let (issuer, provider) = start_provider(&script, &[&redirect_url, SECRET]);
        ana.pipe(&["admin", "oidc", "set", &issuer, "rookery", "--secret-stdin"], SECRET).exits(0);
        Self { server, ana, bo, issuer, _provider: provider }
    }

    pub fn start_url(&self, more: &str) -> String {
        format!("{}/v1/oidc/start?org=acme{more}", self.server.url)
    }

    /// A new browser's login, or the page that refuses it.
    pub fn sign_in(&self, account: &str, more: &str) -> Result<String, String> {
        let mut browser = SsoBrowser::default();
        let page = browser.sign_in(&self.start_url(more), account);
        browser.cookies.remove("rookery").ok_or(page.text)
    }
}

#[derive(Default)]
pub struct SsoBrowser {
    pub cookies: BTreeMap<String, String>,
}

pub struct SsoPage {
    pub location: Option<String>,
    pub policy: Option<String>,
    pub text: String,
}

impl SsoPage {
    #[track_caller]
    fn after(&self, start: &str) -> &str {
        self.text
            .split_once(start)
            .unwrap_or_else(|| panic!("{}", self.text))
            .1
            .split('"')
            .next()
            .unwrap()
    }

    #[track_caller]
    pub fn says(&self, words: &str) {
        assert!(self.text.contains(words), "{}", self.text);
    }
}

fn resolve(base: &str, to: &str) -> String {
    let origin = base.split('/').take(3).collect::<Vec<_>>().join("/");
    if to.starts_with('/') { origin + to } else { to.into() }
}

impl SsoBrowser {
    /// A GET, or with fields a POST.
    pub fn visit(&mut self, url: &str, fields: &[(&str, &str)]) -> SsoPage {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .build()
            .new_agent();
        let jar = self
            .cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join("; ");
        let response = match fields {
            [] => agent.get(url).header("cookie", jar).call(),
            _ => agent.post(url).header("cookie", jar).send_form(fields.iter().copied()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        for line in head.headers.get_all("set-cookie") {
            let (name, value) =
                line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.into(), value.into());
        }
        let header = |name| head.headers.get(name).map(|value| value.to_str().unwrap().to_owned());
        SsoPage {
            location: header("location"),
            policy: header("content-security-policy"),
            text: body.read_to_string().unwrap(),
        }
    }

    /// Fills in the provider's forms, and returns the callback's URL unvisited.
    pub fn authorize(&mut self, start: &str, account: &str) -> String {
        let mut url = start.to_owned();
        while !url.contains("/v1/oidc/callback") {
            let mut page = self.visit(&url, &[]);
            if page.location.is_none() {
                let fields = [
                    ("prompt", page.after("name=\"prompt\" value=\"")),
                    ("login", account),
                    ("password", "any"),
                ];
                page = self.visit(&resolve(&url, page.after("action=\"")), &fields);
            }
            url = resolve(&url, &page.location.unwrap());
        }
        url
    }

    pub fn sign_in(&mut self, start: &str, account: &str) -> SsoPage {
        let callback = self.authorize(start, account);
        self.visit(&callback, &[])
    }

    pub fn enter(&mut self, server: &Server, form: &SsoPage, code: &str) -> SsoPage {
        self.submit(server, form, "code", code)
    }

    /// Sends a form that has a ticket and one field.
    pub fn submit(&mut self, server: &Server, form: &SsoPage, name: &str, value: &str) -> SsoPage {
        let fields = [("ticket", form.after("name=\"ticket\" value=\"")), (name, value)];
        self.visit(&resolve(&server.url, form.after("action=\"")), &fields)
    }
}

/// A command that waits for the browser.
pub struct WaitingCommand {
    pub url: String,
    pub code: String,
    stderr: BufReader<ChildStderr>,
    running: Running,
}

impl WaitingCommand {
    pub fn on(device: &Device, arguments: &[&str]) -> Self {
        let mut running = Running(
            device.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap(),
        );
        let mut stderr = BufReader::new(running.0.stderr.take().unwrap());
        let [url, code] = ["Sign in at: ", "Then enter this code there: "].map(|start| {
            let line = stderr.by_ref().lines().next().unwrap().unwrap();
            line.strip_prefix(start).unwrap_or_else(|| panic!("{line}")).to_owned()
        });
        Self { url, code, stderr, running }
    }

    pub fn end(mut self) -> Ran {
        let stderr = std::io::read_to_string(self.stderr).unwrap();
        Ran { status: self.running.0.wait().unwrap().code(), stdout: Vec::new(), stderr }
    }

    #[track_caller]
    pub fn complete(self, server: &Server, account: &str) {
        let mut browser = SsoBrowser::default();
        let form = browser.sign_in(&self.url, account);
        browser.enter(server, &form, &self.code.to_lowercase()).says("You may close");
        self.end().exits(0);
    }
}
