//! Exports one organization, without its secrets, to files that can be read without Rookery.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use futures_util::TryStreamExt;
use rookery_accounts::audit::{Action, Actor};
use rookery_archive::Objects;
use rookery_archive::tarball::{self};
use rookery_common::error::{Error, Result};
use rookery_common::folders::create_private_folder;
use rookery_common::ids::{OrgId, UserId};
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use sqlx::AssertSqlSafe;

/// The tables that hold what people made or did. The others hold credentials, bookkeeping, or what
/// can be parsed from the transcripts again.
const EXPORTED_TABLES: &[&str] = &[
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
    "repo_aliases",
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
    let records = folder.join("records");
    let transcripts = folder.join("transcripts");
    create_private_folder(&records)?;
    create_private_folder(&transcripts)?;
    let by_operator = Action::Export.by(Actor::default()).about("the organization");
    by_operator.commit(db.begin(org).await?).await?;

    let mut tx = db.snapshot(org).await?;
    for table in EXPORTED_TABLES {
        write_records(&mut tx, table, records.join(format!("{table}.jsonl"))).await?;
    }
    let people = sqlx::query!("select id, email from users where org_id = current_org()")
        .fetch_all(tx.conn())
        .await?;
    let mut files = 0;
    for person in people {
        let name: String = form_urlencoded::byte_serialize(person.email.as_bytes()).collect();
        let path = transcripts.join(format!("{}.tar", name.replace("%40", "@")));
        files += write_transcripts(&mut tx, objects, person.id, path).await?;
    }
    Ok(files)
}

#[expect(clippy::disallowed_methods, reason = "the table is data")]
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
    let entries = tarball::entries(tx, person, tarball::Included::All).await?;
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

/// A new file whose errors name its path.
struct Output {
    writer: BufWriter<File>,
    context: String,
}

impl Output {
    fn create(path: PathBuf) -> Result<Self> {
        let context = format!("writing {}", path.display());
        let file = File::create_new(path).map_err(Error::io(&context))?;
        Ok(Self { writer: BufWriter::new(file), context })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).map_err(Error::io(&self.context))
    }

    fn finish(mut self) -> Result<()> {
        self.writer
            .flush()
            .and_then(|()| self.writer.get_ref().sync_all())
            .map_err(Error::io(self.context))
    }
}
