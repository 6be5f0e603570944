//! The `lessons` command.

use clap::{Args, Subcommand};
use rookery_protocol::Code;
use rookery_protocol::recall::lessons::{LessonsRequest, NewLesson};
use rookery_protocol::text::{pluralize, visible};
use serde_json::json;

use super::approvals::PasswordFlags;
use super::filters::PageFlags;
use super::output::{self, Outcome};
use super::scope::ScopeFlag;
use crate::error::Result;
use crate::recall::lessons;
use crate::{query, terminal};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Lessons {
    /// Only this repository; `.` is this one
    #[arg(long)]
    repo: Option<String>,
    /// Only those that await approval; an admin sees other people's too
    #[arg(long)]
    pending: bool,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    scope: ScopeFlag,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Record a lesson of up to 400 bytes
    Add {
        text: String,
        /// A message that shows it, as SESSION/N; repeat it for several
        #[arg(long, required = true, value_name = "ADDRESS")]
        cite: Vec<String>,
        /// A file that it is about, as FILE or FILE:12-30; repeat it for several
        #[arg(long = "path", value_name = "FILE")]
        paths: Vec<String>,
        /// A command that it is about, such as `cargo test`
        #[arg(long)]
        command: Option<String>,
    },
    /// Show one lesson
    Show {
        id: String,
        #[command(flatten)]
        scope: ScopeFlag,
    },
    /// Let a lesson reach teammates, or confirm a stale one; takes your password
    Approve {
        id: String,
        #[command(flatten)]
        password: PasswordFlags,
        #[command(flatten)]
        scope: ScopeFlag,
    },
    /// Remove lessons, or turn candidates down
    Remove {
        #[arg(required = true)]
        ids: Vec<String>,
        #[command(flatten)]
        scope: ScopeFlag,
    },
    /// Print the approved lessons as Markdown, for an AGENTS.md
    Export {
        /// Only this repository [default: this clone's, or else all]
        #[arg(long)]
        repo: Option<String>,
        #[command(flatten)]
        scope: ScopeFlag,
    },
}

impl Lessons {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let Some(action) = self.action else {
            let PageFlags { limit, cursor, max_bytes } = self.page;
            let repo = self.repo.as_deref().map(query::repo_filter);
            let request = LessonsRequest {
                repo,
                pending: self.pending,
                limit,
                cursor,
                max_bytes,
                ..LessonsRequest::default()
            };
            return output::answer(lessons::list(self.scope.get(), &request, json)?);
        };
        match action {
            Action::Add { text, cite, paths, command } => {
                let new = NewLesson { text, cite, paths, command, ..NewLesson::default() };
                return output::answer(lessons::add(new, json)?);
            }
            Action::Show { id, scope } => {
                let request = LessonsRequest { id: Some(id), ..LessonsRequest::default() };
                return output::answer(lessons::list(scope.get(), &request, json)?);
            }
            Action::Approve { id, password, scope } => {
                let missing = || {
                    Code::NotFound
                        .because("there is no such lesson", "`rookery lessons` lists them")
                };
                let lesson = lessons::show(scope.get(), &id)?.ok_or_else(missing)?;
                terminal::note(&format!("The lesson: {}", visible(&lesson.text)));
                let approved = lessons::approve(scope.get(), &lesson, password.source())?;
                let said = format!(
                    "Approved {}. It reaches those who can see the sessions that it cites.",
                    approved.id
                );
                output::report(json, &json!({ "lessons": [approved] }), || said)?;
            }
            Action::Remove { ids, scope } => {
                let removed = lessons::remove(scope.get(), ids)?;
                output::report(json, &removed, || {
                    format!("Removed {}.", pluralize(removed.ids.len() as u64, "lesson"))
                })?;
            }
            Action::Export { repo, scope } => {
                let approved =
                    lessons::approved(scope.get(), repo.as_deref().map(query::repo_filter))?;
                if approved.is_empty() && !json {
                    terminal::note(
                        "No lesson is approved and current. `rookery lessons` lists those that wait or are stale.",
                    );
                } else {
                    output::report(json, &json!({ "lessons": approved }), || {
                        lessons::markdown(&approved).trim_end().into()
                    })?;
                }
            }
        }
        Ok(Outcome::Complete)
    }
}
