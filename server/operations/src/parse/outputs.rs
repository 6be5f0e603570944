//! Replaces previews of long tool outputs with the whole text, in whichever order the two arrive.

use rookery_archive::{Objects, Reader};
use rookery_common::ids::SourceId;
use rookery_db::TenantTx;
use rookery_protocol::limits::MAX_LINE_BYTES;

use super::intake::Intake;
use super::{Failure, Session, blame};

pub async fn fill_in(
    objects: &Objects,
    tx: &mut TenantTx,
    session: &Session,
    intake: &mut Intake,
) -> Result<(), Failure> {
    if intake.summary.outputs.is_empty() {
        return Ok(());
    }
    let files: Vec<(String, SourceId, i32, i64)> = sqlx::query_as(
        "select f.path, f.id, f.generation, f.length from sessions s join sources f on f.session_id = s.id
         where (s.id = $1 or (s.native_id = $2 and s.owner_id = $3 and s.agent = $4 and s.within = ''))
         and f.role = 'output' and f.length > 0 order by f.length desc, f.id",
    )
    .bind(session.id)
    .bind(&session.within)
    .bind(session.owner_id)
    .bind(session.agent.as_str())
    .fetch_all(tx.conn())
    .await?;
    for output in &mut intake.summary.outputs {
        let file = files.iter().find(|(path, ..)| path.rsplit('/').next() == Some(&output.name));
        let Some(&(_, source, generation, length)) = file else { continue };
        let version = Some((source.0, generation, length));
        if output.shown == version {
            continue;
        }
        let Some((entry, _)) = intake.blocks.get(tx, output.number).await? else { continue };
        let entry = entry.clone();
        let range = 0..length.cast_unsigned().min(MAX_LINE_BYTES as u64);
        let bytes =
            Reader { source, generation, range }.all(tx, objects).await.map_err(blame(source))?;
        let text =
            String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        intake.blocks.put(tx, entry, text.into_owned()).await?;
        output.shown = version;
    }
    Ok(())
}
