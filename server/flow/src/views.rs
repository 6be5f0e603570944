//! Builds the report on a flow, in one of its four views.

use rookery_answer::{Format, TextWriter};
use rookery_common::paging::{self, List};
use rookery_protocol::Problem;
use rookery_protocol::flow::calls::{Brief, FlowReport, View};
use rookery_protocol::flow::{Approver, Flow, RunState};
use rookery_protocol::policy::Policy;
use rookery_protocol::text::{one_line, prefix};

use crate::machine::{self, FlowQueries};
use crate::render;

/// Kept free for the line that names the next page.
const FOOTER_BYTES: usize = 80;

/// What a report shows beside the flow itself, and which page of its text.
pub struct ReportOptions {
    pub view: View,
    pub approver: Approver,
    /// The digest of the flow's worktree, if the caller is there.
    pub digest: Option<String>,
    pub diff: Option<String>,
    pub is_replay: bool,
    pub warning: Option<String>,
    pub cursor: Option<String>,
    pub max_bytes: Option<u32>,
}

impl ReportOptions {
    pub fn new(policy: &Policy, view: View) -> Self {
        let approver = policy.plan_approver;
        Self {
            view,
            approver,
            digest: None,
            diff: None,
            is_replay: false,
            warning: None,
            cursor: None,
            max_bytes: None,
        }
    }

    pub fn report(&self, flow: &Flow) -> Result<FlowReport, Problem> {
        let next = machine::next(flow, self.digest.as_deref(), self.approver);
        let brief =
            self.brief(flow).filter(|_| matches!(self.view, View::Execution | View::Reviewer));
        let mut text: String = self
            .warning
            .iter()
            .map(|warning| format!("warning: {}\n", one_line(warning, 500)))
            .collect();
        if self.is_replay {
            text += "note: this operation had been carried out already, and nothing changed\n";
        }
        text += &render::heading(flow);
        match (&brief, &next) {
            (Some(brief), _) if self.view == View::Reviewer => {
                text += &render::assignment(flow, brief)
            }
            (_, Some(next)) => {
                let obstacle = next
                    .obstacle
                    .as_ref()
                    .map(|obstacle| format!("{obstacle}; "))
                    .unwrap_or_default();
                text += &format!("next: {obstacle}{}\n", next.advice);
                text.extend(brief.as_ref().map(render::brief));
            }
            _ => {}
        }
        let is_whole = flow.revision > 0
            && (self.view == View::Detail || self.view == View::Execution && brief.is_none());
        text.extend(is_whole.then(|| render::detail(flow)));
        Ok(FlowReport {
            id: (flow.revision > 0).then(|| flow.id.clone()),
            revision: flow.revision,
            status: flow.status(),
            approval: flow.approval.clone(),
            progress: flow.progress(),
            active_feature: flow.run_in(RunState::Active).map(|run| run.feature.clone()),
            armed: flow.armed().map(|armed| armed.id.clone()),
            next_action: next.map(|step| step.action),
            replayed: self.is_replay,
            warnings: self.warning.iter().cloned().collect(),
            brief,
            flow: is_whole.then(|| flow.clone()),
            text: self.page(flow, &text)?,
        })
    }

    fn brief(&self, flow: &Flow) -> Option<Brief> {
        let run = flow.run_in(RunState::Active).or(flow.run_in(RunState::Blocked))?;
        // The last review sees the whole change, and any other all attempts at its feature.
        let first = flow.runs.iter().find(|attempt| attempt.feature == run.feature)?;
        let base = if flow.is_last(&run.feature) { &flow.base } else { &first.base };
        Some(Brief {
            goal: flow.goal.clone(),
            gate: flow.plan.gate.clone(),
            requirements: flow.plan.requirements.clone(),
            decisions: flow.plan.decisions.clone(),
            feature: flow.feature(&run.feature)?.clone(),
            run: run.clone(),
            earlier_findings: flow.earlier_findings(&run.feature),
            base: base.clone(),
            diff: self.diff.clone(),
        })
    }

    /// Returns the page that the cursor asks for. A page ends between two lines where it can.
    fn page(&self, Flow { id, revision, .. }: &Flow, text: &str) -> Result<String, Problem> {
        let revision = *revision;
        // Agents reach Flow only through its MCP tools.
        let mut writer = TextWriter::new(Format::Mcp, self.max_bytes)?;
        let (cursor_revision, start): (u32, usize) =
            List::Flow.position(self.cursor.as_deref())?.unwrap_or((revision, 0));
        let rest = text
            .get(start..)
            .filter(|_| cursor_revision == revision)
            .ok_or_else(paging::bad_cursor)?;
        // A page that starts within a line must not put retrieved text at the margin.
        let indent = if start == 0 || text[..start].ends_with('\n') { "" } else { "  " };
        if !writer.try_push(&format!("{indent}{rest}")) {
            writer.reserve(FOOTER_BYTES);
            let fitting = prefix(rest, writer.room());
            let shown = fitting.rfind('\n').map_or(fitting, |end| &fitting[..=end]);
            let cursor = List::Flow.cursor(&(revision, start + shown.len()));
            let view = self.view;
            writer.force_push(&format!("{indent}{}\n", shown.trim_end_matches('\n')));
            writer.force_push(&format!(
                "more: `flow_status` with flow=\"{id}\" view=\"{view}\" cursor=\"{cursor}\"\n"
            ));
        }
        Ok(writer.finish(None))
    }
}
