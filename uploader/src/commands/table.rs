//! Prints a list from the server's JSON as columns.

use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::text::one_line;
use serde_json::Value;

use super::output;
use crate::error::Result;
use crate::terminal;

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(","),
        Value::String(text) => match text.parse::<jiff::Timestamp>() {
            Ok(time) => format!("{time:.0}"),
            Err(_) => one_line(text, 200),
        },
        other => other.to_string(),
    }
}

pub fn render(items: &Value, columns: &[&str]) -> String {
    let head = columns.iter().map(|name| name.to_uppercase()).collect();
    let body = items
        .as_array()
        .into_iter()
        .flatten()
        .map(|item| columns.iter().map(|name| cell(&item[name])).collect());
    let rows: Vec<Vec<String>> = [head].into_iter().chain(body).collect();
    let widths: Vec<usize> = (0..columns.len())
        .map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0))
        .collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(text, width)| format!("{text:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Prints `answer[list]` as a table, or the whole answer as JSON.
pub fn report(json: bool, answer: &Value, list: &str, columns: &[&str]) -> Result<()> {
    output::report(json, answer, || {
        let more = answer["next_cursor"]
            .as_str()
            .map(|cursor| format!("\nmore: repeat with --cursor {cursor}"));
        render(&answer[list], columns) + &more.unwrap_or_default()
    })
}

/// Prints a list that comes in pages. `fetch` takes a limit and a cursor. JSON and a `limit` give
/// one page, and otherwise every page is printed as it arrives.
pub fn report_pages(
    json: bool,
    limit: Option<u32>,
    mut cursor: Option<String>,
    list: &str,
    columns: &[&str],
    fetch: impl Fn(Option<u32>, Option<String>) -> Result<Value>,
) -> Result<()> {
    if json || limit.is_some() {
        return report(json, &fetch(limit, cursor)?, list, columns);
    }
    let mut skipped_lines = 0;
    loop {
        let page = fetch(Some(MAX_PAGE), cursor)?;
        let table = render(&page[list], columns);
        table.lines().skip(skipped_lines).try_for_each(terminal::print_line)?;
        cursor = page["next_cursor"].as_str().map(Into::into);
        if cursor.is_none() {
            return Ok(());
        }
        // The first page has printed the names of the columns.
        skipped_lines = 1;
    }
}
