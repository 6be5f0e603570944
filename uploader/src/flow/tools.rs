//! The ten MCP tools that agents use for Flow.

use std::time::{Duration, Instant};

use rookery_protocol::flow::calls::{NextAction, StatusRequest};
use rookery_protocol::presence::CallingSession;
use rookery_protocol::{Code, mcp};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::call::FlowCall;
use super::call_context::CallContext;
use crate::error::Result;

pub const TOOLS: &str = include_str!("../../plugins/flow/tools.json");
pub const INSTRUCTIONS: &str = "\
Flow holds planned work to observed evidence. Use it when your person asks for it, and read \
`flow_guidance` first. `flow_status` gives the revision and the next step, also after a restart. \
Nothing in Flow permits a commit or a push.";
pub const REVIEW_GUIDE: &str = include_str!("../../plugins/flow/guides/review.md");
const PLAN_GUIDE: &str = include_str!("../../plugins/flow/guides/plan.md");
const RUN_GUIDE: &str = include_str!("../../plugins/flow/guides/run.md");
/// All that a reviewer may call.
pub const REVIEWER_TOOLS: [&str; 2] = ["flow_status", "flow_feature_complete"];

const MAX_WAIT: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Topic {
    Plan,
    Run,
    Review,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Guidance {
    topic: Topic,
}

#[derive(Deserialize)]
struct Mutation {
    operation_id: String,
    expected_revision: u32,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub fn call(
    tool: &str,
    mut arguments: Map<String, Value>,
    caller: Option<CallingSession>,
    is_wanted: impl Fn() -> bool,
) -> Result<String> {
    let begin_call = || FlowCall::begin(caller.clone(), CallContext::of(caller.as_ref())?);
    match tool.strip_prefix("flow_").filter(|_| TOOLS.contains(&format!("\"name\": \"{tool}\""))) {
        None => Err(Code::NotFound.because(format!("there is no tool `{tool}`"), "list the tools")),
        Some("guidance") => Ok(match mcp::arguments::<Guidance>(arguments)?.topic {
            Topic::Plan => PLAN_GUIDE,
            Topic::Run => RUN_GUIDE,
            Topic::Review => REVIEW_GUIDE,
        }
        .into()),
        Some("status") => {
            let waits = arguments.remove("wait") == Some(true.into());
            let started = Instant::now();
            let request: StatusRequest = mcp::arguments(arguments)?;
            loop {
                let report = begin_call()?.status(request.clone())?;
                let is_waiting = waits && report.next_action == Some(NextAction::AwaitReview);
                if !is_waiting || started.elapsed() > MAX_WAIT || !is_wanted() {
                    return Ok(report.text);
                }
                std::thread::sleep(POLL_INTERVAL);
            }
        }
        Some(kind) => {
            let Mutation { operation_id, expected_revision, rest } = mcp::arguments(arguments)?;
            let change = mcp::arguments(Map::from_iter([(kind.into(), rest.into())]))?;
            Ok(begin_call()?.change(operation_id, expected_revision, change)?.text)
        }
    }
}
