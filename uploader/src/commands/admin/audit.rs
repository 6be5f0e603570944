//! `admin audit`.

use clap::Args;
use rookery_protocol::admin::AuditRequest;
use rookery_protocol::limits::MAX_PAGE;
use serde_json::Value;

use crate::client::Client;
use crate::commands::table;
use crate::{Result, terminal};

#[derive(Args)]
pub struct Audit {
    /// Whose actions, by e-mail address
    #[arg(long)]
    user: Option<String>,
    /// An action such as policy.set, or a family such as read
    #[arg(long)]
    action: Option<String>,
    /// A session's whole id
    #[arg(long)]
    session: Option<String>,
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    #[arg(long)]
    cursor: Option<String>,
    /// Print every matching record, as JSON lines
    #[arg(long, conflicts_with = "limit")]
    export: bool,
}

impl Audit {
    pub fn run(self, client: &Client, json: bool) -> Result<()> {
        let Self { user, action, session, since, until, limit, cursor, export } = self;
        let mut request = AuditRequest {
            user,
            action,
            session,
            since,
            until,
            limit: limit.or(export.then_some(MAX_PAGE)),
            cursor,
        };
        loop {
            let page: Value = client.post("/v1/admin/audit", &request)?;
            if !export {
                return table::report(
                    json,
                    &page,
                    "records",
                    &["time", "user", "device", "action", "sessions", "detail"],
                );
            }
            page["records"]
                .as_array()
                .into_iter()
                .flatten()
                .try_for_each(|record| terminal::print_line(&record.to_string()))?;
            request.cursor = page["next_cursor"].as_str().map(Into::into);
            if request.cursor.is_none() {
                return Ok(());
            }
        }
    }
}
