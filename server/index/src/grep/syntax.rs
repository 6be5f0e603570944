//! Reads patterns as ripgrep does, and rewrites them for scanning.

use regex_syntax::ast::{self, Ast, ClassSetItem};
use regex_syntax::hir::translate::TranslatorBuilder;
use regex_syntax::hir::{
    Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look,
};
use rookery_protocol::limits::MAX_PATTERN_BYTES;

use super::accents::{ADDED_NESTING, with_both_spellings};
use crate::error::MAX_PATTERN_NESTING;
use crate::{Case, PatternOptions, QueryError};

/// The expression that decides a match: on one line, or with `multiline` on one message.
pub fn parse(options: &PatternOptions) -> Result<Hir, QueryError> {
    // Counts a byte between alternatives, so that empty ones are bounded too.
    let length = options.patterns.iter().map(|pattern| pattern.len() + 1).sum::<usize>();
    match length.checked_sub(1) {
        None => return Err(QueryError::NoPattern),
        Some(length) if length > MAX_PATTERN_BYTES => return Err(QueryError::TooLong(length)),
        Some(_) => {}
    }
    let mut parsed = Vec::new();
    let mut letters = LiteralCase::default();
    for pattern in &options.patterns {
        let source =
            if options.fixed_strings { regex_syntax::escape(pattern) } else { pattern.clone() };
        let tree = parse_tree(&source, MAX_PATTERN_NESTING)?;
        letters = ast::visit(&tree, letters)?;
        parsed.push(if source.is_ascii() {
            (source, tree)
        } else {
            let source = with_both_spellings(&source, &tree);
            let tree = parse_tree(&source, MAX_PATTERN_NESTING + ADDED_NESTING)?;
            (source, tree)
        });
    }

    let mut translator = TranslatorBuilder::new();
    translator.multi_line(options.multiline).crlf(options.multiline);
    translator.case_insensitive(match options.case {
        Case::Smart => letters.any_literal && !letters.any_upper,
        Case::Sensitive => false,
        Case::Insensitive => true,
    });
    let alternatives = parsed.iter().map(|(source, tree)| {
        let translated = translator.build().translate(source, tree);
        let hir = translated.map_err(|error| syntax(error.kind(), error.span()))?;
        if options.multiline { Ok(hir) } else { rewrite(&hir, &without_line_breaks) }
    });
    let hir = Hir::alternation(alternatives.collect::<Result<_, _>>()?);
    if !options.word {
        return Ok(hir);
    }
    let [before, after] = [Look::WordStartHalfUnicode, Look::WordEndHalfUnicode].map(Hir::look);
    Ok(Hir::concat(vec![before, hir, after]))
}

fn parse_tree(source: &str, max_nesting: u32) -> Result<Ast, QueryError> {
    let mut parser = ast::parse::ParserBuilder::new().nest_limit(max_nesting).build();
    parser.parse(source).map_err(parse_error)
}

/// An expression that matches a whole message wherever `exact` matches, and perhaps elsewhere.
///
/// It has no Unicode word boundaries, which make the regex crate use its slowest engine from the
/// first character outside ASCII.
pub fn relax(exact: &Hir) -> Result<Hir, QueryError> {
    rewrite(exact, &|leaf| {
        Ok(match leaf.kind() {
            HirKind::Look(Look::Start | Look::StartLF) => Hir::look(Look::StartLF),
            HirKind::Look(Look::End | Look::EndLF) => {
                Hir::alternation(vec![Hir::look(Look::EndLF), Hir::look(Look::EndCRLF)])
            }
            HirKind::Look(Look::StartCRLF | Look::EndCRLF) => Hir::empty(),
            _ if leaf.properties().look_set().contains_word_unicode() => Hir::empty(),
            _ => leaf.clone(),
        })
    })
}

fn without_line_breaks(leaf: &Hir) -> Result<Hir, QueryError> {
    match leaf.kind() {
        HirKind::Literal(literal) if literal.0.contains(&b'\n') => Err(QueryError::LineBreak),
        HirKind::Class(class) => {
            let mut class = class.clone();
            match &mut class {
                Class::Unicode(set) => {
                    set.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]));
                }
                Class::Bytes(set) => {
                    set.difference(&ClassBytes::new([ClassBytesRange::new(b'\n', b'\n')]));
                }
            }
            Ok(Hir::class(class))
        }
        _ => Ok(leaf.clone()),
    }
}

/// Replaces each leaf, and drops the capture groups, which nothing reads.
fn rewrite(hir: &Hir, leaf: &dyn Fn(&Hir) -> Result<Hir, QueryError>) -> Result<Hir, QueryError> {
    let each = |subs: &[Hir]| subs.iter().map(|sub| rewrite(sub, leaf)).collect::<Result<_, _>>();
    Ok(match hir.kind() {
        HirKind::Concat(subs) => Hir::concat(each(subs)?),
        HirKind::Alternation(subs) => Hir::alternation(each(subs)?),
        HirKind::Repetition(repeat) => Hir::repetition(repeat.with(rewrite(&repeat.sub, leaf)?)),
        HirKind::Capture(group) => rewrite(&group.sub, leaf)?,
        _ => leaf(hir)?,
    })
}

fn parse_error(error: ast::Error) -> QueryError {
    match error.kind() {
        ast::ErrorKind::UnsupportedLookAround => QueryError::LookAround,
        ast::ErrorKind::UnsupportedBackreference => QueryError::Backreference,
        ast::ErrorKind::NestLimitExceeded(_) => QueryError::TooDeep,
        problem => syntax(problem, error.span()),
    }
}

fn syntax(problem: &impl ToString, span: &ast::Span) -> QueryError {
    QueryError::Syntax { problem: problem.to_string(), column: span.start.column }
}

/// What smart case looks at: literal characters, so not the `S` of `\S`.
#[derive(Default)]
struct LiteralCase {
    any_literal: bool,
    any_upper: bool,
}

impl LiteralCase {
    fn note(&mut self, literal: &ast::Literal) {
        self.any_literal = true;
        self.any_upper |= literal.c.is_uppercase();
    }
}

impl ast::Visitor for LiteralCase {
    type Output = Self;
    type Err = QueryError;

    fn finish(self) -> Result<Self, QueryError> {
        Ok(self)
    }

    fn visit_pre(&mut self, tree: &Ast) -> Result<(), QueryError> {
        if let Ast::Literal(literal) = tree {
            self.note(literal);
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), QueryError> {
        match item {
            ClassSetItem::Literal(literal) => self.note(literal),
            ClassSetItem::Range(range) => {
                self.note(&range.start);
                self.note(&range.end);
            }
            _ => {}
        }
        Ok(())
    }
}
