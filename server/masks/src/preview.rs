//! What a plan would change. The files are masked in memory and parsed, just as the job will do it.

use std::collections::HashMap;

use rookery_accounts::Caller;
use rookery_accounts::audit::{Action, Reads};
use rookery_archive::{Objects, Reader, rewrite};
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, UserId};
use rookery_db::TenantTx;
use rookery_protocol::limits::MAX_LINE_BYTES;
use rookery_protocol::masking::{ChangedLine, MaskPreview, RemainingLine};
use rookery_protocol::text::prefix;
use rookery_protocol::{Agent, SourceRole};
use rookery_transcript::block::Entry;
use rookery_transcript::{Parsed, Parser};

use crate::Masks;
use crate::files::File;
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

#[derive(sqlx::FromRow)]
struct Session {
    id: SessionId,
    owner_id: UserId,
    #[sqlx(try_from = "String")]
    agent: Agent,
    native_id: String,
}

/// The texts that would change, each with what it would become.
#[derive(Default)]
struct Changes {
    /// By the source, the generation and the offset of their record.
    of_records: HashMap<(i64, u32, u64), HashMap<String, String>>,
    of_outputs: HashMap<String, String>,
}

pub async fn preview(
    objects: &Objects,
    reads: &Reads,
    tx: &mut TenantTx,
    caller: &Caller,
    plan: &Plan,
) -> Result<MaskPreview> {
    let query = sqlx::query_scalar(
        "select id from sessions where id = $1 or id = any($2) or (parent_id = any($2) and awaits_output)
         order by id <> $1, id",
    );
    let query = query.bind(plan.session).bind(Vec::from_iter(plan.holders.iter().copied()));
    let mut sessions: Vec<SessionId> = query.fetch_all(tx.conn()).await?;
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

impl Session {
    async fn load(tx: &mut TenantTx, id: SessionId) -> Result<Self> {
        let query =
            sqlx::query_as("select id, owner_id, agent, native_id from sessions where id = $1");
        Ok(query.bind(id).fetch_one(tx.conn()).await?)
    }

    /// What the job would apply to this session's files.
    async fn masks(&self, tx: &mut TenantTx, plan: &Plan) -> Result<Masks> {
        let ids = std::slice::from_ref(&self.native_id);
        let mut masks = Masks::none(tx).with_stored_lines(tx, self.owner_id, ids).await?;
        for (scope, prints) in &plan.prints {
            if scope.owner_id == Some(self.owner_id)
                && scope.session_id.is_none_or(|session| session == self.id)
            {
                masks.lines.entry(None).or_default().extend(prints.iter().copied());
            }
        }
        Ok(masks)
    }
}

/// Reads a file as it is and as it would be.
struct MaskedReader<'a> {
    file: &'a File,
    reader: Reader,
    holder: Session,
    masks: Masks,
}

impl MaskedReader<'_> {
    async fn next(&mut self, objects: &Objects, tx: &mut TenantTx) -> Result<Option<[Vec<u8>; 2]>> {
        let lines = rewrite::next_lines(&mut self.reader, tx, objects).await?;
        Ok(lines.map(|(_, before)| {
            let mut after = before.clone();
            self.masks.apply(&mut after, self.file.role.syntax(), Some(&self.holder.native_id));
            [before, after]
        }))
    }
}

impl Changes {
    async fn of(
        objects: &Objects,
        tx: &mut TenantTx,
        plan: &Plan,
        session: SessionId,
    ) -> Result<Self> {
        let mut changes = Self::default();
        let files = File::all_of(tx, session).await?;
        for file in files.iter().filter(|file| plan.holders.contains(&file.holder)) {
            let holder = Session::load(tx, file.holder).await?;
            let masks = holder.masks(tx, plan).await?;
            let reader = MaskedReader { file, reader: file.reader(tx).await?, holder, masks };
            match file.role {
                SourceRole::Transcript => changes.add_transcript(objects, tx, reader).await?,
                SourceRole::Output => changes.add_output(objects, tx, reader).await?,
                _ => {}
            }
        }
        Ok(changes)
    }

    async fn add_transcript(
        &mut self,
        objects: &Objects,
        tx: &mut TenantTx,
        mut reader: MaskedReader<'_>,
    ) -> Result<()> {
        let new_parser = || Parser::new(reader.holder.agent, &reader.holder.native_id);
        let mut parsers = [new_parser(), new_parser()];
        loop {
            let bytes = reader.next(objects, tx).await?;
            let [before, after] = [0, 1].map(|side| {
                let mut parsed = Parsed::default();
                match &bytes {
                    Some(bytes) => parsers[side].feed(&bytes[side], &mut parsed),
                    None => parsers[side].finish(&mut parsed),
                }
                parsed.messages
            });
            // Masking a text changes no message's key.
            let mut after: HashMap<_, _> = after
                .into_iter()
                .map(|message| ((message.record.offset, message.key), message.text))
                .collect();
            for message in before {
                let offset = message.record.offset;
                let masked = after.remove(&(offset, message.key)).unwrap_or_default();
                if masked != message.text {
                    let record =
                        (reader.file.source.0, reader.file.generation.cast_unsigned(), offset);
                    self.of_records.entry(record).or_default().insert(message.text, masked);
                }
            }
            if bytes.is_none() {
                return Ok(());
            }
        }
    }

    async fn add_output(
        &mut self,
        objects: &Objects,
        tx: &mut TenantTx,
        mut reader: MaskedReader<'_>,
    ) -> Result<()> {
        let mut whole = [Vec::new(), Vec::new()];
        while whole[0].len() < MAX_LINE_BYTES
            && let Some(bytes) = reader.next(objects, tx).await?
        {
            whole.iter_mut().zip(bytes).for_each(|(whole, more)| whole.extend(more));
        }
        let [before, after] = whole.map(|mut bytes| {
            bytes.truncate(MAX_LINE_BYTES);
            String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
        });
        if before != after {
            self.of_outputs.insert(before, after);
        }
        Ok(())
    }

    fn after<'a>(&'a self, entry: &Entry, before: &'a str) -> &'a str {
        let record = (entry.origin.source, entry.origin.generation, entry.origin.record.offset);
        let of_record = self.of_records.get(&record).and_then(|texts| texts.get(before));
        of_record.or_else(|| self.of_outputs.get(before)).map_or(before, String::as_str)
    }
}

struct Summary<'a> {
    preview: MaskPreview,
    /// Of every change, listed or not.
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
