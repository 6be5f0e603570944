//! One person's files as a tar archive: all that the caller may read of them.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use super::{Asker, raw, select_visible};
use crate::app::App;
use crate::archive::Reader;
use crate::audit::Action;
use crate::error::{Error, Result};
use crate::identity::users;
use crate::ids::{SessionId, SourceId};

const BLOCK: usize = 512;

#[derive(sqlx::FromRow)]
struct File {
    session_id: SessionId,
    id: SourceId,
    generation: i32,
    length: i64,
    name: String,
}

/// Each file is `DEVICE/AGENT/SESSION/PATH`.
pub async fn export(
    app: App,
    asker: &Asker,
    email: &str,
) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
    let (org, mut tx) = (asker.caller.org, app.db.begin(asker.caller.org).await?);
    let mut sql = select_visible(
        "select f.session_id, f.id, f.generation, f.length, concat_ws('/', d.name, s.agent, s.short_id, f.path) as name
         from sessions s join sources f on f.session_id = s.id join devices d on d.id = f.device_id",
        &asker.caller,
    );
    sql.push("and s.owner_id = ")
        .push_bind(users::named(&mut tx, email).await?)
        .push(" order by f.id");
    let files: Vec<File> = sql.build_query_as().fetch_all(tx.conn()).await?;
    let sessions: Vec<SessionId> = files.iter().map(|file| file.session_id).collect();
    Action::Export.by(&asker.caller).about(email).on(&sessions).commit(tx).await?;

    let entries = stream::iter(files).map(move |file| {
        let length = file.length.cast_unsigned();
        let body = raw::chunks(
            app.clone(),
            org,
            Reader { source: file.id, generation: file.generation, range: 0..length },
        );
        let padding =
            Bytes::from(vec![0; (length as usize).next_multiple_of(BLOCK) - length as usize]);
        header(&file.name, length)
            .map(|header| stream::iter([Ok(header)]).chain(body).chain(stream::iter([Ok(padding)])))
    });
    Ok(entries.try_flatten().chain(stream::iter([Ok(Bytes::from(vec![0; 2 * BLOCK]))])))
}

/// A device chose the path, so nothing in it may lead out of the folder that it is unpacked in.
fn header(name: &str, length: u64) -> Result<Bytes> {
    let safe: Vec<&str> =
        name.split(['/', '\\']).filter(|part| !["", ".", ".."].contains(part)).collect();
    let (mut header, mut archive) = (tar::Header::new_gnu(), tar::Builder::new(Vec::new()));
    header.set_size(length);
    header.set_mode(0o600);
    archive
        .append_data(&mut header, safe.join("/"), std::io::empty())
        .map_err(Error::io("writing a tar header"))?;
    Ok(std::mem::take(archive.get_mut()).into())
}
