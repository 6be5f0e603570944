//! The answers of `trace` and `blame`.

use rookery_answer::heading::heading;
use rookery_answer::{Door, Sheet, Style};
use rookery_protocol::text::{one_line, prefix};
use rookery_protocol::trace::{BlameSpan, Blamed, TraceMatch, Traced};

const MAX_EVIDENCE: usize = 6;

pub fn matches(traced: &Traced, cursors: &[String], style: Style) -> String {
    let item = |TraceMatch { session, confidence, evidence }: &TraceMatch| {
        let mut text = format!("{} [{confidence}]\n", heading(session));
        for each in evidence.iter().take(MAX_EVIDENCE) {
            let commit = each
                .commit
                .as_ref()
                .map(|id| format!(" {}", one_line(prefix(id, 7), 7)))
                .unwrap_or_default();
            text += &format!("{}{commit}: {}\n", each.address, one_line(&each.detail, 300));
        }
        text
    };
    let mut sheet = Sheet::new(style, &traced.warnings);
    if traced.matches.is_empty() {
        sheet.push("no evidence\n");
    }
    sheet.list(
        &traced.matches.iter().map(item).collect::<Vec<_>>(),
        cursors,
        traced.next_cursor.as_deref(),
    )
}

pub fn spans(blamed: &Blamed, cursors: &[String], style: Style) -> String {
    let item = |span: &BlameSpan| {
        let BlameSpan { first_line: first, last_line: last, .. } = span;
        let lines =
            if first == last { format!("line {first}") } else { format!("lines {first}-{last}") };
        let commit = span.commit.as_ref().map_or("not committed".into(), |id| {
            one_line(&format!("{} {}", prefix(id, 7), span.subject), 120)
        });
        let Some((session, confidence)) = span.session.as_ref().zip(span.confidence) else {
            return format!("{lines}: {commit}\n  no evidence\n");
        };
        let mut text = format!(
            "{lines}: {commit}\n  {} [{confidence}]\n",
            heading(session).trim_start_matches("## ")
        );
        for (label, quote) in [("prompt", &span.prompt), ("edit", &span.edit)] {
            text.extend(quote.iter().map(|it| format!("  {label} {}: {}\n", it.address, it.text)));
        }
        let ask = match style.door {
            Door::Cli => format!("rookery send {} TEXT --wait", session.address),
            Door::Mcp => format!("send to=\"{}\" wait=true", session.address),
        };
        text + &if span.live {
            format!("  live; ask it: {ask}\n")
        } else {
            "  not running\n".into()
        }
    };
    Sheet::new(style, &blamed.warnings).list(
        &blamed.spans.iter().map(item).collect::<Vec<_>>(),
        cursors,
        blamed.next_cursor.as_deref(),
    )
}
