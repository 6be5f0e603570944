//! A parse of one source that can stop at any byte and go on later.

use rookery_protocol::Agent;
use serde::{Deserialize, Serialize};

use crate::context::{Context, SessionState};
use crate::harnesses::HarnessParser;
use crate::lines::{LineItem, Lines};
use crate::{Diagnostics, Facts, HistoryEnd, ParseProblemCode, Parsed, VERSION};

/// Saved state cannot be used; the source has to be parsed from its start.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum StateError {
    #[error("the state was saved by parser version {0}, and this is version {VERSION}")]
    Version(u32),
    #[error("the parser's saved state is damaged")]
    Damaged,
}

#[derive(Serialize, Deserialize)]
pub struct Parser {
    lines: Lines,
    reader: Reader,
    /// The last `finish` left part of a line unread.
    unfinished: bool,
}

#[derive(Serialize, Deserialize)]
struct Reader {
    harness: HarnessParser,
    session: SessionState,
}

impl Parser {
    /// `session_id` is the harness's id for this file: for a Claude Code subagent, its `agentId`.
    pub fn new(agent: Agent, session_id: &str) -> Self {
        let reader =
            Reader { harness: HarnessParser::new(agent), session: SessionState::new(session_id) };
        Self { lines: Lines::default(), reader, unfinished: false }
    }

    /// For a file that is known, by where it lies, to be a subagent's.
    pub fn of_subagent(agent: Agent, session_id: &str) -> Self {
        let mut parser = Self::new(agent, session_id);
        parser.reader.session.is_subagent = true;
        parser
    }

    /// For a file of a Codex thread that was reverted. `continuation_id` is the file's own id if a
    /// revert began it, and the messages from `end` on are reported as undone.
    pub fn of_rollout(
        thread_id: &str,
        continuation_id: Option<&str>,
        end: Option<HistoryEnd>,
    ) -> Self {
        let mut parser = Self::new(Agent::Codex, thread_id);
        parser.reader.harness = HarnessParser::of_rollout(continuation_id, end);
        parser
    }

    /// Restores a parser, which expects the source's bytes from [`Self::offset`] on.
    pub fn resume(state: &[u8]) -> Result<Self, StateError> {
        match postcard::take_from_bytes(state).map_err(|_| StateError::Damaged)? {
            (VERSION, state) => postcard::from_bytes(state).map_err(|_| StateError::Damaged),
            (version, _) => Err(StateError::Version(version)),
        }
    }

    /// A few kilobytes, whatever the source holds. The bytes of an unfinished line are left out.
    pub fn save(&self) -> Vec<u8> {
        // Encoding plain data into memory cannot fail, and `resume` would refuse an empty state.
        postcard::to_stdvec(&(VERSION, self)).unwrap_or_default()
    }

    /// Where to feed from after [`Self::resume`].
    pub fn offset(&self) -> u64 {
        self.lines.offset()
    }

    /// Takes the bytes that follow those fed so far, cut anywhere.
    pub fn feed(&mut self, bytes: &[u8], out: &mut Parsed) {
        self.unfinished &= bytes.is_empty();
        self.lines.feed(bytes, &mut |line, found| self.reader.read(line, found, out));
    }

    /// The bytes end here for now. A last line without a line break is read if it is complete
    /// JSON; otherwise [`Self::offset`] stays at its start.
    pub fn finish(&mut self, out: &mut Parsed) {
        self.unfinished |= self.lines.finish(&mut |line, found| self.reader.read(line, found, out));
    }

    pub fn facts(&self) -> &Facts {
        &self.reader.session.facts
    }

    pub fn diagnostics(&self) -> Diagnostics {
        let mut diagnostics = self.reader.session.diagnostics.clone();
        if self.unfinished {
            diagnostics.note(ParseProblemCode::UnfinishedLine, "", self.lines.line_number());
        }
        diagnostics
    }
}

impl Reader {
    fn read(&mut self, line: u64, found: LineItem, out: &mut Parsed) {
        let session = &mut self.session;
        session.diagnostics.records += 1;
        match found {
            LineItem::Skipped(code) => session.diagnostics.note(code, "", line),
            LineItem::Record(record, span) => {
                self.harness.read(record, &mut Context::new(session, out, line, span));
            }
        }
    }
}
