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
use rookery_protocol::query::RawRequest;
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
    // Of several devices' copies of a file, the one written last is the main one.
    let source = sqlx::query!(
        "select id, generation from sources
         where session_id = $1 and path <> ''
           and case when $3::bigint is not null then id = $3
                    when $2::text is null then role = 'transcript'
                    else right('/' || path, length($2) + 1) = '/' || $2 end
         order by modified_at desc, length desc, id
         limit 1",
        session.0,
        request.file.as_deref().map(without_nul),
        request.source,
    )
    .fetch_optional(tx.conn())
    .await?;
    let missing = |what: &str| {
        Code::NotFound.because(
            format!("the session has no such {what}"),
            "`rookery diagnostics SESSION` lists its files",
        )
    };
    let source = source.ok_or_else(|| missing("file"))?;
    let newest = source.generation;
    let generation = request.generation.map_or(newest, u32::cast_signed);
    let mut reader = Reader::whole(&mut tx, source.id, generation).await?;
    let length = reader.range.end;
    if length == 0 && generation != newest {
        return Err(missing("generation; one that the next contains whole is not kept").into());
    }
    // Read before the answer starts, so that a failure is an error rather than an empty body.
    let first = reader.next(&mut tx, &transcripts.objects).await?;
    transcripts.reads.note(&asker.caller, Action::Raw, &[session]);
    Ok((length, stream::iter(first.map(Ok)).chain(chunks(transcripts, org, reader))))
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
