//! `bench-vary-blocks PROSE OUTPUT` gives copies of stored blocks text of their own.
//!
//! It reads and writes PostgreSQL's binary `COPY` format, in which each row's last column is a block.
//! Prompts and replies are replaced by as much text from some place in the file PROSE, and the output of
//! calls that worked by text from OUTPUT. Calls and failures stay, since other rows describe them.

use std::error::Error;
use std::io::{self, BufWriter, Read, Write};

use rookery_protocol::Kind;
use rookery_transcript::block::{Block, checksum};

const HEADER_BYTES: usize = 19;

fn excerpt(pool: &str, seed: u32, length: usize) -> &str {
    let start = pool.floor_char_boundary(seed as usize % pool.len().saturating_sub(length).max(1));
    let text = &pool[start..pool.floor_char_boundary(start + length)];
    text.split_once(' ').map_or(text, |(_, whole_words)| whole_words)
}

fn vary(block: &Block, row: u64, prose: &str, output: &str) -> Block {
    let mut varied = Block::default();
    for (entry, text) in block.messages() {
        let seed = checksum(&format!("{row} {}", entry.number));
        let text = match entry.kind {
            Kind::User | Kind::Assistant => excerpt(prose, seed, text.len()).to_owned(),
            Kind::ToolResult if !entry.outcome.failed => {
                format!("{} {seed:x}", excerpt(output, seed, text.len()))
            }
            _ => text.to_owned(),
        };
        varied.push(entry.clone(), &text);
    }
    varied
}

fn take<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, prose, output] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: bench-vary-blocks PROSE OUTPUT".into());
    };
    let (prose, output) = (std::fs::read_to_string(prose)?, std::fs::read_to_string(output)?);
    let mut from = io::stdin().lock();
    let mut to = BufWriter::with_capacity(1 << 20, io::stdout().lock());
    to.write_all(&take::<HEADER_BYTES>(&mut from)?)?;
    for row in 0.. {
        let columns = i16::from_be_bytes(take(&mut from)?);
        to.write_all(&columns.to_be_bytes())?;
        if columns < 0 {
            break;
        }
        for column in 1..=columns {
            let mut value = vec![0; u32::from_be_bytes(take(&mut from)?) as usize];
            from.read_exact(&mut value)?;
            if column == columns {
                value = vary(&Block::decode(&value)?, row, &prose, &output).encode()?;
            }
            to.write_all(&u32::try_from(value.len())?.to_be_bytes())?;
            to.write_all(&value)?;
        }
    }
    Ok(to.flush()?)
}
