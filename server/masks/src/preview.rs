//! Lists the lines that a plan would change, and those in which the chosen text would remain.

use rookery_accounts::Caller;
use rookery_accounts::audit::{Action, Reads};
use rookery_archive::Objects;
use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_protocol::masking::{ChangedLine, MaskPreview, RemainingLine};
use rookery_protocol::text::prefix;

use crate::dry_run::Changes;
use crate::locate::each_block;
use crate::plan::Plan;
use crate::report::readable;

const MAX_CHANGED_LINES: usize = 500;
const MAX_REMAINING_LINES: usize = 20;
/// A longer line is shown from a little before its first change.
const MAX_SHOWN_BYTES: usize = 2_000;
const LEAD_BYTES: usize = 200;
/// How many of the chosen texts are looked for in what stays, and how long they must be.
const MAX_NEEDLES: usize = 20;
const MIN_NEEDLE_BYTES: usize = 6;

pub async fn preview(
    objects: &Objects,
    reads: &Reads,
    tx: &mut TenantTx,
    caller: &Caller,
    plan: &Plan,
) -> Result<MaskPreview> {
    let mut sessions = sqlx::query_scalar!(
        "select id from sessions
         where id = $1 or id = any($2) or (parent_id = any($2) and awaits_output)
         order by id <> $1, id",
        plan.session.0,
        Vec::from_iter(plan.sessions_to_mask.iter().copied()) as _,
    )
    .fetch_all(tx.conn())
    .await?;
    let names = readable(tx, caller, &sessions).await?;
    sessions.retain(|session| names.contains_key(session));

    let mut summary = Summary::new(plan);
    for &session in &sessions {
        let changes = Changes::of(objects, tx, plan, session).await?;
        each_block(tx, session, |block| {
            for (entry, before) in block.messages() {
                let address = format!("{}/{}", names[&session], entry.number);
                summary.add(&address, before, changes.after(entry, before));
            }
        })
        .await?;
    }
    reads.note(caller, Action::Read, &sessions);
    Ok(MaskPreview { id: summary.hasher.finalize().to_string(), ..summary.preview })
}

struct Summary<'a> {
    preview: MaskPreview,
    /// Hashes every change, listed or not, to make the preview's id.
    hasher: blake3::Hasher,
    needles: Vec<&'a str>,
}

impl<'a> Summary<'a> {
    fn new(Plan { selection, .. }: &'a Plan) -> Self {
        let needles = if selection.parts.is_empty() {
            let lines = selection.runs().flat_map(str::lines).map(str::trim);
            lines.filter(|line| line.len() >= MIN_NEEDLE_BYTES).take(MAX_NEEDLES).collect()
        } else {
            selection.parts.iter().map(String::as_str).take(MAX_NEEDLES).collect()
        };
        Self { preview: MaskPreview::default(), hasher: blake3::Hasher::new(), needles }
    }

    fn add(&mut self, address: &str, before: &str, after: &str) {
        if before != after {
            self.add_changes(address, before, after);
        }
        for (line, number) in after.lines().zip(1..) {
            if self.preview.remaining.len() < MAX_REMAINING_LINES
                && let Some(at) = self.needles.iter().find_map(|needle| line.find(needle))
            {
                let address = format!("{address}:{number}");
                self.preview.remaining.push(RemainingLine { address, text: excerpt(line, at) });
            }
        }
    }

    fn add_changes(&mut self, address: &str, before: &str, after: &str) {
        let [mut before, mut after] = [before, after].map(|text| Vec::from_iter(text.lines()));
        // A parser can show fewer lines of a masked text, and those that follow have not changed.
        while !before.is_empty() && before.last() == after.last() {
            before.pop();
            after.pop();
        }
        for index in 0..before.len().max(after.len()) {
            let [old, new] = [&before, &after].map(|lines| lines.get(index).copied().unwrap_or(""));
            if old == new {
                continue;
            }
            let address = format!("{address}:{}", index + 1);
            self.hasher.update(format!("{address}\n{old}\n{new}\n").as_bytes());
            self.preview.changed_count += 1;
            if self.preview.changed.len() < MAX_CHANGED_LINES {
                let at = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
                let [before, after] = [old, new].map(|line| excerpt(line, at));
                self.preview.changed.push(ChangedLine { address, before, after });
            }
        }
    }
}

fn excerpt(line: &str, at: usize) -> String {
    if line.len() <= MAX_SHOWN_BYTES {
        return line.into();
    }
    let start = line.floor_char_boundary(at.saturating_sub(LEAD_BYTES));
    let shown = prefix(&line[start..], MAX_SHOWN_BYTES);
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{shown}{}", ellipsis(start > 0), ellipsis(start + shown.len() < line.len()))
}
