//! Positions in a list of results, and their encoding as cursors.

use std::cmp::Reverse;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Cursor, Paging, QueryError, SessionKey};

/// A position in grep's order. It names no block or segment, so it stays valid when they change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    time: Reverse<i64>,
    pub session: SessionKey,
    pub number: u32,
    /// In bytes, within the message.
    pub offset: usize,
}

impl Position {
    pub const START: Self = Self::new(i64::MAX, SessionKey(0), 0);

    pub const fn new(time: i64, session: SessionKey, number: u32) -> Self {
        Self { time: Reverse(time), session, number, offset: 0 }
    }

    pub fn at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    pub fn time(self) -> i64 {
        self.time.0
    }
}

/// What a cursor holds for one kind of query.
pub trait CursorState: Serialize + DeserializeOwned {
    /// Tells the kinds of query apart.
    const TAG: u8;

    fn cursor(&self) -> Cursor {
        // Plain numbers always encode.
        Cursor(postcard::to_extend(self, vec![Self::TAG]).unwrap_or_default())
    }

    fn of(paging: &Paging) -> Result<Option<Self>, QueryError> {
        let Some(Cursor(bytes)) = &paging.after else { return Ok(None) };
        match bytes.strip_prefix(&[Self::TAG]).map(postcard::take_from_bytes) {
            Some(Ok((state, []))) => Ok(Some(state)),
            _ => Err(QueryError::BadCursor),
        }
    }
}

/// A grep cursor holds the first position that grep has not yet reported.
impl CursorState for Position {
    const TAG: u8 = b'g';
}
