//! Pages for admins.

pub mod access;
pub mod audit;
pub mod devices;
pub mod health;
pub mod people;
pub mod policy;
pub mod provider;
pub mod removal;

use maud::{Markup, html};

use super::Page;
use super::visit::Visit;

const PAGES: [(&str, &str); 9] = [
    ("/admin", "Health"),
    ("/admin/people", "People"),
    ("/admin/devices", "Devices"),
    ("/admin/policy", "Policy"),
    ("/admin/sign-in", "Sign-in"),
    ("/admin/quarantine", "Quarantine"),
    ("/admin/deletions", "Deletions"),
    ("/admin/access", "Access"),
    ("/admin/audit", "Audit"),
];

fn framed(visit: &Visit, body: Markup) -> Page {
    let title = PAGES.iter().find(|page| page.0 == visit.uri.path()).map_or("Admin", |page| page.1);
    visit.page(title, html! {
        nav.tabs aria-label="Admin" { @for (path, name) in PAGES { a href=(path) aria-current=[(name == title).then_some("page")] { (name) } } }
        h1 { (title) }
        (body)
    })
}
