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

/// Prints the findings, and fails if any is a fault.
pub fn report(checks: &[Check], json: bool) -> crate::Result<()> {
    let line = |Check { name, health, detail, fix }: &Check| {
        let mark = match health {
            Health::Ok => "ok",
            Health::Warning => "warning",
            Health::Fault => "FAULT",
        };
        let fix = fix.as_ref().map(|fix| format!("\n{:8}fix: {fix}", "")).unwrap_or_default();
        rookery_protocol::text::visible(&format!("{mark:<8}{name}: {detail}{fix}")).into_owned()
    };
    let text = || checks.iter().map(line).collect::<Vec<_>>().join("\n");
    crate::terminal::report(json, &serde_json::json!({ "checks": checks }), text)?;
    let faults = checks.iter().filter(|check| check.health == Health::Fault).count() as u64;
    let detail = format!("{} found", rookery_protocol::text::counted(faults, "fault"));
    let problem =
        rookery_protocol::Code::BadConfiguration.because(detail, "each is listed with its fix");
    if faults == 0 { Ok(()) } else { Err(problem) }
}
