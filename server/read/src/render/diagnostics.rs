//! Writes each source as text, with the records that parsing could not use.

use rookery_answer::TextWriter;
use rookery_protocol::answer::SourceReport;
use rookery_protocol::text::{one_line, pluralize, size};

use crate::diagnostics::DiagnosticsAnswer;

pub fn reports(reports: &DiagnosticsAnswer, mut writer: TextWriter) -> String {
    writer.set_scope(reports.reports.scope);
    let items: Vec<String> = reports.reports.sources.iter().map(source).collect();
    if items.is_empty() {
        writer.push("no unknown or malformed records\n");
    }
    writer.finish_list(&items, &reports.cursors, reports.reports.next_cursor.as_deref())
}

fn source(source: &SourceReport) -> String {
    let SourceReport { address, agent, device, role, generation, .. } = source;
    let path = one_line(&source.path, 300);
    let size = size(source.bytes);
    let records = pluralize(source.records, "record");
    let mut text = format!(
        "## {address} {agent} {device}:{path}\n  {role}, generation {generation}, {size}, {records}\n"
    );
    if let Some(reason) = &source.quarantined {
        text += &format!("  quarantined: {}\n", one_line(reason, 300));
    }
    for problem in &source.problems {
        let lines: Vec<String> = problem.lines.iter().map(u64::to_string).collect();
        let more = if problem.count > lines.len() as u64 { ", …" } else { "" };
        let lines = if lines.is_empty() {
            String::new()
        } else {
            format!(", at line {}{more}", lines.join(", "))
        };
        let what = one_line(&format!("{} {}", problem.code, problem.detail), 120);
        text += &format!("  {what}: {}{lines}\n", problem.count);
    }
    text
}
