//! `policy`: the rules as they bear on this device.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Subcommand;
use rookery_protocol::rules::{Mode, Rule, Verdict};
use rookery_protocol::sync::{HeldSources, Restricted, SourceKeys, Stage};
use rookery_protocol::text::{counted, visible};
use rookery_protocol::{Code, ServerScope, SourceRole};
use serde_json::json;
use ureq::http::Method;

use super::erase::Confirmation;
use super::local::ScopeFlag;
use crate::enrollment::Enrollment;
use crate::gate::{Judge, rules};
use crate::{Result, discover, io_problem, terminal};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Policy {
    /// Say who would see a session in this folder, and by which rule
    Explain { path: PathBuf },
    /// Add a rule of your own, such as `deny ~/clients`, and offer to withdraw what it covers
    Add {
        #[arg(required = true)]
        rule: Vec<String>,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Take back what was shipped before your own rules covered it
    Withdraw {
        #[command(flatten)]
        confirmation: Confirmation,
        #[command(flatten)]
        scope: ScopeFlag,
    },
}

pub fn audience(mode: Mode) -> &'static str {
    match mode {
        Mode::Allow => "the organization, or the teams that its policy names",
        Mode::Private => "you alone",
        Mode::Local => "you alone, on this device's personal server",
        Mode::Deny => "nobody; it stays on this device",
    }
}

impl Policy {
    pub fn run(self, json: bool) -> Result<()> {
        let enrollment = Enrollment::load()?;
        match self {
            Self::Explain { path } => {
                let path = std::path::absolute(&path).map_err(io_problem("find", &path))?;
                let mut judge = Judge::new(&enrollment)?;
                let place = judge.place(path.to_string_lossy().into_owned());
                let Verdict { mode, rule } = judge.verdict(std::slice::from_ref(&place));
                let text =
                    || visible(&format!("{mode}, by `{rule}`\nSeen by {}.", audience(mode))).into();
                terminal::report(json, &json!({ "mode": mode, "rule": rule, "place": place }), text)
            }
            Self::Add { rule, confirmation } => {
                let line = rule.join(" ");
                let unusable = |why: String| {
                    Code::BadRequest
                        .because(why, "write it as `deny ~/clients` or `private repo:acme/*`")
                };
                let rule = Rule::parse(&line, "/").map_err(|error| unusable(error.to_string()))?;
                rules::add(
                    &rule
                        .filter(|_| !line.contains('\n'))
                        .ok_or_else(|| unusable("that is not one rule".into()))?,
                )?;
                if confirmation.yes || terminal::is_attended() {
                    return withdraw(&enrollment, &confirmation, json);
                }
                terminal::done(
                    json,
                    "Added. `rookery policy withdraw` takes back what was shipped before.",
                )
            }
            Self::Withdraw { confirmation, scope } => {
                withdraw(&Enrollment::load_in(scope.get())?, &confirmation, json)
            }
        }
    }
}

/// It goes by the files, so it cannot find a session that its harness has since deleted.
fn withdraw(enrollment: &Enrollment, confirmation: &Confirmation, json: bool) -> Result<()> {
    let client = enrollment.client()?;
    let HeldSources { sources, .. } = client.get("/v1/sync/sources")?;
    let held: HashSet<String> =
        sources.into_iter().filter(|it| it.stage != Stage::Erased).map(|it| it.key).collect();
    let mut judge = match enrollment.scope {
        ServerScope::Team => Judge::new(enrollment)?,
        ServerScope::Local => Judge::by_last_known_policy()?,
    };
    let (mut private, mut denied) = (Vec::new(), Vec::new());
    let shipped = discover::everything()?
        .found
        .into_iter()
        .filter(|it| it.source.role == SourceRole::Transcript && held.contains(&it.source.key));
    for found in shipped {
        let places = judge.places_of(&found).map_err(io_problem("read", found.content.path()))?;
        match judge.own.judge(&places).mode {
            Mode::Allow => {}
            Mode::Local if enrollment.scope == ServerScope::Local => {}
            Mode::Private => private.push(found.source.key),
            Mode::Local | Mode::Deny => denied.push(found.source.key),
        }
    }
    let kept = counted(private.len() as u64, "session");
    client.change(
        Method::POST,
        "/v1/sync/withheld",
        &Restricted { keys: private, private: true },
    )?;
    if denied.is_empty() {
        return terminal::done(
            json,
            &format!("Your rules keep {kept} to you, and deny nothing that the server has."),
        );
    }
    let what = format!("{} that your rules now deny", counted(denied.len() as u64, "session"));
    confirmation.erase(&what, json, &client, || {
        client.post("/v1/sync/withdraw", &SourceKeys { keys: denied })
    })
}
