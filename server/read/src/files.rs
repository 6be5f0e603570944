//! The files that make up a session, and which device's copy of each has come furthest.

use std::collections::BTreeMap;

use rookery_accounts::audit::Action;
use rookery_accounts::{Caller, QueryCaller};
use rookery_archive::Reader;
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, SourceId};
use rookery_db::TenantTx;
use rookery_history::catalog;
use rookery_protocol::export::IMPORTED_EXPORT_PATH;
use rookery_protocol::presence::Presence;
use rookery_protocol::resume::{ArchivedFile, FilesRequest, SessionFiles};
use rookery_protocol::rollout::Rollout;
use rookery_protocol::sync::LATER_TURNS_KEY_SUFFIX;
use rookery_protocol::{Code, SourceRole, text};
use rookery_sessions::{lineage, names};

use crate::Transcripts;

struct StoredFile {
    id: SourceId,
    short_id: String,
    role: SourceRole,
    key: String,
    path: String,
    generation: i32,
    length: i64,
    device: String,
}

pub async fn files(
    transcripts: &Transcripts,
    asker: &QueryCaller,
    request: &FilesRequest,
) -> Result<SessionFiles> {
    let caller = &asker.caller;
    let mut tx = transcripts.db.snapshot(caller.org).await?;
    let id = names::resolve(&mut tx, caller, &request.session).await?;
    let heading = catalog::session(&mut tx, caller, id).await?.heading;
    let sessions = lineage::with_visible_subagents(&mut tx, caller, id).await?;
    transcripts.reads.note(caller, Action::Raw, &sessions);

    let stored = stored_files(&mut tx, caller, &sessions).await?;
    if let Some(device) = &request.device
        && stored.iter().all(|file| file.device != *device)
    {
        let detail = format!("no copy of the session came from `{}`", text::one_line(device, 80));
        return Err(Code::NotFound
            .because(detail, "`rookery diagnostics SESSION` lists them")
            .into());
    }
    let mut copies: BTreeMap<_, Vec<&StoredFile>> = BTreeMap::new();
    for file in &stored {
        // Folders differ between devices, and a session has one transcript whatever it is called,
        // unless Codex has continued it in other files.
        let name = file.path.rsplit('/').next().filter(|_| file.role != SourceRole::Transcript);
        let continuation = Rollout::continuation(&file.path);
        copies.entry((&file.short_id, file.role, name, continuation)).or_default().push(file);
    }
    let mut files = Vec::new();
    let mut warnings = Vec::new();
    for mut copies in copies.into_values() {
        // An imported export stands in for the harness's own file only while there is none.
        if copies.iter().any(|file| file.path != IMPORTED_EXPORT_PATH) {
            copies.retain(|file| file.path != IMPORTED_EXPORT_PATH);
        }
        if copies.iter().any(|file| !file.key.ends_with(LATER_TURNS_KEY_SUFFIX)) {
            let later = copies.extract_if(.., |file| file.key.ends_with(LATER_TURNS_KEY_SUFFIX));
            warnings.extend(later.map(|file| {
                let address = &file.short_id;
                format!("{address} may go on in a second file, which `rookery takeout` includes")
            }));
        }
        let is_asked_for = |file: &&StoredFile| Some(&file.device) == request.device.as_ref();
        if copies.iter().any(is_asked_for) {
            copies.retain(is_asked_for);
        }
        let Some(best) = furthest(transcripts, &mut tx, &copies, &mut warnings).await? else {
            continue;
        };
        files.push(ArchivedFile {
            address: best.short_id.clone(),
            source: best.id.0,
            role: best.role,
            device: best.device.clone(),
            path: best.path.clone(),
            bytes: best.length.cast_unsigned(),
        });
    }

    let session = sqlx::query!(
        r#"select s.owner_id = (select user_id from trust_groups where id = $1) as "is_own!",
               array(
                   select directory from places where session_id = s.id and not is_named
                   order by directory is distinct from s.cwd, id
               ) as "directories!"
           from sessions s
           where s.org_id = current_org()
           and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
           and s.id = $2"#,
        caller.viewer.group.0,
        id.0,
    )
    .fetch_one(tx.conn())
    .await?;
    Ok(SessionFiles {
        address: heading.address,
        session_id: heading.session_id,
        parent_address: heading.parent_address,
        agent: heading.agent,
        user: heading.user,
        own: session.is_own,
        live: matches!(heading.presence, Some(Presence::Busy | Presence::Idle)),
        directories: session.directories,
        files,
        warnings,
    })
}

/// Every device's copy of every file of these sessions, the newest first.
async fn stored_files(
    tx: &mut TenantTx,
    caller: &Caller,
    sessions: &[SessionId],
) -> Result<Vec<StoredFile>> {
    let query = sqlx::query_as!(
        StoredFile,
        "select f.id, s.short_id, f.role, f.key, f.path, f.generation, f.length, d.name as device
         from sessions s
         join sources f on f.session_id = s.id
         join devices d on d.id = f.device_id
         where s.org_id = current_org()
         and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
         and f.path <> '' and s.id = any($2)
         order by f.modified_at desc, f.length desc, f.id",
        caller.viewer.group.0,
        sessions as _,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// The copy that was written last, unless another copy continues it. Restoring a file gives it a new
/// time, but no new turns.
async fn furthest<'a>(
    transcripts: &Transcripts,
    tx: &mut TenantTx,
    newest_first: &[&'a StoredFile],
    warnings: &mut Vec<String>,
) -> Result<Option<&'a StoredFile>> {
    let Some((&newest, others)) = newest_first.split_first() else { return Ok(None) };
    let mut best = newest;
    for &other in others.iter().filter(|file| file.role == SourceRole::Transcript) {
        let shared = best.length.min(other.length).cast_unsigned();
        if hash_of_prefix(transcripts, tx, best, shared).await?
            != hash_of_prefix(transcripts, tx, other, shared).await?
        {
            let [taken, left] = [best, other].map(|file| text::one_line(&file.device, 80));
            warnings.push(format!(
                "{} went on separately on {taken} and on {left}; this is the later copy, from \
                 {taken}, and `--from {left}` takes the other",
                best.short_id
            ));
        } else if other.length > best.length {
            best = other;
        }
    }
    Ok(Some(best))
}

async fn hash_of_prefix(
    transcripts: &Transcripts,
    tx: &mut TenantTx,
    file: &StoredFile,
    bytes: u64,
) -> Result<blake3::Hash> {
    let mut reader = Reader { source: file.id, generation: file.generation, range: 0..bytes };
    let mut hasher = blake3::Hasher::new();
    while let Some(chunk) = reader.next(tx, &transcripts.objects).await? {
        hasher.update(&chunk);
    }
    Ok(hasher.finalize())
}
