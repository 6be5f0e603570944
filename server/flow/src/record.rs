//! A closed flow becomes a transcript, so that it is searched, read and masked like any other.

use jiff::Timestamp;
use rookery_archive::server_written;
use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_protocol::Kind;
use rookery_protocol::flow::Flow;
use serde_json::json;

use crate::render;
use crate::store::StoredFlow;

pub async fn archive(tx: &mut TenantTx, stored: &StoredFlow, flow: &Flow) -> Result<()> {
    let time = Timestamp::now();
    let mut texts = vec![(Kind::User, flow.goal.clone()), (Kind::Assistant, render::plan(flow))];
    texts.extend(flow.runs.iter().map(|run| (Kind::Assistant, render::run(run))));
    texts.extend(flow.closure.iter().map(|closure| (Kind::Assistant, render::closure(closure))));
    let mut lines = format!("{}\n", json!({ "type": "session", "title": flow.goal, "time": time }));
    for (id, (kind, text)) in texts.into_iter().enumerate() {
        lines += &format!("{}\n", json!({ "type": kind, "id": id, "time": time, "text": text }));
    }
    server_written::write(
        tx,
        stored.device_id,
        stored.record_id,
        &format!("{}.jsonl", flow.id),
        lines.as_bytes(),
    )
    .await
}
