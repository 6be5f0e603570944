//! The review that opens an organization after a restore.

use maud::{Markup, html};
use rookery_backup::access::review;
use rookery_common::error::Result;

use crate::console::Page;
use crate::console::visit::{Visit, unknown_action};

pub async fn page(mut visit: Visit) -> Page {
    let admin = visit.admin()?;
    visit.perform(act).await;
    let review = review::show(&visit.db, admin.0.org).await?;
    let is_closed = review.closed_since.is_some();
    super::framed(
        &visit,
        html! {
            p { (review.status()) }
            @if is_closed { p {
                "Check the lists below. Repeat what is missing under People, Devices, Policy and Sign-in, and then open it."
            } }
            @for (title, lines) in review.sections() {
                h2 { (title) }
                @if lines.is_empty() { p.hint { "None." } } @else { ul { @for line in lines { li { (line) } } } }
            }
            @if is_closed {
                p.hint { (review::UNLISTED_ACCESS_NOTICE) }
                (visit.button("open", "", "Open the organization", Some("Give access to everyone and every device on this page?")))
            }
        },
    )
}

async fn act(visit: &Visit, action: &str) -> Result<Markup> {
    if action != "open" {
        return Err(unknown_action());
    }
    let admin = visit.admin()?;
    review::open(&visit.db, admin.0.org, Some(&admin)).await?;
    Ok(html! { "It is open. Devices now send what the server lacks." })
}
