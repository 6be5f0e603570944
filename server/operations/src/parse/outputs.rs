//! Replaces previews of long tool outputs with the whole text, in whichever order the two arrive.

use rookery_archive::{Objects, Reader};
use rookery_db::TenantTx;
use rookery_protocol::limits::MAX_LINE_BYTES;

use super::writer::SessionWriter;
use super::{Failure, SessionRow, caused_by};

pub async fn fill_in(
    tx: &mut TenantTx,
    objects: &Objects,
    session: &SessionRow,
    writer: &mut SessionWriter,
) -> Result<(), Failure> {
    if writer.summary.outputs.is_empty() {
        return Ok(());
    }
    // A subagent's outputs may be among the files of its top session.
    let files = sqlx::query!(
        "select f.path, f.id, f.generation, f.length
         from sessions s join sources f on f.session_id = s.id
         where (s.id = $1 or (s.native_id = $2 and s.owner_id = $3 and s.agent = $4 and s.within = ''))
         and f.role = 'output' and f.length > 0
         order by f.length desc, f.id",
        session.id.0,
        session.within,
        session.owner_id.0,
        session.agent as _,
    )
    .fetch_all(tx.conn())
    .await?;
    for output in &mut writer.summary.outputs {
        let file = files.iter().find(|file| file.path.rsplit('/').next() == Some(&output.name));
        let Some(file) = file else { continue };
        let version = Some((file.id.0, file.generation, file.length));
        if output.shown == version {
            continue;
        }
        let Some((entry, _)) = writer.blocks.get(tx, output.number).await? else { continue };
        let entry = entry.clone();
        let range = 0..file.length.cast_unsigned().min(MAX_LINE_BYTES as u64);
        let reader = Reader { source: file.id, generation: file.generation, range };
        let bytes = reader.all(tx, objects).await.map_err(caused_by(file.id))?;
        let text =
            String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        writer.blocks.put(tx, entry, text.into_owned()).await?;
        output.shown = version;
    }
    Ok(())
}
