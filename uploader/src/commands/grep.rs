//! The `grep` command, which takes ripgrep's flags.

use clap::Args;
use rookery_protocol::query::{Case, GrepOutput, GrepRequest};

use super::filters::{FilterFlags, MatchFlags, PageFlags};
use super::history::ask;
use super::output::Outcome;
use super::scope::ScopeFlag;
use crate::error::Result;
use crate::query::Shape;

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Grep {
    /// A regex; it ignores case unless it has an upper-case letter
    #[arg(required_unless_present = "regexp", conflicts_with = "regexp")]
    pattern: Option<String>,
    /// A pattern, also one that starts with a dash; repeat it for alternatives
    #[arg(short = 'e', long, value_name = "PATTERN", allow_hyphen_values = true)]
    regexp: Vec<String>,
    /// Take patterns as literal text
    #[arg(short = 'F', long)]
    fixed_strings: bool,
    /// Always ignore case
    #[arg(short, long, overrides_with_all = ["case_sensitive", "smart_case"])]
    ignore_case: bool,
    /// Never ignore case
    #[arg(short = 's', long, overrides_with = "smart_case")]
    case_sensitive: bool,
    /// Match whole words only
    #[arg(short, long)]
    word_regexp: bool,
    /// Let a match span lines
    #[arg(short = 'U', long)]
    multiline: bool,
    /// Print each match alone
    #[arg(short, long)]
    only_matching: bool,
    /// List the sessions that match
    #[arg(short = 'l', long, alias = "files-with-matches")]
    sessions_with_matches: bool,
    /// Count the matching lines of each session
    #[arg(short, long)]
    count: bool,
    /// Lines after each hit
    #[arg(short = 'A', long, value_name = "N")]
    after_context: Option<u32>,
    /// Lines before each hit
    #[arg(short = 'B', long, value_name = "N")]
    before_context: Option<u32>,
    /// Lines on both sides of each hit
    #[arg(short = 'C', long, value_name = "N")]
    context: Option<u32>,
    // People type these ripgrep flags by habit. They ask for what happens anyway.
    #[arg(short = 'S', long, hide = true)]
    smart_case: bool,
    #[arg(short = 'n', long, short_aliases = ['r', 'E', 'H'], hide = true)]
    line_number: bool,
    #[command(flatten)]
    matching: MatchFlags,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Grep {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let request = GrepRequest {
            pattern: self.pattern.into_iter().chain(self.regexp).collect(),
            fixed_strings: self.fixed_strings,
            case: match (self.ignore_case, self.case_sensitive) {
                (true, _) => Case::Insensitive,
                (_, true) => Case::Sensitive,
                _ => Case::Smart,
            },
            word: self.word_regexp,
            multiline: self.multiline,
            output: match (self.count, self.sessions_with_matches, self.only_matching) {
                (true, ..) => GrepOutput::Count,
                (_, true, _) => GrepOutput::Sessions,
                (.., true) => GrepOutput::Matches,
                _ => GrepOutput::Lines,
            },
            context: self.context,
            before: self.before_context,
            after: self.after_context,
            failed: self.matching.failed,
            no_fold: self.matching.no_fold,
            timeout_ms: self.matching.timeout,
            filters: self.filters.into(),
            limit: self.page.limit,
            cursor: self.page.cursor,
            max_bytes: self.page.max_bytes,
        };
        ask(self.scope, "grep", &request, request.timeout_ms, json, Shape::List)
    }
}
