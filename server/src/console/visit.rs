//! One request of someone who has signed in.

use std::str::FromStr;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::{Method, Uri};
use bytes::Bytes;
use maud::{Markup, html};
use rookery_protocol::query::Filters;
use rookery_protocol::{Code, Problem, ServerScope, UnknownName};

use super::Failure;
use crate::app::App;
use crate::error::Result;
use crate::identity::users::{self, Profile};
use crate::identity::{Admin, Caller, Confirmed, Person, authenticate, cookie, passwords};
use crate::retrieval::Asker;

/// Of a form, a query or a path. A blank one counts as not given.
#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// As it was typed.
    pub fn exact(&self, name: &str) -> Option<String> {
        self.0.iter().find(|it| it.0 == name && !it.1.is_empty()).map(|it| it.1.clone())
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        let values = self.0.iter().filter(|it| it.0 == name).map(|it| it.1.trim());
        values.filter(|it| !it.is_empty()).map(Into::into).collect()
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.all(name).into_iter().next()
    }

    pub fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn choices<T: FromStr<Err = UnknownName>>(&self, name: &str) -> Result<Vec<T>, Problem> {
        let parse = |it: &String| {
            it.parse().map_err(|error: UnknownName| {
                Code::BadRequest.because(error.to_string(), "choose another")
            })
        };
        self.all(name).iter().map(parse).collect()
    }

    pub fn choice<T: FromStr<Err = UnknownName>>(&self, name: &str) -> Result<Option<T>, Problem> {
        Ok(self.choices(name)?.pop())
    }

    pub fn filters(&self) -> Result<Filters, Problem> {
        Ok(Filters {
            agent: self.choices("agent")?,
            kind: self.choices("kind")?,
            repo: self.all("repo"),
            branch: self.all("branch"),
            user: self.all("user"),
            device: self.all("device"),
            session: self.all("session"),
            tool: self.all("tool"),
            since: self.get("since"),
            until: self.get("until"),
            live: self.has("live"),
            ..Filters::default()
        })
    }

    /// The same query with one field changed, as a relative URL.
    pub fn with(&self, name: &str, value: &str) -> String {
        let kept = self.0.iter().filter(|it| it.0 != name && it.0 != "cursor" && !it.1.is_empty());
        format!(
            "?{}",
            form_urlencoded::Serializer::new(String::new())
                .extend_pairs(kept)
                .append_pair(name, value)
                .finish()
        )
    }
}

pub struct Visit {
    pub app: App,
    pub caller: Caller,
    pub me: Profile,
    pub uri: Uri,
    pub path: Fields,
    pub query: Fields,
    /// Empty unless this is a POST.
    pub form: Fields,
    /// What became of the form's action.
    pub notice: Option<Result<Markup, Problem>>,
    form_token: blake3::Hash,
}

impl FromRequest<App> for Visit {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &App) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        let (token, uri) = (cookie::read(app, &parts.headers), parts.uri.clone());
        let caller = match authenticate(&app.db, &app.signing_key, token.as_deref()).await {
            Err(error) if error.is_outage() => return Err(error.into()),
            caller => {
                caller
                    .ok()
                    .and_then(|it| it.logged_in().ok())
                    .ok_or_else(|| Failure::SignIn(uri.to_string()))?
                    .0
            }
        };
        let unusable = |why: String| Code::BadRequest.because(why, "go back, and try again");
        let path = RawPathParams::from_request_parts(&mut parts, app)
            .await
            .map_err(|it| unusable(it.body_text()))?;
        let form_token =
            blake3::derive_key("rookery console form", token.unwrap_or_default().as_bytes()).into();
        let mut form = Fields::default();
        if parts.method == Method::POST {
            let body = Bytes::from_request(Request::from_parts(parts, body), app).await;
            form = Fields::parse(&body.map_err(|it| unusable(it.body_text()))?);
            if blake3::Hash::from_hex(form.text("token")).ok() != Some(form_token) {
                return Err(Code::Forbidden
                    .because("this form is from another sign-in", "reload the page, and try again")
                    .into());
            }
        }
        Ok(Self {
            me: users::profile(&app.db, &caller).await?,
            path: Fields(path.iter().map(|(name, value)| (name.into(), value.into())).collect()),
            query: Fields::parse(uri.query().unwrap_or_default().as_bytes()),
            app: app.clone(),
            caller,
            uri,
            form,
            notice: None,
            form_token,
        })
    }
}

impl Visit {
    pub fn asker(&self) -> Asker {
        Asker { caller: self.caller.clone(), after: 0, scope: ServerScope::Team }
    }

    pub fn person(&self) -> Result<Person, Problem> {
        self.caller.clone().person()
    }

    pub fn admin(&self) -> Result<Admin, Problem> {
        self.caller.clone().admin()
    }

    pub async fn confirmed(&self) -> Result<Confirmed> {
        passwords::confirm(&self.app.db, &self.person()?, self.form.exact("password")).await
    }

    /// Carries out the form's action, if there is one. Its outcome is shown above the page.
    pub async fn perform(&mut self, act: impl AsyncFnOnce(&Self, &str) -> Result<Markup>) {
        if let Some(action) = self.form.get("action") {
            self.notice = Some(act(self, &action).await.map_err(crate::error::Error::for_client));
            if let Ok(changed) = users::profile(&self.app.db, &self.caller).await {
                self.me = changed;
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.notice, Some(Err(_)))
    }

    /// A form that posts to this page.
    pub fn form(&self, class: &str, fields: Markup) -> Markup {
        html! { form method="post" class=(class) { (self.token_field()) (fields) } }
    }

    pub fn token_field(&self) -> Markup {
        html! { input type="hidden" name="token" value=(self.form_token); }
    }

    /// One button that does `action` to `target`. With a question, the script asks it first.
    pub fn button(
        &self,
        action: &str,
        target: &str,
        label: &str,
        question: Option<&str>,
    ) -> Markup {
        self.form("inline", html! {
            input type="hidden" name="target" value=(target);
            button.small.danger[question.is_some()] name="action" value=(action) data-confirm=[question] { (label) }
        })
    }
}

pub fn unknown_action() -> crate::error::Error {
    Code::BadRequest.because("this page has no such action", "reload it").into()
}
