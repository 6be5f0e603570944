//! Reading and writing the chunks of one generation of a source.

use std::ops::Range;

use bytes::Bytes;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{ObjectId, SourceId};
use rookery_db::TenantTx;

use crate::{COMPRESSION_LEVEL, Objects};

/// Where a chunk's zstd frame is kept.
pub enum Frame {
    Object {
        id: ObjectId,
        bytes: usize,
    },
    /// In the chunk's own row, until compaction moves it to an object.
    Inline(Bytes),
}

/// A range of bytes of a source, compressed on its own.
pub(crate) struct Chunk {
    pub source: SourceId,
    pub generation: i32,
    pub range: Range<u64>,
    pub frame: Frame,
}

impl Chunk {
    pub(crate) async fn insert(&self, tx: &mut TenantTx) -> Result<()> {
        let (object, frame, stored_bytes) = match &self.frame {
            Frame::Object { id, bytes } => (Some(*id), None, *bytes),
            Frame::Inline(frame) => (None, Some(&frame[..]), frame.len()),
        };
        sqlx::query!(
            "insert into chunks (source_id, generation, start, length, stored_bytes, object, frame)
             values ($1, $2, $3, $4, $5, $6, $7)",
            self.source.0,
            self.generation,
            self.range.start.cast_signed(),
            (self.range.end - self.range.start) as i32,
            stored_bytes as i32,
            object as _,
            frame,
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }
}

/// Compresses with a checksum, so that a damaged object is noticed when it is read.
pub fn compress(plain: &[u8]) -> Result<Bytes> {
    let frame = zstd::bulk::Compressor::new(COMPRESSION_LEVEL).and_then(|mut compressor| {
        compressor.include_checksum(true)?;
        compressor.compress(plain)
    });
    Ok(frame.map_err(Error::io("compressing a chunk"))?.into())
}

/// Reads a range of bytes a chunk at a time. It holds only an offset, so compaction may replace
/// chunks between two reads.
pub struct Reader {
    pub source: SourceId,
    pub generation: i32,
    pub range: Range<u64>,
}

impl Reader {
    pub async fn whole(tx: &mut TenantTx, source: SourceId, generation: i32) -> Result<Self> {
        let query = sqlx::query_scalar!(
            r#"select coalesce(max(start + length), 0) as "length!" from chunks
               where source_id = $1 and generation = $2"#,
            source.0,
            generation,
        );
        let length = query.fetch_one(tx.conn()).await?;
        Ok(Self { source, generation, range: 0..length.cast_unsigned() })
    }

    pub async fn next(&mut self, tx: &mut TenantTx, objects: &Objects) -> Result<Option<Bytes>> {
        let Range { start: at, end } = self.range;
        if at >= end {
            return Ok(None);
        }
        let chunk = sqlx::query!(
            "select start, length, object, frame from chunks
             where source_id = $1 and generation = $2 and start <= $3
             order by start desc limit 1",
            self.source.0,
            self.generation,
            at.cast_signed(),
        )
        .fetch_optional(tx.conn())
        .await?;
        let damaged = |why| Error::Damaged(format!("the chunk at byte {at} {why}"));
        let chunk = chunk.ok_or_else(|| damaged("is missing"))?;
        let start = chunk.start.cast_unsigned();
        let length = chunk.length as usize;
        let frame = match chunk.object {
            Some(object) => objects.get(tx.org(), object).await?,
            None => chunk.frame.unwrap_or_default().into(),
        };
        let plain =
            zstd::bulk::decompress(&frame, length).ok().filter(|plain| plain.len() == length);
        let plain = Bytes::from(plain.ok_or_else(|| damaged("does not decompress"))?);
        let wanted = (at - start) as usize..length.min((end - start) as usize);
        if wanted.is_empty() {
            return Err(damaged("is missing"));
        }
        self.range.start += wanted.len() as u64;
        Ok(Some(plain.slice(wanted)))
    }

    pub async fn all(mut self, tx: &mut TenantTx, objects: &Objects) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(piece) = self.next(tx, objects).await? {
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    }
}
