//! Redacting a message: its owner chooses text or lines, sees the result, and confirms it.

use std::time::Duration;

use maud::{Markup, html};
use rookery_common::error::{Error, Result};
use rookery_masks::{Choice, Target};
use rookery_operations::redact::Redactions;
use rookery_operations::redact::request::Requester;
use rookery_protocol::masking::{MaskPreview, RedactionState};
use rookery_protocol::text::{pluralize, visible};
use rookery_protocol::{Code, Problem};
use rookery_read::window::{Window, WindowMessage};
use tokio::time::{Instant, sleep};

use crate::console::Page;
use crate::console::parts::{self, address_url, checkbox};
use crate::console::visit::{Fields, Visit};

/// Beyond these, a message's text can be pasted instead.
const MAX_LISTED_LINES: usize = 5_000;
/// Most redactions end within this, so that the next page shows the result.
const RESULT_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub fn is_wanted(visit: &Visit) -> bool {
    match visit.form.text("action").as_str() {
        "preview" => true,
        "redact" => visit.has_failed(),
        _ => visit.query.has("redact"),
    }
}

/// The script fills this in and shows it while text is selected in a message.
pub fn selection_form(visit: &Visit) -> Markup {
    html! {
        form #redact-selection method="post" hidden {
            (visit.token_field())
            input type="hidden" name="text" value="";
            button.primary name="action" value="preview" { "Redact the selected text" }
        }
    }
}

fn ticked_lines(form: &Fields) -> Vec<usize> {
    form.all("line").iter().filter_map(|line| line.parse().ok()).collect()
}

fn target(visit: &Visit) -> Result<Target, Problem> {
    let form = &visit.form;
    let lines = ticked_lines(form);
    let choice = match (form.get("text"), lines.is_empty(), form.has("whole")) {
        (Some(text), true, false) => Choice::Text(text.replace("\r\n", "\n")),
        (None, false, false) => Choice::Lines(lines.into_iter().map(|line| line..=line).collect()),
        (None, _, true) => Choice::Lines(vec![1..=usize::MAX]),
        _ => {
            let hint = "either tick lines or enter text, but not both";
            return Err(Code::BadRequest.because("it is not clear what to mask", hint));
        }
    };
    Ok(Target {
        session: visit.path.text("session"),
        number: visit.path.text("number").parse().map_err(|_| no_such_message())?,
        choice,
        all_copies: form.has("copies"),
    })
}

fn no_such_message() -> Problem {
    Code::NotFound.because("you have no such message", "use the Redact link of a message of yours")
}

pub async fn page(
    redactions: &Redactions,
    mut visit: Visit,
    window: &Window,
    number: Option<u32>,
) -> Page {
    let heading = &window.session.heading;
    let message = window.messages.iter().find(|message| Some(message.entry.number) == number);
    let message = message.filter(|_| heading.user == visit.me.email).ok_or_else(no_such_message)?;
    let mut preview = None;
    if visit.form.has("action") {
        let outcome = async {
            Requester::owner(&visit.person()?).preview(redactions, &target(&visit)?).await
        };
        match outcome.await {
            Ok(shown) => preview = Some(shown),
            Err(error) => visit.notice = Some(Err(Error::for_client(error))),
        }
    }
    let address = format!("{}/{}", heading.address, message.entry.number);
    let path = format!("/s/{address}");
    visit.page(
        "Redact",
        html! {
            .redaction {
                p.hint { a href=(address_url(&address)) { "Back to " (parts::title(heading)) } }
                h1 { "Redact message #" (message.entry.number) }
                @if let Some(preview) = &preview { (result(&visit, &path, preview)) }
                h2 { @if preview.is_some() { "Or choose again" } @else { "Choose what to mask" } }
                (choice(&visit, &path, message))
            }
        },
    )
}

fn choice(visit: &Visit, path: &str, message: &WindowMessage) -> Markup {
    let form = &visit.form;
    let ticked = ticked_lines(form);
    let is_cut = message.is_cut || message.text.lines().nth(MAX_LISTED_LINES).is_some();
    html! {
        form.stack method="post" action=(path) {
            (visit.token_field())
            .card.lines role="group" aria-label="Lines to mask" {
                @for (line, number) in message.text.lines().zip(1..=MAX_LISTED_LINES) {
                    label {
                        input type="checkbox" name="line" value=(number) checked[ticked.contains(&number)] disabled[line.trim().is_empty()];
                        span.hint { (number) }
                        span.verbatim { (visible(line)) }
                    }
                }
            }
            @if is_cut { p.hint { "The message goes on. To mask something further down, paste it below." } }
            label { span { "Or only this text, wherever the message has it" } textarea name="text" rows="2" spellcheck="false" autocomplete="off" { (form.text("text")) } }
            .actions {
                (checkbox("The whole message", "whole", "1", form.has("whole")))
                (checkbox("Also its copies in all my sessions", "copies", "1", form.has("copies")))
            }
            .actions { button name="action" value="preview" { "Preview" } }
        }
    }
}

fn result(visit: &Visit, path: &str, preview: &MaskPreview) -> Markup {
    let unlisted = preview.changed_count - preview.changed.len() as u64;
    html! {
        section aria-label="Preview" {
            @if preview.changed.is_empty() { .notice.warn role="status" { "This would change no line of any message." } } @else {
                p { "Nothing is masked yet. This would change " (pluralize(preview.changed_count, "line")) ", and the same text in titles and in the harness's own records." }
                .card.diff { @for line in &preview.changed {
                    .file { (parts::address(&line.address)) }
                    del { (visible(&line.before)) }
                    ins { (visible(&line.after)) }
                } }
                @if unlisted > 0 { p.hint { "And " (pluralize(unlisted, "more line")) "." } }
            }
            @if !preview.remaining.is_empty() {
                .notice.warn role="status" { "The text would still be readable here:" }
                .card.diff { @for line in &preview.remaining { .file { (parts::address(&line.address)) } div { (visible(&line.text)) } } }
            }
            @if !preview.changed.is_empty() {
                form.actions method="post" action=(path) {
                    (visit.token_field())
                    input type="hidden" name="preview" value=(preview.id);
                    @for name in ["line", "text", "whole", "copies"] { @for value in visit.form.all(name) { input type="hidden" name=(name) value=(value); } }
                    button.danger name="action" value="redact" { "Mask it for good" }
                }
            }
        }
    }
}

pub async fn act(redactions: &Redactions, visit: &Visit) -> Result<Markup> {
    let previewed = visit.form.text("preview");
    let owner = visit.person()?;
    let mut redaction =
        Requester::owner(&owner).mask(redactions, &target(visit)?, Some(&previewed)).await?;
    let deadline = Instant::now() + RESULT_TIMEOUT;
    while redaction.state != RedactionState::Done && Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
        // It has begun, so a failure to follow it is no failure of the action.
        let Ok(later) = rookery_operations::redact::request::state(
            redactions,
            &owner.0,
            &redaction.id.to_string(),
        )
        .await
        else {
            break;
        };
        redaction = later;
    }
    Ok(if redaction.state == RedactionState::Done {
        html! { "It is masked everywhere that it was stored." }
    } else {
        html! { "It is being masked everywhere that it is stored. Reload in a moment to see." }
    })
}
