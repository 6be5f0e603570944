//! The list of sessions as text.

use rookery_answer::heading::digest;
use rookery_answer::{Sheet, Style};

use crate::sessions::Listing;

pub fn list(listing: &Listing, style: Style) -> String {
    let mut sheet = Sheet::new(style, &listing.list.warnings);
    sheet.note_left_out(listing.list.left_out.as_deref());
    let items: Vec<String> = listing.list.sessions.iter().map(|it| digest(it, 4)).collect();
    if items.is_empty() {
        sheet.push("no sessions\n");
    }
    sheet.list(&items, &listing.cursors, listing.list.next_cursor.as_deref())
}
