//! The `policy` commands.

use clap::Subcommand;
use rookery_protocol::ServerScope;
use rookery_protocol::rules::{Mode, RuleDecision};
use rookery_protocol::text::{pluralize, visible};
use serde_json::json;

use super::erase::{self, Confirmation};
use super::output;
use super::scope::ScopeFlag;
use crate::error::Result;
use crate::policy::edit::{self, Added};
use crate::policy::explain::{self, Explanation};
use crate::policy::withdraw::{self, Withdrawn};
use crate::policy::{Line, Setting, audience};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Policy {
    /// Say who would see a session in this folder, or this session, and by which rule
    Explain {
        #[arg(value_name = "PATH_OR_SESSION")]
        subject: String,
    },
    /// List your own rules
    List,
    /// Add a rule of your own, such as `deny ~/clients`, show what it covers, and offer to withdraw that
    Add {
        #[arg(required = true)]
        rule: Vec<String>,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Remove a rule of your own; what it kept on this device is then shipped
    Remove {
        #[arg(required = true)]
        rule: Vec<String>,
    },
    /// Take back what was shipped before your own rules covered it
    Withdraw {
        #[command(flatten)]
        confirmation: Confirmation,
        #[command(flatten)]
        scope: ScopeFlag,
    },
}

impl Policy {
    pub fn run(self, json: bool) -> Result<()> {
        match self {
            Self::Explain { subject } => report_explanation(json, &explain::explain(&subject)?),
            Self::List => list(json),
            Self::Add { rule, confirmation } => match edit::add(&rule, confirmation.options())? {
                Added::AndWithdrawn(withdrawn) => {
                    report_withdrawn(json, ServerScope::Team, withdrawn)
                }
                Added::Only { rule, covered_sessions } => {
                    let data = json!({ "rule": rule.to_string(), "sessions": covered_sessions });
                    output::report(json, &data, || {
                        "`rookery policy withdraw` takes back what was shipped before.".into()
                    })
                }
            },
            Self::Remove { rule } => report_removed(json, &edit::remove(&rule.join(" "))?),
            Self::Withdraw { confirmation, scope } => {
                let withdrawn = withdraw::run(scope.get(), None, confirmation.options())?;
                report_withdrawn(json, scope.get(), withdrawn)
            }
        }
    }
}

/// It needs no server, and also lists the lines that cannot be used.
fn list(json: bool) -> Result<()> {
    let (file, lines) = edit::list()?;
    let data = |Line { number, text, setting }: &Line| match setting {
        Ok(Setting::Rule(rule)) => {
            json!({ "line": number, "rule": rule.to_string(), "mode": rule.mode, "pattern": rule.pattern() })
        }
        Ok(Setting::Default(mode) | Setting::Unplaced(mode)) => {
            json!({ "line": number, "rule": text, "mode": mode })
        }
        Err(why) => json!({ "line": number, "rule": text, "problem": why }),
    };
    let text = |line: &Line| match &line.setting {
        Ok(_) => line.text.clone(),
        Err(why) => format!("{}\n  Nothing is shipped while this line is here: {why}", line.text),
    };
    let data = json!({ "file": file, "rules": lines.iter().map(data).collect::<Vec<_>>() });
    output::report(json, &data, || match lines.is_empty() {
        true => {
            "You have no rules of your own. To add one: rookery policy add deny ~/clients".into()
        }
        false => visible(&lines.iter().map(text).collect::<Vec<_>>().join("\n")).into(),
    })
}

fn report_removed(json: bool, removed: &Line) -> Result<()> {
    let next = match removed.setting.as_ref().ok().and_then(Setting::rule).map(|rule| rule.mode) {
        Some(Mode::Deny | Mode::Local) => {
            " The next sync ships what it kept back, and what it withdrew, as far as that is still on this device."
        }
        Some(Mode::Private) => {
            " What was shipped as private stays so until you run `rookery share`."
        }
        _ => "",
    };

    output::report(json, &json!({ "removed": removed.text }), || {
        visible(&format!("Removed `{}`.{next}", removed.text)).into()
    })
}

fn report_withdrawn(json: bool, scope: ServerScope, withdrawn: Withdrawn) -> Result<()> {
    match withdrawn {
        Withdrawn::Nothing { private_sessions } => {
            let kept = pluralize(private_sessions, "session");
            let text =
                format!("Your rules keep {kept} to you, and deny nothing that the server has.");
            output::done(json, &text)
        }
        Withdrawn::Erased(erasure) => erase::report(json, scope, &erasure),
    }
}

fn report_explanation(json: bool, explanation: &Explanation) -> Result<()> {
    let (Explanation::Folder { verdict, .. } | Explanation::Session { verdict, .. }) = explanation;
    let RuleDecision { mode, rule } = verdict;
    let mut text = format!("{mode}, by `{rule}`\nSeen by {}.", audience(*mode));
    let mut data = json!({ "mode": mode, "rule": rule });
    match explanation {
        Explanation::Folder { place, .. } => data["place"] = json!(place),
        Explanation::Session { ran_in, named, .. } => {
            for (field, verb, places) in
                [("places", "ran in", ran_in), ("named_places", "named a path in", named)]
            {
                data[field] = places.iter().map(|(place, _)| json!(place)).collect();
                for (place, verdict) in places {
                    text += &format!("\n  {verb} {}: {}", place.directory, verdict.rule);
                }
            }
        }
    }
    output::report(json, &data, || visible(&text).into())
}
