//! Hits, grouped under their sessions.

use rookery_protocol::answer::{Hit, MatchedSession};
use rookery_protocol::text::{counted, prefix, visible};

use super::sessions::heading;
use super::{Sheet, Style, cursor_after, label};
use crate::retrieval::find::Found;

const LINE_BYTES: usize = 300;
/// Of a long line, this much is shown before its first match.
const LEAD_BYTES: usize = 100;

pub fn found(found: &Found, style: Style) -> String {
    let answer = &found.answer;
    let next = answer.next_cursor.as_deref();
    let mut sheet = Sheet::new(style, &answer.warnings);
    sheet.note_left_out(answer.left_out.as_deref());
    let headings: Vec<String> = answer.sessions.iter().map(session_line).collect();
    if answer.hits.is_empty() {
        if headings.is_empty() {
            sheet.push(if answer.complete { "no matches\n" } else { "no matches so far\n" });
        }
        return sheet.list(&headings, &found.cursors, next);
    }

    // Sessions are in order of their first hit, so a hit opens one when its place is a new highest.
    let largest = sheet.room().saturating_sub(headings.iter().map(String::len).max().unwrap_or(0));
    let items: Vec<String> = answer.hits.iter().map(|hit| item(hit, largest, style)).collect();
    let mut opened = 0;
    let shown = sheet.fitting(items.iter().zip(&found.hit_sessions).map(|(item, &session)| {
        let opens = session == opened;
        opened += usize::from(opens);
        item.len() + if opens { headings[session].len() } else { 0 }
    }));
    for (session, heading) in headings.iter().enumerate() {
        let own =
            items.iter().zip(&found.hit_sessions).take(shown).filter(|(_, it)| **it == session);
        let own: String = own.map(|(item, _)| item.as_str()).collect();
        if !own.is_empty() {
            sheet.push(&format!("{heading}{own}"));
        }
    }
    sheet.finish(cursor_after(shown, &found.cursors, next))
}

fn session_line(session: &MatchedSession) -> String {
    let count =
        session.count.map(|count| format!(": {}", counted(count, "line"))).unwrap_or_default();
    format!("{}{count}\n", heading(&session.heading))
}

/// The hit with as much of its context as fits in `largest` bytes.
fn item(hit: &Hit, largest: usize, style: Style) -> String {
    let copies = match hit.copies {
        0 => String::new(),
        1 => " [+1 copy]".into(),
        copies => format!(" [+{copies} copies]"),
    };
    let mut lines = hit.text.lines();
    let first_match = hit.matches.first().map_or(0, |[start, _]| *start);
    let first = excerpt(lines.next().unwrap_or_default(), first_match);
    let own = format!("{} {}{copies}: {first}\n", hit.address, label(&hit.facts));
    let indented = |mark: char, line: &str| format!("  {mark} {}\n", excerpt(line, 0));
    let before: Vec<String> = hit.before.iter().map(|line| indented('-', line)).collect();
    let after = lines
        .map(|line| indented(':', line))
        .chain(hit.after.iter().map(|line| indented('-', line)));
    let after: Vec<String> = after.collect();
    let (before_text, after_text) = (before.concat(), after.concat());
    if before_text.len() + own.len() + after_text.len() <= largest {
        return before_text + &own + &after_text;
    }
    let note = format!("  [lines left out: {}]\n", style.read_call(&hit.address, None));
    let each_side = largest.saturating_sub(own.len() + note.len()) / 2;
    let (before, after) = (fit(before.iter().rev(), each_side), fit(after.iter(), each_side));
    before.into_iter().rev().chain([own.as_str()]).chain(after).chain([note.as_str()]).collect()
}

fn fit<'a>(lines: impl Iterator<Item = &'a String>, mut room: usize) -> Vec<&'a str> {
    lines
        .map(String::as_str)
        .take_while(|line| room.checked_sub(line.len()).inspect(|left| room = *left).is_some())
        .collect()
}

/// The part of a line around the byte `focus`.
fn excerpt(line: &str, focus: usize) -> String {
    let start = if line.len() <= LINE_BYTES { 0 } else { focus.saturating_sub(LEAD_BYTES) };
    let start = line.floor_char_boundary(start);
    let part = prefix(&line[start..], LINE_BYTES);
    let shown = visible(part);
    let kept = prefix(&shown, 2 * LINE_BYTES);
    let is_cut = start + part.len() < line.len() || kept.len() < shown.len();
    format!("{}{kept}{}", if start > 0 { "…" } else { "" }, if is_cut { "…" } else { "" })
}
