//! The ten MCP tools that agents use for Flow.

use std::time::{Duration, Instant};

use rookery_protocol::Code;
use rookery_protocol::flow::calls::NextAction;
use rookery_protocol::mcp::{FLOW_TOOLS, FlowToolCall, GuidanceTopic};
use rookery_protocol::presence::CallingSession;
use serde_json::{Map, Value};

use super::call::FlowCall;
use super::call_context::CallContext;
use crate::error::Result;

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

pub fn call(
    tool: &str,
    arguments: Map<String, Value>,
    caller: Option<CallingSession>,
    is_wanted: impl Fn() -> bool,
) -> Result<String> {
    let begin_call = || FlowCall::begin(caller.clone(), CallContext::of(caller.as_ref())?);
    match FLOW_TOOLS.parse(tool, arguments)? {
        None => Err(Code::NotFound.because(format!("there is no tool `{tool}`"), "list the tools")),
        Some(FlowToolCall::Guidance(topic)) => Ok(match topic {
            GuidanceTopic::Plan => PLAN_GUIDE,
            GuidanceTopic::Run => RUN_GUIDE,
            GuidanceTopic::Review => REVIEW_GUIDE,
        }
        .into()),
        Some(FlowToolCall::Status { request, wait }) => {
            let started = Instant::now();
            loop {
                let report = begin_call()?.status(request.clone())?;
                let is_waiting = wait && report.next_action == Some(NextAction::AwaitReview);
                if !is_waiting || started.elapsed() > MAX_WAIT || !is_wanted() {
                    return Ok(report.text);
                }
                std::thread::sleep(POLL_INTERVAL);
            }
        }
        Some(FlowToolCall::Change { operation_id, expected_revision, change }) => {
            Ok(begin_call()?.change(operation_id, expected_revision, change)?.text)
        }
    }
}
