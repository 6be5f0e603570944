//! The `flow` commands, which are for people. Agents use the MCP tools.

use clap::Subcommand;
use rookery_protocol::flow::calls::{FlowsRequest, View};
use rookery_protocol::{ServerScope, text};
use serde_json::Value;

use super::approvals::PasswordFlags;
use super::scope::ScopeFlag;
use super::{output, table};
use crate::error::Result;
use crate::flow::oversight;
use crate::query;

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
        password: PasswordFlags,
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
        let report = match self {
            Self::Status { view } => oversight::status(view)?,
            Self::Show { flow, scope } => oversight::detail(flow, scope.get())?,
            Self::List { open, repo, user, session, limit, cursor, scope } => {
                let repo = repo.as_deref().map(query::repo_filter);
                let request = FlowsRequest { open, repo, user, session, limit, cursor };
                return list(&request, scope.get(), json);
            }
            Self::Approve { flow, revision, password, scope } => {
                oversight::approve(flow, revision, password.source(), scope.get())?
            }
            Self::Abandon { flow, summary, scope } => {
                oversight::abandon(flow, &summary, scope.get())?
            }
        };
        output::report(json, &report, || report.text.trim_end().into())
    }
}

fn list(request: &FlowsRequest, scope: ServerScope, json: bool) -> Result<()> {
    let columns = ["id", "status", "features", "user", "repo", "goal"];
    let fetch = |limit, cursor| {
        let page = oversight::list(&FlowsRequest { limit, cursor, ..request.clone() }, scope)?;
        Ok(if json { page } else { with_cells(page) })
    };
    table::report_pages(json, request.limit, request.cursor.clone(), "flows", &columns, fetch)
}

fn with_cells(mut answer: Value) -> Value {
    for flow in answer["flows"].as_array_mut().into_iter().flatten() {
        flow["features"] =
            format!("{}/{}", flow["progress"]["completed"], flow["progress"]["total"]).into();
        flow["goal"] = flow["goal"].as_str().map(|goal| text::one_line(goal, 60)).into();
        if flow["closed_as"].is_string() {
            flow["status"] =
                format!("closed, {}", flow["closed_as"].as_str().unwrap_or_default()).into();
        }
    }
    answer
}
