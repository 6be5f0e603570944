//! One pass over a JSON value that notes where everything in it lies, and decodes nothing.

use rookery_protocol::limits::{MAX_JSON_DEPTH, MAX_LINE_BYTES};

/// Keeps the index of a record no larger than the longest line.
const MAX_NODES: usize = MAX_LINE_BYTES / size_of::<Node>();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanError {
    Malformed,
    TooDeep,
    TooLarge,
}

/// A value or a field name. A container's contents follow it directly.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub start: u32,
    pub end: u32,
    /// How many nodes this one spans, itself included.
    pub size: u32,
}

/// Indexes the value at the start of `bytes`, whatever follows it.
pub fn scan(bytes: &[u8]) -> Result<Vec<Node>, ScanError> {
    if u32::try_from(bytes.len()).is_err() {
        return Err(ScanError::TooLarge);
    }
    let mut scanner = Scanner { bytes, at: 0, nodes: Vec::with_capacity(80) };
    scanner.value(0)?;
    Ok(scanner.nodes)
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    nodes: Vec<Node>,
}

impl Scanner<'_> {
    fn value(&mut self, depth: usize) -> Result<(), ScanError> {
        if self.nodes.len() >= MAX_NODES {
            return Err(ScanError::TooLarge);
        }
        match self.peek()? {
            b'"' => self.string(),
            b'{' => self.container(b'}', depth + 1),
            b'[' => self.container(b']', depth + 1),
            _ => self.literal(),
        }
    }

    fn container(&mut self, closer: u8, depth: usize) -> Result<(), ScanError> {
        if depth > MAX_JSON_DEPTH {
            return Err(ScanError::TooDeep);
        }
        let index = self.nodes.len();
        self.leaf(self.at + 1);
        while self.peek()? != closer {
            if self.nodes.len() > index + 1 {
                self.expect(b',')?;
            }
            if closer == b'}' {
                self.string()?;
                self.expect(b':')?;
            }
            self.value(depth)?;
        }
        self.at += 1;
        let size = (self.nodes.len() - index) as u32;
        self.nodes[index] = Node { end: self.at as u32, size, ..self.nodes[index] };
        Ok(())
    }

    /// Anything may stand between the quotes: raw control characters and invalid UTF-8 too.
    fn string(&mut self) -> Result<(), ScanError> {
        if self.peek()? != b'"' {
            return Err(ScanError::Malformed);
        }
        let mut end = self.at + 1;
        loop {
            let quote =
                end + memchr::memchr(b'"', &self.bytes[end..]).ok_or(ScanError::Malformed)?;
            let backslashes = self.bytes[end..quote].iter().rev().take_while(|&&b| b == b'\\');
            end = quote + 1;
            if backslashes.count() % 2 == 0 {
                self.leaf(end);
                return Ok(());
            }
        }
    }

    /// A number, `true`, `false` or `null`; also `NaN` and the like, which some writers emit.
    fn literal(&mut self) -> Result<(), ScanError> {
        let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        match self.bytes[self.at..].iter().take_while(belongs).count() {
            0 => return Err(ScanError::Malformed),
            length => self.leaf(self.at + length),
        }
        Ok(())
    }

    fn leaf(&mut self, end: usize) {
        self.nodes.push(Node { start: self.at as u32, end: end as u32, size: 1 });
        self.at = end;
    }

    fn expect(&mut self, byte: u8) -> Result<(), ScanError> {
        if self.peek()? != byte {
            return Err(ScanError::Malformed);
        }
        self.at += 1;
        Ok(())
    }

    /// Moves to the next byte that is not white space.
    fn peek(&mut self) -> Result<u8, ScanError> {
        loop {
            match self.bytes.get(self.at) {
                Some(byte) if byte.is_ascii_whitespace() => self.at += 1,
                Some(&byte) => return Ok(byte),
                None => return Err(ScanError::Malformed),
            }
        }
    }
}
