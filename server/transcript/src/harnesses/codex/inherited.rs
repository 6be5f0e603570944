//! Finds where the history that a fork or subagent copied from its parent ends.
//!
//! The copy follows the parent's header and has new times. Current releases state its end. In
//! older ones it ends with the first turn whose id, a UUID that holds a time, is not older than
//! the file's own. Failing that, it is whatever was written in one go.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::json::Json;
use crate::text::label;

/// A longer pause between two records means that copying is over.
const MAX_PAUSE_MILLISECONDS: i64 = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct InheritedHistory {
    first_own_ordinal: Option<u64>,
    /// The milliseconds in the file's own id.
    created: Option<u64>,
    phase: Phase,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Phase {
    /// Nothing but the header has been written.
    #[default]
    Start,
    /// In the copy, with only times to go by.
    Burst(Timestamp),
    /// In a turn that began before this session did.
    OlderTurn,
    Own,
}

impl InheritedHistory {
    pub fn new(header: Json) -> Self {
        Self {
            first_own_ordinal: header.get("subagent_history_start_ordinal").number(),
            created: uuid_time(header.get("id").name()),
            phase: Phase::Start,
        }
    }

    pub fn foreign_header(&mut self, id: &str, cx: &mut Context) {
        if self.phase == Phase::Start {
            self.phase = cx.time.map_or(Phase::Own, Phase::Burst);
            let facts = &mut cx.session.facts;
            facts.forked_from = facts.forked_from.take().or_else(|| label(id));
        }
    }

    /// Whether the next record belongs to the copy.
    pub fn covers(&mut self, ordinal: Option<u64>, time: Option<Timestamp>, payload: Json) -> bool {
        if let Some((ordinal, first_own)) = ordinal.zip(self.first_own_ordinal) {
            return ordinal < first_own;
        }
        if self.phase == Phase::Own {
            return false;
        }
        let turn = uuid_time(payload.get("turn_id").name()).zip(self.created);
        self.phase = match (self.phase, turn, time) {
            (Phase::Start, ..) if payload.get("type").exists() => Phase::Own,
            (Phase::Start, ..) => Phase::Start,
            (_, Some((turn, created)), _) if turn < created => Phase::OlderTurn,
            (_, Some(_), _) => Phase::Own,
            (Phase::Burst(last), _, Some(now)) => {
                let pause = now.as_millisecond() - last.as_millisecond();
                if pause < MAX_PAUSE_MILLISECONDS { Phase::Burst(now) } else { Phase::Own }
            }
            (phase, ..) => phase,
        };
        matches!(self.phase, Phase::Burst(_) | Phase::OlderTurn)
    }
}

/// The Unix milliseconds in a version 7 UUID.
fn uuid_time(id: &str) -> Option<u64> {
    let digits = id.get(..13).filter(|_| id.len() == 36 && id.get(13..15) == Some("-7"))?;
    u64::from_str_radix(&digits.replace('-', ""), 16).ok()
}
