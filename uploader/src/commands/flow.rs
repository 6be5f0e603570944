//! `flow`: for people. Agents use the MCP tools.

use clap::Subcommand;
use rookery_protocol::flow::Ending;
use rookery_protocol::flow::calls::{
    ApprovalRequest, Change, ChangeRequest, FlowReport, FlowsRequest, StatusRequest, View,
};
use rookery_protocol::{Code, text};
use serde_json::Value;

use super::approvals::{Password, human};
use super::local::ScopeFlag;
use super::table;
use crate::client::{Client, segment};
use crate::enrollment::Enrollment;
use crate::flow::visit::Visit;
use crate::flow::whereabouts::Whereabouts;
use crate::{Result, gate, terminal};

const WHOLE: Option<u32> = Some(10_000_000);

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Flow {
    /// Show this worktree's open flow, and what comes next
    Status {
        /// compact, execution, detail or reviewer
        #[arg(long)]
        view: Option<View>,
    },
    /// List flows, newest first
    List {
        /// Leave out those that are closed
        #[arg(long)]
        open: bool,
        /// A repository's name or path; `.` is this one
        #[arg(long)]
        repo: Option<String>,
        /// An e-mail address, or `me`
        #[arg(long)]
        user: Option<String>,
        /// Only those that this session worked on
        #[arg(long)]
        session: Option<String>,
        #[arg(long)]
        limit: Option<u32>,
        #[arg(long)]
        cursor: Option<String>,
        #[command(flatten)]
        scope: ScopeFlag,
    },
    /// Show a flow's plan, evidence and findings
    Show {
        /// [default: this worktree's]
        flow: Option<String>,
        #[command(flatten)]
        scope: ScopeFlag,
    },
    /// Read a plan and approve it; takes your password
    Approve {
        /// [default: this worktree's]
        flow: Option<String>,
        /// Refuse unless the plan is still at the revision that you read
        #[arg(long)]
        revision: Option<u32>,
        #[command(flatten)]
        password: Password,
        #[command(flatten)]
        scope: ScopeFlag,
    },
    /// Give up a flow of yours, from anywhere
    Abandon {
        flow: String,
        /// Why
        #[arg(long, default_value = "")]
        summary: String,
        #[command(flatten)]
        scope: ScopeFlag,
    },
}

impl Flow {
    pub fn run(self, json: bool) -> Result<()> {
        let operation_id = uuid::Uuid::new_v4().to_string();
        let report = match self {
            Self::Status { view } => here(view)?,
            Self::Show { flow, scope } => detail(flow, scope)?,
            Self::List { open, repo, user, session, limit, cursor, scope } => {
                let request = FlowsRequest {
                    open,
                    repo: repo.as_deref().map(gate::repo_name),
                    user,
                    session,
                    limit,
                    cursor,
                };
                return list(scope.client()?.post("/v1/flows/list", &request)?, json);
            }
            Self::Approve { flow, revision, password, scope } => {
                let shown = detail(flow, scope)?;
                let none = || {
                    Code::NotFound.because(
                        "this worktree has no open flow",
                        "`rookery flow list --open` lists the others",
                    )
                };
                let path =
                    format!("/v1/flows/{}/approval", segment(shown.id.as_ref().ok_or_else(none)?));
                if terminal::is_attended() {
                    terminal::note(&shown.text);
                }
                let expected_revision = revision.unwrap_or(shown.revision);
                client(scope)?.post(
                    &path,
                    &ApprovalRequest {
                        operation_id,
                        expected_revision,
                        password: password.read(&client(scope)?)?,
                    },
                )?
            }
            Self::Abandon { flow, summary, scope } => {
                human()?;
                let expected_revision = detail(Some(flow.clone()), scope)?.revision;
                let summary = gate::message_redactor(gate::Judge::by_last_known_policy()?, false)?
                    .redact_text(&summary);
                let change = Change::SessionClose { flow, kind: Ending::Abandoned, summary };
                let request =
                    ChangeRequest::without_workspace(operation_id, expected_revision, change);
                client(scope)?.post("/v1/flows/change", &request)?
            }
        };
        terminal::report(json, &report, || report.text.trim_end().into())
    }
}

fn client(scope: ScopeFlag) -> Result<Client> {
    Enrollment::load_in(scope.get())?.client()
}

fn here(view: Option<View>) -> Result<FlowReport> {
    Visit::begin(None, Whereabouts::here()?)?.status(StatusRequest {
        view,
        max_bytes: WHOLE,
        ..StatusRequest::default()
    })
}

fn detail(flow: Option<String>, scope: ScopeFlag) -> Result<FlowReport> {
    let view = Some(View::Detail);
    match flow {
        None => here(view),
        flow => client(scope)?.post(
            "/v1/flows/status",
            &StatusRequest { flow, view, max_bytes: WHOLE, ..StatusRequest::default() },
        ),
    }
}

fn list(mut answer: Value, json: bool) -> Result<()> {
    for flow in answer["flows"].as_array_mut().into_iter().flatten().filter(|_| !json) {
        flow["features"] =
            format!("{}/{}", flow["progress"]["completed"], flow["progress"]["total"]).into();
        flow["goal"] = flow["goal"].as_str().map(|it| text::one_line(it, 60)).into();
        if flow["closed_as"].is_string() {
            flow["status"] =
                format!("closed, {}", flow["closed_as"].as_str().unwrap_or_default()).into();
        }
    }
    table::report(json, &answer, "flows", &["id", "status", "features", "user", "repo", "goal"])
}
