//! A provider whose tokens the test writes, and a browser's way through it.

use serde_json::{Value, json};

use super::client::{SsoBrowser, SsoPage, start_provider};
use crate::support::*;

pub struct Vendor {
    pub issuer: String,
    _running: Running,
}

impl Vendor {
    pub fn start(path: &str, discovery: Value) -> Self {
        let script = checkout().join("tests/oidc/vendor.js");
        let (issuer, running) = start_provider(&script, &[path, &discovery.to_string()]);
        Self { issuer, _running: running }
    }

    pub fn set(&self, admin: &Device, secret: &str, flags: &[&str]) -> Ran {
        let set = ["admin", "oidc", "set", &self.issuer, "rookery", "--secret-stdin"];
        admin.pipe(&[&set, flags].concat(), secret)
    }

    pub fn origin(&self) -> String {
        self.issuer.split('/').take(3).collect::<Vec<_>>().join("/")
    }

    /// The paths that the server has asked it for.
    pub fn requests(&self) -> Vec<String> {
        let listed = SsoBrowser::default().visit(&format!("{}/requests", self.origin()), &[]);
        serde_json::from_str(&listed.text).unwrap()
    }
}

/// A browser that has been sent to a provider. It never goes there.
pub struct PendingSignIn {
    pub browser: SsoBrowser,
    pub location: String,
}

impl PendingSignIn {
    pub fn of(server: &Server, query: &str) -> Self {
        Self::from(SsoBrowser::default(), &format!("{}/v1/oidc/start?{query}", server.url))
    }

    pub fn from(mut browser: SsoBrowser, url: &str) -> Self {
        let page = browser.visit(url, &[]);
        Self { location: page.location.unwrap_or_else(|| panic!("{}", page.text)), browser }
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = self.location.split(['?', '&']).filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(given, _)| *given == name)?;
        Some(value.replace("%3A", ":").replace("%2F", "/").replace('+', " "))
    }

    /// The query with which a provider that issues this token and user info sends it back.
    pub fn answer(&self, mut token: Value, info: Value) -> String {
        token["nonce"] = self.parameter("nonce").into();
        let code = json!({ "token": token, "info": info }).to_string();
        let code: String = code.bytes().map(|byte| format!("%{byte:02X}")).collect();
        format!("state={}&code={code}", self.parameter("state").unwrap())
    }

    pub fn returns(&mut self, token: Value, info: Value) -> SsoPage {
        let url =
            format!("{}?{}", self.parameter("redirect_uri").unwrap(), self.answer(token, info));
        self.browser.visit(&url, &[])
    }

    /// Its login, or the page that it got instead.
    pub fn signs_in(mut self, token: Value, info: Value) -> Result<String, String> {
        let page = self.returns(token, info);
        self.browser.cookies.remove("rookery").ok_or(page.text)
    }
}

/// The claims of a provider that verifies addresses.
pub fn verified(email: &str) -> Value {
    json!({ "sub": email, "email": email, "email_verified": true })
}
