//! A client for the console that acts as a browser without scripts does.

use super::{PASSWORD, Server};

/// Someone who has signed in to the console.
pub struct Browser {
    url: String,
    pub cookie: String,
}

pub struct Page {
    pub status: u16,
    pub html: String,
    /// Empty unless it is a redirect.
    pub location: String,
    path: String,
}

/// A form with its hidden fields, and whatever has been entered.
#[derive(Clone)]
pub struct Form {
    pub path: String,
    pub fields: Vec<(String, String)>,
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).build().new_agent()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

impl Browser {
    pub fn signed_in(server: &Server, email: &str) -> Self {
        let org = between(email, "@", ".").unwrap();
        let fields = [("org", org), ("email", email), ("password", PASSWORD)];
        let response = agent().post(format!("{}/sign-in", server.url)).send_form(fields).unwrap();
        let cookie = response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        Self { url: server.url.clone(), cookie: cookie.into() }
    }

    /// With any text in the place of a login's token.
    pub fn with_login(server: &Server, token: &str) -> Self {
        Self { url: server.url.clone(), cookie: format!("rookery={token}") }
    }

    /// A new one, which any form of this login may carry.
    pub fn form_token(&self) -> String {
        between(&self.open("/account").html, r#"name="token" value=""#, "\"").unwrap().into()
    }

    /// The same login, as another server behind the same address gets it.
    pub fn through(&self, server: &Server) -> Self {
        Self { url: server.url.clone(), cookie: self.cookie.clone() }
    }

    pub fn open(&self, path: &str) -> Page {
        let request = agent().get(format!("{}{path}", self.url)).header("cookie", &self.cookie);
        Page::of(path, request.call().unwrap())
    }

    pub fn send(&self, form: &Form) -> Page {
        self.post(form, None)
    }

    /// As a page of that origin would send it.
    pub fn send_from(&self, origin: &str, form: &Form) -> Page {
        self.post(form, Some(origin))
    }

    fn post(&self, form: &Form, origin: Option<&str>) -> Page {
        let mut request = agent().post(format!("{}{}", self.url, form.path));
        if let Some(origin) = origin {
            request = request.header("origin", origin);
        }
        let response = request.header("cookie", &self.cookie).send_form(form.fields.clone());
        Page::of(&form.path, response.unwrap())
    }
}

impl Page {
    fn of(path: &str, mut response: ureq::http::Response<ureq::Body>) -> Self {
        let html = response.body_mut().read_to_string().unwrap();
        let location =
            response.headers().get("location").map_or("", |value| value.to_str().unwrap());
        Self {
            status: response.status().as_u16(),
            html,
            location: location.into(),
            path: path.into(),
        }
    }

    /// The first form that has a button for this action, with that button pressed.
    #[track_caller]
    pub fn form(&self, action: &str) -> Form {
        let button = format!(r#"name="action" value="{action}""#);
        let mut forms = self.html.split("<form").filter_map(|rest| rest.split_once("</form>"));
        let (form, _) = forms.find(|(form, _)| form.contains(&button)).expect("no such form");
        let hidden = form.split(r#"<input type="hidden""#).skip(1).filter_map(|input| {
            let name = between(input, r#"name=""#, "\"")?;
            Some((name.into(), between(input, r#"value=""#, "\"")?.replace("&quot;", "\"")))
        });
        let path = between(form.split('>').next().unwrap(), r#"action=""#, "\"");
        Form { path: path.unwrap_or(&self.path).into(), fields: hidden.collect() }
            .with("action", action)
    }

    /// The action of each of its buttons.
    pub fn actions(&self) -> impl Iterator<Item = &str> {
        self.html
            .split(r#"name="action" value=""#)
            .skip(1)
            .filter_map(|rest| rest.split('"').next())
    }

    /// What the page says became of the action.
    #[track_caller]
    pub fn notice(&self) -> &str {
        between(&self.html, r#"class="notice "#, "</div>").expect("no notice")
    }

    #[track_caller]
    pub fn says(self, status: u16, words: &str) -> Self {
        assert!(self.status == status && self.notice().contains(words), "{}", self.notice());
        self
    }
}

impl Form {
    pub fn new(path: &str) -> Self {
        Self { path: path.into(), fields: Vec::new() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.fields.push((name.into(), value.into()));
        self
    }
}
