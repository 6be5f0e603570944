//! Answers `raw` with the archived bytes of one of a session's files.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_archive::Reader;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::without_nul;
use rookery_protocol::Code;
use rookery_protocol::export::IMPORTED_EXPORT_PATH;
use rookery_protocol::query::RawRequest;
use rookery_protocol::rollout::Rollout;
use rookery_protocol::sync::LATER_TURNS_KEY_SUFFIX;
use rookery_sessions::names;

use crate::Transcripts;

/// Returns the length, and then the bytes a chunk at a time. No connection is held while the client reads.
pub async fn raw(
    transcripts: Transcripts,
    asker: &QueryCaller,
    request: &RawRequest,
) -> Result<(u64, impl Stream<Item = Result<Bytes>> + use<>)> {
    let org = asker.caller.org;
    let mut tx = transcripts.db.begin(org).await?;
    let session = names::resolve(&mut tx, &asker.caller, &request.session).await?;
    // Of several devices' copies of a file, the one written last is the main one. A poorer copy in
    // another format comes after them all.
    let mut sources = sqlx::query!(
        "select id, generation, path from sources
         where session_id = $1 and path <> ''
           and case when $3::bigint is not null then id = $3
                    when $2::text is null then role = 'transcript'
                    else right('/' || path, length($2) + 1) = '/' || $2 end
         order by path = $4, right(key, length($5)) = $5, modified_at desc, length desc, id",
        session.0,
        request.file.as_deref().map(without_nul),
        request.source,
        IMPORTED_EXPORT_PATH,
        LATER_TURNS_KEY_SUFFIX,
    )
    .fetch_all(tx.conn())
    .await?;
    // A reverted Codex thread is all of its files, one after the other.
    sources.sort_by(|one, other| {
        Rollout::continuation(&one.path).cmp(&Rollout::continuation(&other.path))
    });
    sources.dedup_by(|one, other| {
        Rollout::continuation(&one.path) == Rollout::continuation(&other.path)
    });
    if request.generation.is_some() {
        sources.truncate(1);
    }
    let missing = |what: &str| {
        Code::NotFound.because(
            format!("the session has no such {what}"),
            "`rookery diagnostics SESSION` lists its files",
        )
    };
    let mut readers = Vec::new();
    for source in sources {
        let generation = request.generation.map_or(source.generation, u32::cast_signed);
        let reader = Reader::whole(&mut tx, source.id, generation).await?;
        if reader.range.is_empty() && generation != source.generation {
            return Err(missing("generation; one that the next contains whole is not kept").into());
        }
        readers.push(reader);
    }
    let length = readers.iter().map(|reader| reader.range.end).sum();
    // Read before the answer starts, so that a failure is an error rather than an empty body.
    let reader = readers.first_mut().ok_or_else(|| missing("file"))?;
    let first = reader.next(&mut tx, &transcripts.objects).await?;
    transcripts.reads.note(&asker.caller, Action::Raw, &[session]);
    let rest =
        stream::iter(readers).flat_map(move |reader| chunks(transcripts.clone(), org, reader));
    Ok((length, stream::iter(first.map(Ok)).chain(rest)))
}

pub(super) fn chunks(
    transcripts: Transcripts,
    org: OrgId,
    reader: Reader,
) -> impl Stream<Item = Result<Bytes>> {
    stream::try_unfold((transcripts, reader), move |(transcripts, mut reader)| async move {
        let next = reader.next(&mut transcripts.db.begin(org).await?, &transcripts.objects).await?;
        Ok(next.map(|bytes| (bytes, (transcripts, reader))))
    })
}
