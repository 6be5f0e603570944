//! One finding of `doctor` or `setup --check`.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// It works, but less well than it could.
    Warning,
    Fault,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// What was looked at, such as `server` or `codex hooks`.
    pub name: String,
    pub health: Health,
    pub detail: String,
    /// What to do, unless all is well.
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { name: name.into(), health: Health::Ok, detail: detail.into(), fix: None }
    }

    pub fn warning(
        name: impl Into<String>,
        detail: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { health: Health::Warning, fix: Some(fix.into()), ..Self::ok(name, detail) }
    }

    pub fn fault(
        name: impl Into<String>,
        detail: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { health: Health::Fault, ..Self::warning(name, detail, fix) }
    }
}
