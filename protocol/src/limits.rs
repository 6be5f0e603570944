//! Stated limits. `docs/limits.md` says what happens past each.

const MIB: usize = 1024 * 1024;

/// The longest line that is parsed. Longer ones are archived, skipped and counted.
pub const MAX_LINE_BYTES: usize = 32 * MIB;
/// The most bytes that one append may decompress to: one longest line and its line break.
pub const MAX_APPEND_BYTES: usize = MAX_LINE_BYTES + 2;
/// The deepest JSON nesting that is parsed. Deeper records are skipped and counted.
pub const MAX_JSON_DEPTH: usize = 128;
/// The longest grep pattern or search query.
pub const MAX_PATTERN_BYTES: usize = 16 * 1024;
/// The most memory that a compiled regex may take.
pub const MAX_REGEX_BYTES: usize = 8 * MIB;
