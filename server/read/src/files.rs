//! The files that make up a session, and which device's copy of each has come furthest.

use std::collections::BTreeMap;

use rookery_accounts::audit::Action;
use rookery_accounts::{Asker, Caller};
use rookery_archive::Reader;
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, SourceId};
use rookery_db::TenantTx;
use rookery_history::catalog;
use rookery_protocol::presence::Presence;
use rookery_protocol::resume::{ArchivedFile, FilesRequest, SessionFiles};
use rookery_protocol::{Code, SourceRole, text};
use rookery_sessions::names;
use rookery_sessions::visible::select_visible;

use crate::Transcripts;

#[derive(sqlx::FromRow)]
struct Stored {
    id: SourceId,
    short_id: String,
    #[sqlx(try_from = "String")]
    role: SourceRole,
    path: String,
    generation: i32,
    length: i64,
    device: String,
}

pub async fn files(
    transcripts: &Transcripts,
    asker: &Asker,
    request: &FilesRequest,
) -> Result<SessionFiles> {
    let caller = &asker.caller;
    let mut tx = transcripts.db.snapshot(caller.org).await?;
    let id = names::resolve(&mut tx, caller, &request.session).await?;
    let heading = catalog::session(&mut tx, caller, id).await?.heading;
    let family = family(&mut tx, caller, id).await?;
    transcripts.reads.note(caller, Action::Raw, &family);

    let mut sql = select_visible(
        "select f.id, s.short_id, f.role, f.path, f.generation, f.length, d.name as device
         from sessions s join sources f on f.session_id = s.id join devices d on d.id = f.device_id",
        caller,
    );
    sql.push("and f.path <> '' and s.id = any(").push_bind(&family);
    sql.push(") order by f.modified_at desc, f.length desc, f.id");
    let stored: Vec<Stored> = sql.build_query_as().fetch_all(tx.conn()).await?;
    if let Some(device) = &request.device
        && stored.iter().all(|it| it.device != *device)
    {
        let detail = format!("no copy of the session came from `{}`", text::one_line(device, 80));
        return Err(Code::NotFound
            .because(detail, "`rookery diagnostics SESSION` lists them")
            .into());
    }
    let mut copies: BTreeMap<_, Vec<&Stored>> = BTreeMap::new();
    for file in &stored {
        // Folders differ between devices, and a session has one transcript whatever it is called.
        let name = file.path.rsplit('/').next().filter(|_| file.role != SourceRole::Transcript);
        copies.entry((&file.short_id, file.role, name)).or_default().push(file);
    }
    let mut files = Vec::new();
    let mut warnings = Vec::new();
    for mut copies in copies.into_values() {
        let is_asked_for = |it: &&Stored| Some(&it.device) == request.device.as_ref();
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

    let mut sql = select_visible(
        "select s.owner_id = (select user_id from trust_groups where id = $1),
             array(select directory from places where session_id = s.id and not is_named
             order by directory is distinct from s.cwd, id) from sessions s",
        caller,
    );
    sql.push("and s.id = ").push_bind(id);
    let (own, directories) = sql.build_query_as().fetch_one(tx.conn()).await?;
    Ok(SessionFiles {
        address: heading.address,
        session_id: heading.session_id,
        parent_address: heading.parent_address,
        agent: heading.agent,
        user: heading.user,
        own,
        live: matches!(heading.presence, Some(Presence::Busy | Presence::Idle)),
        directories,
        files,
        warnings,
    })
}

/// The session and its subagents, however deep.
async fn family(tx: &mut TenantTx, caller: &Caller, top: SessionId) -> Result<Vec<SessionId>> {
    let mut family = vec![top];
    loop {
        let mut sql = select_visible("select s.id from sessions s", caller);
        sql.push("and s.parent_id = any(").push_bind(&family).push(") and s.id <> all($2)");
        let children: Vec<SessionId> = sql.build_query_scalar().fetch_all(tx.conn()).await?;
        if children.is_empty() {
            return Ok(family);
        }
        family.extend(children);
    }
}

/// The copy written last, unless another continues it: restoring a file makes it new, not further.
async fn furthest<'a>(
    transcripts: &Transcripts,
    tx: &mut TenantTx,
    newest_first: &[&'a Stored],
    warnings: &mut Vec<String>,
) -> Result<Option<&'a Stored>> {
    let Some((&newest, others)) = newest_first.split_first() else { return Ok(None) };
    let mut best = newest;
    for &other in others.iter().filter(|it| it.role == SourceRole::Transcript) {
        let shared = best.length.min(other.length).cast_unsigned();
        if start(transcripts, tx, best, shared).await?
            != start(transcripts, tx, other, shared).await?
        {
            let [taken, left] = [best, other].map(|it| text::one_line(&it.device, 80));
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

async fn start(
    transcripts: &Transcripts,
    tx: &mut TenantTx,
    file: &Stored,
    bytes: u64,
) -> Result<blake3::Hash> {
    let mut reader = Reader { source: file.id, generation: file.generation, range: 0..bytes };
    let mut hasher = blake3::Hasher::new();
    while let Some(chunk) = reader.next(tx, &transcripts.objects).await? {
        hasher.update(&chunk);
    }
    Ok(hasher.finalize())
}
