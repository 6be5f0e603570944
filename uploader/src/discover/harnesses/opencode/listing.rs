//! Lists the sessions in an opencode database and notices which have changed, without reading all
//! of it.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;

use super::database::{self, DatabaseSession, SessionEntry};
use super::tables::Tables;
use crate::discover::content::Snapshot;
use crate::discover::sqlite::with_suffix;

/// A commit shows a moment after its write, and a file's clock may hide a second write.
const SETTLE_TIME: Duration = Duration::from_secs(2);
/// A session's own row lags behind its parts, so the parts of this many recent sessions are always
/// counted.
const LATEST_SESSIONS: usize = 16;
/// How often the parts of all other sessions are counted, while the database keeps changing.
const AUDIT_INTERVAL: Duration = Duration::from_secs(600);
const BYTES_PER_EVENT: u64 = 512;

const SESSIONS: &str = "select id, max(time_updated), title,
        (select seq from known_event_sequence where aggregate_id = id)
    from (select id, time_updated, title from known_session
        union all select id, time_updated, title from known_session_v2)
    where id <> '' group by id order by 2 desc";
const TOTALS: &str =
    "select count(*), total(time_updated % 1000000007), max(time_updated), total(n)
    from (select time_updated, octet_length(data) n from known_message where session_id = ?1
        union all select time_updated, octet_length(data) from known_part where session_id = ?1
        union all select time_updated, octet_length(data) from known_session_message
            where session_id = ?1)";

#[derive(Default)]
pub struct Listing {
    pub sessions: HashMap<String, Arc<DatabaseSession>>,
    files: FileStamps,
    /// How long the files had been unchanged when they were read.
    still_for: Duration,
    audited_at: Option<Instant>,
    owes_audit: bool,
}

/// The length and time of the database and of its log. Reading changes neither.
#[derive(Default, PartialEq)]
struct FileStamps([Option<(u64, SystemTime)>; 2]);

impl Listing {
    /// On failure, the sessions stay as they were last seen.
    pub fn refresh(&mut self, path: &Path, outputs: &Path) -> io::Result<()> {
        let files = FileStamps::of(path);
        let still_for = files.still_for();
        let audits = self.audited_at.is_none_or(|at| at.elapsed() > AUDIT_INTERVAL);
        // Opening the database causes a file event, and so another refresh. Waiting twice as long
        // each time ends that loop.
        let may_have_missed_a_write =
            self.still_for < SETTLE_TIME && still_for > self.still_for * 2;
        if files == self.files && !may_have_missed_a_write && !(audits && self.owes_audit) {
            return Ok(());
        }
        let tables = Tables::open(path)?;
        let entries = tables.select(SESSIONS, [], |row| {
            let updated = row.number(1).unwrap_or(0);
            let sequence = row.number(3);
            (row.text(0), SessionEntry { updated, title: blake3::hash(row.bytes(2)), sequence })
        })?;
        let oldest_output = oldest_file(outputs);
        let path = Arc::from(path);
        let mut sessions = HashMap::with_capacity(entries.len());
        for (rank, (id, entry)) in entries.into_iter().enumerate() {
            let known = self.sessions.get(&id);
            let is_trusted = entry.sequence.is_some() || !(audits || rank < LATEST_SESSIONS);
            if let Some(known) = known.filter(|session| {
                is_trusted && session.entry == entry && session.snapshot.is_settled
            }) {
                sessions.insert(id, known.clone());
                continue;
            }
            let snapshot = snapshot(&tables, &id, &entry)?;
            let mut outputs = known.map_or_else(BTreeSet::new, |session| session.outputs.clone());
            if known.is_none_or(|session| session.snapshot != snapshot) {
                let since = oldest_output.max(known.map(|session| session.snapshot.modified_at));
                if let Some(since) = since.filter(|_| oldest_output.is_some()) {
                    outputs.extend(database::outputs(&tables, &id, &snapshot, since)?);
                }
            }
            let session = DatabaseSession {
                path: Arc::clone(&path),
                id: id.clone(),
                entry,
                snapshot,
                outputs,
            };
            sessions.insert(id, Arc::new(session));
        }
        let audited_at = if audits { Some(Instant::now()) } else { self.audited_at };
        *self = Self { sessions, files, still_for, audited_at, owes_audit: !audits };
        Ok(())
    }
}

impl FileStamps {
    fn of(database: &Path) -> Self {
        Self(["", "-wal"].map(|suffix| {
            let file =
                with_suffix(database, suffix).metadata().ok().filter(|file| file.len() > 0)?;
            Some((file.len(), file.modified().ok()?))
        }))
    }

    fn still_for(&self) -> Duration {
        let ages = self.0.iter().flatten().filter_map(|(_, time)| time.elapsed().ok());
        ages.min().unwrap_or(SETTLE_TIME)
    }
}

fn snapshot(tables: &Tables, id: &str, entry: &SessionEntry) -> io::Result<Snapshot> {
    let totals = match entry.sequence {
        Some(_) => None,
        None => tables.select(TOTALS, [id], |row| [0, 1, 2, 3].map(|at| row.number(at)))?.pop(),
    };
    let [.., latest, bytes] = totals.unwrap_or_default();
    let modified_at =
        Timestamp::from_millisecond(entry.updated.max(latest.unwrap_or(0))).unwrap_or_default();
    let events = entry.sequence.unwrap_or(0).unsigned_abs().min(u32::MAX.into());
    // The ledger stores a hash of this text, so changing it makes every session be read again.
    let SessionEntry { updated, title, sequence } = entry;
    let state = format!(
        "Entry {{ updated: {updated}, title: {title:?}, sequence: {sequence:?} }} {totals:?}"
    );
    Ok(Snapshot {
        size: bytes.map_or((events + 1) * BYTES_PER_EVENT, i64::unsigned_abs),
        modified_at,
        fingerprint: blake3::hash(state.as_bytes()).to_hex()[..32].into(),
        is_settled: entry.sequence.is_some()
            || modified_at.duration_until(Timestamp::now()).unsigned_abs() > SETTLE_TIME,
    })
}

fn oldest_file(folder: &Path) -> Option<Timestamp> {
    let files = folder.read_dir().ok()?.flatten();
    files.filter_map(|file| file.metadata().ok()?.modified().ok()?.try_into().ok()).min()
}
