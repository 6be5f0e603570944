//! Decides how much of a text answer to print. A script gets all of it, and an agent gets what
//! fits its byte budget.

use std::io::IsTerminal;

use serde::Deserialize;

use crate::caller;

/// What harnesses set in their shells besides the variables that name a session.
const AGENT_VARIABLES: [&str; 5] =
    ["CLAUDECODE", "OPENCODE", "CURSOR_AGENT", "QWEN_CODE", "AI_AGENT"];

/// What kind of answer a command gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    List,
    /// A list whose first items matter most, and would scroll out of a terminal.
    LongList,
    /// A long list that nearly always goes on, and of which an agent wants only the best.
    Ranking,
    /// One thing. A cursor in it leads on to something that was not asked for.
    Single,
    /// A summary that is written to a size, whoever reads it.
    Brief,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Agent,
    Terminal,
    Script,
}

impl Reader {
    pub fn current() -> Self {
        let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if caller::is_agent()
            || AGENT_VARIABLES.iter().any(is_set)
            || caller::from_shell().is_some()
        {
            Self::Agent
        } else if std::io::stdout().is_terminal() {
            Self::Terminal
        } else {
            Self::Script
        }
    }
}

/// The fields by which any request sets its own size.
#[derive(Default, Deserialize)]
pub struct RequestedSize {
    pub limit: Option<u32>,
    /// Zero lifts the limit.
    pub max_bytes: Option<u32>,
}

/// What becomes of the pages after the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LaterPages {
    /// The answer is complete without them.
    NotAskedFor,
    /// The answer is incomplete if there are any.
    LeftOut,
    Printed,
}

#[derive(Debug, PartialEq)]
pub struct Extent {
    pub has_byte_budget: bool,
    pub later_pages: LaterPages,
}

impl Extent {
    pub fn of(shape: Shape, size: &RequestedSize, reader: Reader) -> Self {
        let reader = if size.max_bytes == Some(0) { Reader::Script } else { reader };
        let has_byte_budget = match size.max_bytes {
            Some(bytes) => bytes > 0,
            None => reader == Reader::Agent || shape == Shape::Brief,
        };
        let later_pages = match (shape, reader) {
            _ if size.limit.is_some() => LaterPages::NotAskedFor,
            (Shape::Single | Shape::Brief, _) | (Shape::Ranking, Reader::Agent) => {
                LaterPages::NotAskedFor
            }
            _ if has_byte_budget => LaterPages::LeftOut,
            (Shape::LongList | Shape::Ranking, Reader::Terminal) => LaterPages::LeftOut,
            _ => LaterPages::Printed,
        };
        Self { has_byte_budget, later_pages }
    }
}

#[cfg(test)]
mod tests {
    use super::LaterPages::*;
    use super::*;

    #[test]
    fn a_terminal_gets_every_hit_but_only_the_start_of_a_long_list() {
        for (shape, max_bytes, later_pages) in [
            (Shape::List, None, Printed),
            (Shape::LongList, None, LeftOut),
            (Shape::Ranking, None, LeftOut),
            (Shape::Ranking, Some(0), Printed),
            (Shape::Single, None, NotAskedFor),
        ] {
            let size = RequestedSize { limit: None, max_bytes };
            let expected = Extent { has_byte_budget: false, later_pages };
            assert_eq!(Extent::of(shape, &size, Reader::Terminal), expected);
        }
    }
}
