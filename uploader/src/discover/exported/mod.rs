//! Finds the sessions in what `rookery export --format json` wrote.

mod calls;
mod lines;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rookery_protocol::Agent;
use rookery_protocol::export::IMPORTED_EXPORT_PATH;
use rookery_protocol::presence::is_id;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::content::{Content, RowSink, Rows, Snapshot};
use super::found::Discovery;
use super::lenient_json;
use super::loose_file::{LooseFile, digest_id};
use super::search::{SearchContext, SourceIdentity};

/// These keep a subagent's files among those of its top session.
const NEST_SUBAGENTS: [Agent; 5] =
    [Agent::Claude, Agent::Gemini, Agent::Qwen, Agent::Cursor, Agent::Antigravity];

/// The exported sessions that were found so far. They name each other by the addresses of the
/// server that they came from, so they become sources only once all are known.
#[derive(Default)]
pub struct Exports(Vec<Document>);

/// One session's part of a file.
struct Document {
    path: PathBuf,
    range: Range<u64>,
    summary: Summary,
}

/// A document without its messages.
#[derive(Deserialize)]
struct Summary {
    session: Heading,
    /// Empty for a top session. The first release did not export it.
    top_session_id: Option<String>,
    #[serde(rename = "messages")]
    _messages: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Heading {
    address: String,
    agent: Agent,
    session_id: String,
    parent_session_id: Option<String>,
}

impl Exports {
    /// Takes the file if it is an export. The error says why the rest of it cannot be read.
    pub fn recognize(&mut self, file: &LooseFile) -> Option<io::Result<()>> {
        let opening: String = file.start.split_whitespace().collect();
        let first = file.first();
        let is_export = opening.starts_with(r#"{"session":{"address""#)
            || first["session"]["session_id"].is_string() && first["messages"].is_array();
        is_export.then(|| self.read(file.path))
    }

    /// A file holds several documents if they were printed to standard output.
    fn read(&mut self, path: &Path) -> io::Result<()> {
        let mut file = File::open(path)?;
        let mut mark = [0; 3];
        file.read_exact(&mut mark)?;
        let skipped = if mark == *"\u{feff}".as_bytes() { 3 } else { 0 };
        file.seek(SeekFrom::Start(skipped))?;
        let mut documents =
            serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter::<Summary>();
        let mut start = skipped;
        while let Some(summary) = documents.next().transpose()? {
            if !is_id(&summary.session.session_id) {
                return Err(io::Error::other("a `session_id` in it is not a session's id"));
            }
            let end = skipped + documents.byte_offset() as u64;
            self.0.push(Document { path: path.into(), range: start..end, summary });
            start = end;
        }
        Ok(())
    }

    pub fn add_to(self, discovery: &mut Discovery) {
        let headings = || self.0.iter().map(|document| &document.summary.session);
        let ids: Arc<HashMap<String, String>> = Arc::new(
            headings()
                .map(|session| (session.address.clone(), session.session_id.clone()))
                .collect(),
        );
        let parents: HashMap<&String, &String> = headings()
            .filter_map(|session| Some((&session.session_id, session.parent_session_id.as_ref()?)))
            .collect();
        for Document { path, range, summary } in &self.0 {
            let Heading { agent, session_id, parent_session_id, .. } = &summary.session;
            let ancestors =
                std::iter::successors(parent_session_id.as_ref(), |id| parents.get(id).copied());
            let guessed =
                ancestors.take(parents.len()).last().filter(|_| NEST_SUBAGENTS.contains(agent));
            let within = summary.top_session_id.as_ref().or(guessed).filter(|top| is_id(top));
            // Only the server writes the record of a flow.
            let agent = if *agent == Agent::Flow { Agent::Custom } else { *agent };
            let mut search =
                SearchContext { agent, root: PathBuf::new(), is_own: false, discovery };
            let snapshot = match Content::File(path.clone()).snapshot() {
                Ok(snapshot) => Snapshot { size: range.end - range.start, ..snapshot },
                Err(cause) => {
                    search.report_error(path, cause);
                    continue;
                }
            };
            let rows = ExportedSession {
                path: path.clone(),
                range: range.clone(),
                snapshot,
                head: lines::head(agent, session_id, within),
                ids: ids.clone(),
            };
            let identity = SourceIdentity {
                name: &format!("{} {}", path.display(), range.start),
                within: within.map(String::as_str),
                ..SourceIdentity::transcript(session_id)
            };
            search.add(IMPORTED_EXPORT_PATH, Content::Rows(Arc::new(rows)), identity);
        }
    }
}

/// Recognizes the lines that an earlier import made, as a takeout or a raw export has them.
pub fn recognize_lines(file: &LooseFile, discovery: &mut Discovery) -> Option<()> {
    let head = Some(file.first()).filter(|head| head["exported"] == "session")?;
    let identity = SourceIdentity {
        within: head["within"].as_str(),
        ..SourceIdentity::transcript(head["id"].as_str().filter(|id| is_id(id))?)
    };
    let agent = head["agent"].as_str()?.parse().ok()?;
    let mut search = SearchContext { agent, root: PathBuf::new(), is_own: false, discovery };
    search.add(IMPORTED_EXPORT_PATH, Content::File(file.path.into()), identity);
    Some(())
}

struct ExportedSession {
    path: PathBuf,
    range: Range<u64>,
    snapshot: Snapshot,
    head: Value,
    /// The harness's id of each exported session, by its address.
    ids: Arc<HashMap<String, String>>,
}

impl Rows for ExportedSession {
    fn path(&self) -> &Path {
        &self.path
    }

    fn snapshot(&self) -> Snapshot {
        self.snapshot.clone()
    }

    fn export(&self, sink: &mut dyn RowSink) -> io::Result<()> {
        let mut bytes = Vec::new();
        let file = Content::File(self.path.clone());
        file.open_at(self.range.start)?.take(self.snapshot.size).read_to_end(&mut bytes)?;
        let document = lenient_json::parse(&bytes)?;
        for (index, line) in lines::all(self.head.clone(), &document, &self.ids)?.iter().enumerate()
        {
            let line = line.to_string();
            if sink.wants(&index.to_string(), &digest_id(&line)) {
                sink.put(line.as_bytes())?;
            }
        }
        Ok(())
    }
}
