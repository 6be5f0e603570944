//! Exports as a tar archive all of one person's files that the caller may read.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use rookery_accounts::audit::Action;
use rookery_accounts::{QueryCaller, users};
use rookery_archive::tarball::{self, Included};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;

use crate::{Transcripts, raw};

pub async fn export(
    transcripts: Transcripts,
    asker: &QueryCaller,
    email: &str,
) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
    let org = asker.caller.org;
    let mut tx = transcripts.db.begin(asker.caller.org).await?;
    let owner = users::named(&mut tx, email).await?;
    let included = Included::VisibleTo(asker.caller.viewer.group);
    let files = tarball::entries(&mut tx, owner, included).await?;
    let sessions: Vec<SessionId> = files.iter().map(|file| file.session_id).collect();
    Action::Export.by(&asker.caller).about(email).on(&sessions).commit(tx).await?;

    let entries = stream::iter(files).map(move |file| {
        let body = raw::chunks(transcripts.clone(), org, file.body());
        let padding = stream::iter([Ok(file.padding())]);
        file.header().map(|header| stream::iter([Ok(header)]).chain(body).chain(padding))
    });
    Ok(entries.try_flatten().chain(stream::iter([Ok(tarball::END.clone())])))
}
