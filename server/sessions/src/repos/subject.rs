//! Loads a session in the form in which the rules need it.

use std::collections::BTreeSet;

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId};
use rookery_db::TenantTx;
use rookery_protocol::identity::Visibility;
use rookery_protocol::sync::WorkingDirectory;
use sqlx::types::Json;

use super::claims::Readership;
use super::evidence::{Document, Evidence, FolderEvidence};
use super::folders;
use super::git_call::Firmness;
use super::key::{ClaimKey, Disk};

/// Further folders keep the name that their device gave them.
const MAX_FOLDERS: usize = 200;

/// The session whose repositories are being resolved.
pub struct Subject {
    pub id: SessionId,
    pub disk: Disk,
    pub device: DeviceId,
    pub readership: Readership,
    /// Nobody sees it, so it shows nothing to other sessions.
    pub is_hidden: bool,
    /// When it started, in Unix seconds.
    pub time: i64,
    pub parent: Option<SessionId>,
    pub branches: Vec<String>,
    /// The first is the one in which it started. That one is always there.
    pub folders: Vec<Folder>,
    pub pull_request: Option<String>,
    pub renames: Vec<Rename>,
    pub files: BTreeSet<ClaimKey>,
}

pub struct Rename {
    pub from: String,
    pub to: String,
    pub time: i64,
}

pub struct Folder {
    /// Canonical, or empty if the session names none.
    pub path: String,
    /// What the device found there, if the session ran there and not just one of its commands.
    pub place: Option<WorkingDirectory>,
    /// The remote that the device, the harness or git stated for it.
    pub stated: Option<String>,
    /// A remote that is probably its repository's.
    pub hinted: Option<String>,
    pub commits: BTreeSet<ClaimKey>,
    pub worktrees: BTreeSet<String>,
}

impl Folder {
    fn new(path: String, place: Option<WorkingDirectory>, seen: FolderEvidence) -> Self {
        let FolderEvidence { remote, commits, worktrees } = seen;
        let remote = remote.filter(|(repo, _)| is_well_formed(repo));
        let is_firm = |(_, firmness): &(String, Firmness)| *firmness >= Firmness::DefaultRemote;
        let stated = stated_remote(place.as_ref(), remote.clone().filter(is_firm));
        let hinted = remote.map(|(repo, _)| repo);
        Self { path, place, stated, hinted, commits, worktrees }
    }

    /// The main checkout that the device found.
    pub fn checkout(&self) -> Option<&str> {
        self.place.as_ref()?.checkout.as_deref()
    }
}

/// A device sees a folder as it is at the upload, and it may hold another repository by then. So the
/// transcript wins, unless it only shows another host, or a push to what may be a fork.
fn stated_remote(
    place: Option<&WorkingDirectory>,
    seen: Option<(String, Firmness)>,
) -> Option<String> {
    let found = place.and_then(|place| place.real_remote.as_ref().or(place.remote.as_ref()));
    let found = found.filter(|repo| is_well_formed(repo));
    let Some((seen, firmness)) = seen else { return found.cloned() };
    let Some(found) = found else { return Some(seen) };
    let is_same = place.is_some_and(|place| place.remote.as_ref() == Some(&seen))
        || without_host(found) == without_host(&seen)
        || firmness < Firmness::Origin && folders::last_name(found) == folders::last_name(&seen);
    Some(if is_same { found.clone() } else { seen })
}

/// A broken remote, such as `https://example.com/..git`, names no repository.
fn is_well_formed(repo: &str) -> bool {
    !folders::last_name(repo).trim_matches('.').is_empty()
}

pub fn without_host(repo: &str) -> &str {
    repo.split_once('/').map_or(repo, |(_, path)| path)
}

impl Subject {
    /// Returns `None` for a session that has been erased.
    pub async fn load(tx: &mut TenantTx, session: SessionId) -> Result<Option<Self>> {
        let row = sqlx::query!(
            r#"select owner_id, device_id, trust_group, visibility, teams, ran_elsewhere, parent_id, cwd,
                   array_remove(branches, 'HEAD') as "branches!",
                   extract(epoch from coalesce(started_at, created_at))::bigint as "time!",
                   (select document from repo_evidence where session_id = s.id) as "document?",
                   (select coalesce(json_agg(p), '[]') from (
                       select * from places where session_id = s.id and not is_named
                       order by directory is distinct from s.cwd, id limit $2
                   ) p) as "places!: Json<Vec<WorkingDirectory>>"
               from sessions s where id = $1 and erased_at is null"#,
            session.0,
            MAX_FOLDERS as i64,
        );
        let Some(row) = row.fetch_optional(tx.conn()).await? else { return Ok(None) };
        let document = row.document.and_then(|json| serde_json::from_str::<Document>(&json).ok());
        let mut evidence = document.unwrap_or_default().evidence;
        let time = row.time;
        let shorthands = row.places.iter().filter_map(|place| {
            Some(Rename { from: place.remote.clone()?, to: place.real_remote.clone()?, time })
        });
        // Only another spelling of the same path is a name for the same repository everywhere.
        let shorthands = shorthands
            .filter(|rename| rename.to.ends_with(&format!("/{}", without_host(&rename.from))));
        let moves = std::mem::take(&mut evidence.renames).into_iter();
        let moves = moves.map(|(from, (to, time))| Rename { from, to, time });
        let is_restricted = matches!(row.visibility, Visibility::Owner | Visibility::Teams);
        Ok(Some(Self {
            id: session,
            disk: Disk { owner: row.owner_id, is_elsewhere: row.ran_elsewhere },
            device: row.device_id,
            readership: Readership {
                holder: is_restricted.then_some(row.trust_group),
                teams: row.teams,
            },
            is_hidden: row.visibility == Visibility::Hidden,
            time,
            parent: row.parent_id,
            branches: row.branches,
            renames: shorthands.chain(moves).collect(),
            pull_request: evidence.pull_request.take(),
            files: std::mem::take(&mut evidence.files),
            folders: folders_of(row.cwd, row.places.0, evidence),
        }))
    }

    /// If the harness saw a branch, the first folder was in a repository.
    pub fn has_branch(&self) -> bool {
        !self.branches.is_empty()
    }

    pub fn start(&self) -> &Folder {
        &self.folders[0]
    }
}

fn folders_of(
    cwd: Option<String>,
    mut places: Vec<WorkingDirectory>,
    Evidence { recorded, folders: mut seen, .. }: Evidence,
) -> Vec<Folder> {
    let path_of =
        |place: &WorkingDirectory| folders::canonical(&place.directory).unwrap_or_default();
    let cwd =
        WorkingDirectory { directory: cwd.unwrap_or_default(), ..WorkingDirectory::default() };
    let starts_elsewhere = |first: &WorkingDirectory| {
        !path_of(&cwd).is_empty() && path_of(first) != path_of(&cwd) && first.checkout.is_none()
    };
    if places.first().is_none_or(starts_elsewhere) {
        places.insert(0, cwd);
    }
    let unplaced = seen.remove("");
    let start = seen.entry(path_of(&places[0])).or_insert_with(|| unplaced.unwrap_or_default());
    if let Some(recorded) = recorded {
        start.remote = Some((recorded, Firmness::Origin));
    }
    let mut all = Vec::new();
    for place in places {
        let path = path_of(&place);
        let evidence = seen.get(&path).cloned().unwrap_or_default();
        all.push(Folder::new(path, Some(place), evidence));
    }
    seen.retain(|path, _| !path.contains('\0') && all.iter().all(|folder| folder.path != *path));
    all.extend(seen.into_iter().map(|(path, evidence)| Folder::new(path, None, evidence)));
    all
}
