//! Masks a session's files in memory and parses them, to learn what the job would make of each message.

use std::collections::HashMap;

use rookery_archive::{Objects, Reader, rewrite};
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, UserId};
use rookery_db::TenantTx;
use rookery_protocol::limits::MAX_LINE_BYTES;
use rookery_protocol::{Agent, SourceRole};
use rookery_transcript::block::Entry;
use rookery_transcript::{Parsed, Parser};

use crate::Masks;
use crate::files::ArchivedFile;
use crate::plan::Plan;

struct SessionRow {
    id: SessionId,
    owner_id: UserId,
    agent: Agent,
    native_id: String,
}

/// The texts that would change, each with what it would become.
#[derive(Default)]
pub struct Changes {
    /// The key is the source, the generation and the offset of their record.
    of_records: HashMap<(i64, u32, u64), HashMap<String, String>>,
    of_outputs: HashMap<String, String>,
}

impl SessionRow {
    async fn load(tx: &mut TenantTx, id: SessionId) -> Result<Self> {
        let session = sqlx::query_as!(
            Self,
            "select id, owner_id, agent, native_id from sessions where id = $1",
            id.0
        );
        Ok(session.fetch_one(tx.conn()).await?)
    }

    /// What the job would apply to this session's files.
    async fn masks(&self, tx: &mut TenantTx, plan: &Plan) -> Result<Masks> {
        let ids = std::slice::from_ref(&self.native_id);
        let mut masks = Masks::none(tx).with_stored_lines(tx, self.owner_id, ids).await?;
        for (scope, fingerprints) in &plan.fingerprints {
            if scope.owner_id == Some(self.owner_id)
                && scope.session_id.is_none_or(|session| session == self.id)
            {
                masks.lines.entry(None).or_default().extend(fingerprints.iter().copied());
            }
        }
        Ok(masks)
    }
}

/// Reads a file as it is and as it would be.
struct MaskedReader<'a> {
    file: &'a ArchivedFile,
    reader: Reader,
    session: SessionRow,
    masks: Masks,
}

impl MaskedReader<'_> {
    async fn next(&mut self, objects: &Objects, tx: &mut TenantTx) -> Result<Option<[Vec<u8>; 2]>> {
        let lines = rewrite::next_lines(&mut self.reader, tx, objects).await?;
        Ok(lines.map(|(_, before)| {
            let mut after = before.clone();
            self.masks.apply(&mut after, self.file.role.syntax(), Some(&self.session.native_id));
            [before, after]
        }))
    }
}

impl Changes {
    pub async fn of(
        objects: &Objects,
        tx: &mut TenantTx,
        plan: &Plan,
        session: SessionId,
    ) -> Result<Self> {
        let mut changes = Self::default();
        let files = ArchivedFile::all_of(tx, session).await?;
        for file in files.iter().filter(|file| plan.sessions_to_mask.contains(&file.session)) {
            let session = SessionRow::load(tx, file.session).await?;
            let masks = session.masks(tx, plan).await?;
            let reader = MaskedReader { file, reader: file.reader(tx).await?, session, masks };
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
        let new_parser = || Parser::new(reader.session.agent, &reader.session.native_id);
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

    pub fn after<'a>(&'a self, entry: &Entry, before: &'a str) -> &'a str {
        let record = (entry.origin.source, entry.origin.generation, entry.origin.record.offset);
        let of_record = self.of_records.get(&record).and_then(|texts| texts.get(before));
        of_record.or_else(|| self.of_outputs.get(before)).map_or(before, String::as_str)
    }
}
