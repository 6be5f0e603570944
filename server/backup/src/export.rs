//! One organization in files that need no Rookery to read: all of it, and none of its secrets.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use futures_util::TryStreamExt;
use rookery_accounts::audit::{Action, Actor};
use rookery_archive::Objects;
use rookery_archive::tarball::{self, Entry};
use rookery_common::error::{Error, Result};
use rookery_common::folders::create_private_folder;
use rookery_common::ids::{OrgId, UserId};
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use sqlx::AssertSqlSafe;

/// What people made or did. The other tables hold credentials, or what transcripts give again.
const RECORDS: &[&str] = &[
    "acceptances",
    "audit",
    "devices",
    "flow_sessions",
    "flows",
    "mail",
    "mail_events",
    "oidc_providers",
    "places",
    "policies",
    "prices",
    "replies",
    "sessions",
    "sources",
    "team_members",
    "teams",
    "users",
];
const SECRET_COLUMNS: &[&str] = &["client_secret", "lease", "password_hash", "reset_hash"];

/// Returns how many transcript files it wrote.
pub async fn export(db: &Db, objects: &Objects, org: OrgId, folder: &Path) -> Result<u64> {
    if std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        let detail = format!("{} is not empty", folder.display());
        return Err(Code::Conflict.because(detail, "give a new folder").into());
    }
    let [records, transcripts] = ["records", "transcripts"].map(|name| folder.join(name));
    [&records, &transcripts].into_iter().try_for_each(|it| create_private_folder(it))?;
    let by_operator = Action::Export.by(Actor::default()).about("the organization");
    by_operator.commit(db.begin(org).await?).await?;

    let mut tx = db.snapshot(org).await?;
    for table in RECORDS {
        write_records(&mut tx, table, records.join(format!("{table}.jsonl"))).await?;
    }
    let people = sqlx::query_as("select id, email from users where org_id = current_org()");
    let people: Vec<(UserId, String)> = people.fetch_all(tx.conn()).await?;
    let mut files = 0;
    for (person, email) in people {
        let name: String = form_urlencoded::byte_serialize(email.as_bytes()).collect();
        let path = transcripts.join(format!("{}.tar", name.replace("%40", "@")));
        files += write_transcripts(&mut tx, objects, person, path).await?;
    }
    Ok(files)
}

async fn write_records(tx: &mut TenantTx, table: &str, path: PathBuf) -> Result<()> {
    let all = format!(
        "select (to_jsonb(t) - $1::text[])::text from {table} t where org_id = current_org()"
    );
    let rows = sqlx::query_scalar::<_, String>(AssertSqlSafe(all)).bind(SECRET_COLUMNS);
    let mut rows = rows.fetch(tx.conn());
    let mut file = Output::create(path)?;
    while let Some(row) = rows.try_next().await? {
        file.write((row + "\n").as_bytes())?;
    }
    file.finish()
}

async fn write_transcripts(
    tx: &mut TenantTx,
    objects: &Objects,
    person: UserId,
    path: PathBuf,
) -> Result<u64> {
    let theirs = format!(
        "{} where s.org_id = current_org() and s.owner_id = $1 and s.erased_at is null order by f.id",
        tarball::SELECT
    );
    let entries: Vec<Entry> =
        sqlx::query_as(AssertSqlSafe(theirs)).bind(person).fetch_all(tx.conn()).await?;
    if entries.is_empty() {
        return Ok(0);
    }
    let mut file = Output::create(path)?;
    for entry in &entries {
        file.write(&entry.header()?)?;
        let mut body = entry.body();
        while let Some(bytes) = body.next(tx, objects).await? {
            file.write(&bytes)?;
        }
        file.write(&entry.padding())?;
    }
    file.write(&tarball::END)?;
    file.finish().map(|()| entries.len() as u64)
}

/// A file that names itself when it fails.
struct Output(BufWriter<File>, String);

impl Output {
    fn create(path: PathBuf) -> Result<Self> {
        let doing = format!("writing {}", path.display());
        Ok(Self(BufWriter::new(File::create_new(path).map_err(Error::io(&doing))?), doing))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).map_err(Error::io(&self.1))
    }

    fn finish(mut self) -> Result<()> {
        self.0.flush().and_then(|()| self.0.get_ref().sync_all()).map_err(Error::io(self.1))
    }
}
