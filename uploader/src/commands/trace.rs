//! The `trace` and `blame` commands.

use clap::Args;

use super::filters::PageFlags;
use super::output::{self, Outcome};
use crate::error::Result;
use crate::trace::{self, Paging};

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

fn ask(target: &str, lines: Option<&str>, page: PageFlags, json: bool) -> Result<Outcome> {
    let PageFlags { limit, cursor, max_bytes } = page;
    output::answer(trace::run(target, lines, Paging { limit, cursor, max_bytes }, json)?)
}
