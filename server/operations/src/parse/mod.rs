//! One parse job: from a session's archived bytes to its blocks, digest and replies.
//!
//! A job is one transaction. If it fails, what was there before stays.

mod intake;
mod outputs;
mod publish;
pub mod workers;

use std::sync::Arc;

use rookery_archive::{Objects, Reader};
use rookery_common::error::{Error, Result};
use rookery_common::ids::{SessionId, SourceId, UserId};
use rookery_db::{Db, TenantTx};
use rookery_history::sources::Source;
use rookery_history::summary::Summary;
use rookery_jobs::Lease;
use rookery_limits::scheduler::Scheduler;
use rookery_protocol::trace::HOOKED_COMMITS;
use rookery_protocol::{Agent, SourceRole};
use rookery_search::indexing::Indexes;
use rookery_transcript::{Facts, Parser};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::intake::Intake;

/// What the workers that parse sessions need.
#[derive(Clone)]
pub struct Parsing {
    pub db: Db,
    pub objects: Arc<Objects>,
    pub indexes: Arc<Indexes>,
    pub scheduler: Arc<Scheduler>,
    /// Fires whenever a job may have become ready.
    pub jobs_changed: watch::Sender<()>,
    pub stopping: CancellationToken,
}

pub const VERSION: i32 = rookery_transcript::VERSION as i32;

/// After this much a job commits and queues again, so that a giant file does not hold a worker.
const BYTES_PER_TURN: u64 = 48 * 1024 * 1024;

pub struct Failure {
    pub error: Error,
    /// The source being read, if it was one source's fault.
    pub source: Option<SourceId>,
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { error: error.into(), source: None }
    }
}

fn blame(source: SourceId) -> impl FnOnce(Error) -> Failure {
    move |error| Failure { error, source: Some(source) }
}

#[derive(sqlx::FromRow)]
struct Session {
    id: SessionId,
    owner_id: UserId,
    #[sqlx(try_from = "String")]
    agent: Agent,
    native_id: String,
    within: String,
    parser_version: Option<i32>,
    copied_through: i32,
    shares_replies: bool,
    summary: Option<String>,
    /// What `~` stands for on its device.
    home: String,
    first_directory: Option<String>,
}

pub async fn run(parsing: &Parsing, lease: &Lease) -> Result<(), Failure> {
    let _step = parsing.scheduler.pace(lease.org, lease.priority).await;
    let mut tx = parsing.db.begin(lease.org).await?;
    let session: Session = sqlx::query_as(
        "select s.id, s.owner_id, s.agent, s.native_id, s.within, s.parser_version,
             s.copied_through, s.shares_replies, d.summary,
             (select case when home = '/**' then '/root' else home end from devices where id = s.device_id) as home,
             (select directory from places where session_id = s.id and not is_named order by id limit 1) as first_directory
         from sessions s left join digests d on d.session_id = s.id where s.id = $1",
    )
    .bind(lease.session)
    .fetch_one(tx.conn())
    .await?;
    let sources = Source::all_of(&mut tx, session.id).await?;
    let transcripts: Vec<&Source> =
        sources.iter().filter(|it| it.role == SourceRole::Transcript).collect();

    let resumed = if lease.rebuild { None } else { resume(&session, &transcripts) };
    let (mut intake, parsers) = match resumed {
        Some((summary, parsers)) => (Intake::resume(&mut tx, &session, summary).await?, parsers),
        None => {
            let mut intake = Intake::start_over(&mut tx, &session).await?;
            for source in &transcripts {
                read_old_generations(&parsing.objects, &mut tx, &session, source, &mut intake)
                    .await
                    .map_err(blame(source.id))?;
            }
            (intake, transcripts.iter().map(|_| session.new_parser()).collect())
        }
    };

    let mut facts = Facts::default();
    let mut more_to_do = false;
    for (source, mut parser) in transcripts.iter().zip(parsers) {
        if intake.is_rebuild() || !source.is_parsed() {
            // A rebuild replaces everything at once, so it cannot stop half way.
            let turn_end = if intake.is_rebuild() {
                u64::MAX
            } else {
                source.parsed_length() + BYTES_PER_TURN
            };
            let end = source.length().min(turn_end);
            more_to_do |= end < source.length();
            let reader = Reader {
                source: source.id,
                generation: source.generation,
                range: parser.offset()..end,
            };
            intake
                .read(&parsing.objects, &mut tx, source, reader, &mut parser)
                .await
                .map_err(blame(source.id))?;
            source.save_parse(&mut tx, end, &parser.save(), &parser.diagnostics()).await?;
        }
        facts.overlay(parser.facts());
    }
    for source in sources.iter().filter(|source| source.role == SourceRole::Metadata) {
        if source.path == HOOKED_COMMITS {
            let lines = source.unread(&mut tx, &parsing.objects, intake.is_rebuild());
            intake.clues.observe_hooked(&lines.await.map_err(blame(source.id))?);
            continue;
        }
        let read = source.metadata(&mut tx, &parsing.objects, session.agent, intake.is_rebuild());
        facts.overlay(&read.await.map_err(blame(source.id))?);
    }
    outputs::fill_in(&parsing.objects, &mut tx, &session, &mut intake).await?;

    let modified_at = transcripts.iter().map(|source| source.modified_at.0).max();
    let taken = intake.finish(&mut tx, facts).await?;
    publish::publish(&mut tx, &session, taken, modified_at, lease.priority).await?;
    if lease.complete(&mut tx, more_to_do).await? {
        tx.commit().await?;
        parsing.indexes.nudge(lease.org);
    }
    Ok(())
}

impl Session {
    fn new_parser(&self) -> Parser {
        Parser::new(self.agent, &self.native_id)
    }
}

/// Where the last job left off. `None` when the parser or a file has changed since, or the saved
/// state is unreadable.
fn resume(session: &Session, transcripts: &[&Source]) -> Option<(Summary, Vec<Parser>)> {
    if session.parser_version.is_some_and(|version| version != VERSION) {
        return None;
    }
    let summary = session.summary.as_deref().map_or(Some(Summary::default()), Summary::decode)?;
    let parsers = transcripts.iter().map(|source| match &source.state {
        None if source.generation == 1 => Some(session.new_parser()),
        Some(state) if source.parsed_generation == Some(source.generation) => {
            Parser::resume(state).ok()
        }
        _ => None,
    });
    Some((summary, parsers.collect::<Option<_>>()?))
}

/// What the current generation still has is replaced when it is read; the rest stays superseded.
async fn read_old_generations(
    objects: &Objects,
    tx: &mut TenantTx,
    session: &Session,
    source: &Source,
    intake: &mut Intake,
) -> Result<()> {
    for generation in source.old_generations(tx).await? {
        let reader = Reader::whole(tx, source.id, generation).await?;
        intake.read(objects, tx, source, reader, &mut session.new_parser()).await?;
    }
    Ok(())
}
