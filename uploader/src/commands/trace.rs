//! `trace` and `blame`.

use clap::Args;
use rookery_protocol::trace::{BlameRequest, Described, TraceRequest};

use super::filters::PageFlags;
use super::{Outcome, query};
use crate::enrollment::Enrollment;
use crate::flow::whereabouts::Whereabouts;
use crate::{Result, trace};

#[derive(Args)]
pub struct Trace {
    /// A commit, a range such as main..topic, a pull request's number or URL, or a path
    target: String,
    #[command(flatten)]
    page: PageFlags,
}

impl Trace {
    pub fn run(self, json: bool) -> Result<Outcome> {
        ask(&self.target, None, self.page, json)
    }
}

#[derive(Args)]
pub struct Blame {
    /// FILE, FILE:12 or FILE:12-30
    file: String,
    #[command(flatten)]
    page: PageFlags,
}

impl Blame {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let with_lines =
            self.file.rsplit_once(':').filter(|_| !std::path::Path::new(&self.file).exists());
        let (file, lines) = with_lines.unwrap_or((&self.file, "all"));
        ask(file, Some(lines), self.page, json)
    }
}

fn ask(
    target: &str,
    lines: Option<&str>,
    PageFlags { limit, cursor, max_bytes }: PageFlags,
    json: bool,
) -> Result<Outcome> {
    let (described, scope) = trace::describe(&Whereabouts::here()?.directory, target, lines)?;
    let client = Enrollment::load_in(scope)?.client()?;
    match described {
        Described::Trace(it) => query::print(
            &client,
            "/v1/query/trace",
            &TraceRequest { limit, cursor, max_bytes, ..it },
            json,
        ),
        Described::Blame(it) => query::print(
            &client,
            "/v1/query/blame",
            &BlameRequest { limit, cursor, max_bytes, ..it },
            json,
        ),
    }
}
