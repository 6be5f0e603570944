//! Sends a review to another session over the message bus, and sends its verdict back.

use rookery_accounts::BusCaller;
use rookery_answer::Format;
use rookery_bus::{Bus, Mailbox, send};
use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_protocol::bus::{Intent, MessageState, SendRequest};
use rookery_protocol::flow::Flow;
use rookery_protocol::text::one_line;

/// Sends the review that has just begun, within its transaction. Returns a warning, if there is one.
pub async fn request(
    tx: &mut TenantTx,
    from: &BusCaller,
    mailbox: &Mailbox,
    to: &str,
    flow: &mut Flow,
) -> Result<Option<String>> {
    let goal = one_line(&flow.goal, 200);
    let Some((feature, review)) =
        flow.runs.last_mut().and_then(|run| Some((&run.feature, run.review.as_mut()?)))
    else {
        return Ok(None);
    };
    let text = format!(
        "Please review `{feature}`, a part of: {goal}\n\
         `flow_status` with view=\"reviewer\" and flow=\"{}\" has the assignment and the diff. \
         Edit nothing, and submit your own verdict with `flow_feature_complete`. \
         `rookery setup --flow` installs those tools.",
        review.id
    );
    let request = SendRequest {
        to: Some(to.into()),
        text,
        intent: Some(Intent::Request),
        ..SendRequest::default()
    };
    let (id, state) = send::send_in_transaction(tx, from, mailbox, &request).await?;
    review.message = Some(id);
    Ok((state == MessageState::Held)
        .then(|| "the message is held until the reviewer's person approves it".into()))
}

/// Wakes the session that asked for the review. The verdict stands even if this cannot be sent.
pub async fn send_verdict(bus: &Bus, from: &BusCaller, flow: &Flow) {
    let Some(review) = flow.runs.last().and_then(|run| run.review.as_ref()) else { return };
    let (Some(message), Some(result)) = (&review.message, &review.result) else { return };
    let text =
        format!("Review {} {}. `flow_status` says what comes next.", review.id, result.verdict);
    let request = SendRequest { reply_to: Some(message.clone()), text, ..SendRequest::default() };
    let _ = send::send(bus, from, &request, Format::Json).await;
}
