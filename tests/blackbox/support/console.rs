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
    path: String,
}

/// A form with its hidden fields, and whatever has been entered.
#[derive(Clone)]
pub struct Form {
    path: String,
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

    /// The same login, as another server behind the same address gets it.
    pub fn through(&self, server: &Server) -> Self {
        Self { url: server.url.clone(), cookie: self.cookie.clone() }
    }

    pub fn open(&self, path: &str) -> Page {
        let request = agent().get(format!("{}{path}", self.url)).header("cookie", &self.cookie);
        Page::of(path, request.call().unwrap())
    }

    pub fn send(&self, form: &Form) -> Page {
        let request = agent().post(format!("{}{}", self.url, form.path));
        let response = request.header("cookie", &self.cookie).send_form(form.fields.clone());
        Page::of(&form.path, response.unwrap())
    }
}

impl Page {
    fn of(path: &str, mut response: ureq::http::Response<ureq::Body>) -> Self {
        let html = response.body_mut().read_to_string().unwrap();
        Self { status: response.status().as_u16(), html, path: path.into() }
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
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.fields.push((name.into(), value.into()));
        self
    }
}
