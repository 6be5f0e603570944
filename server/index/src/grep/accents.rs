//! Rewrites a pattern so that each accented letter in it matches in both of its spellings.

use std::convert::Infallible;
use std::ops::Range;

use regex_syntax::ast::{self, Ast, LiteralKind};
use rookery_protocol::accents::{is_combining, spellings};

/// The rewritten pattern nests this much deeper: a group, its alternatives, and their characters.
pub const ADDED_NESTING: u32 = 3;

/// `tree` is `source`, parsed. Classes and escapes such as `\u{e9}` stay as they are, so a pattern
/// can still ask for one spelling.
pub fn with_both_spellings(source: &str, tree: &Ast) -> String {
    let Ok(letters) = ast::visit(tree, Letters::default());
    let mut rewritten = String::new();
    let mut copied = 0;
    for letter in letters {
        let spellings = spellings(&source[letter.clone()]);
        if spellings.len() > 1 {
            let escaped: Vec<_> = spellings.iter().map(|text| regex_syntax::escape(text)).collect();
            rewritten += &format!("{}(?:{})", &source[copied..letter.start], escaped.join("|"));
            copied = letter.end;
        }
    }
    rewritten + &source[copied..]
}

/// Where each literal character lies in the pattern, together with the marks after it.
#[derive(Default)]
struct Letters(Vec<Range<usize>>);

impl ast::Visitor for Letters {
    type Output = Vec<Range<usize>>;
    type Err = Infallible;

    fn finish(self) -> Result<Self::Output, Infallible> {
        Ok(self.0)
    }

    fn visit_pre(&mut self, tree: &Ast) -> Result<(), Infallible> {
        if let Ast::Literal(literal) = tree
            && literal.kind == LiteralKind::Verbatim
        {
            let range = literal.span.start.offset..literal.span.end.offset;
            match self.0.last_mut() {
                Some(last) if last.end == range.start && is_combining(literal.c) => {
                    last.end = range.end;
                }
                _ => self.0.push(range),
            }
        }
        Ok(())
    }
}
