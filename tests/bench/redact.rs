//! The redactor as a filter, for `redaction.py`.
//!
//! It reads documents that each begin with `J` (JSON) or `T` (text) and end with a NUL, and writes
//! them back masked. With `--time` it writes only the seconds that masking them took this thread.

use std::error::Error;
use std::io::{Read, Write, stdin, stdout};

use rookery_protocol::redact::{Syntax, redact};

/// Linux reports processor time in these, whatever its timer's rate.
const TICKS_A_SECOND: f64 = 100.0;

fn thread_seconds() -> Result<f64, Box<dyn Error>> {
    let stat = std::fs::read_to_string("/proc/thread-self/stat")?;
    let (_, fields) = stat.rsplit_once(')').ok_or("the thread's status has no name")?;
    let user_and_system = fields.split_whitespace().skip(11).take(2);
    Ok(user_and_system.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_A_SECOND)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut input = Vec::new();
    stdin().read_to_end(&mut input)?;
    let mut documents = Vec::new();
    for document in input.split_mut(|&byte| byte == 0) {
        match document {
            [b'J', bytes @ ..] => documents.push((bytes, Syntax::Json)),
            [b'T', bytes @ ..] => documents.push((bytes, Syntax::Text)),
            [] => {}
            _ => return Err("a document must begin with J or T".into()),
        }
    }
    let start = thread_seconds()?;
    for (bytes, syntax) in documents {
        redact(bytes, syntax);
    }
    if std::env::args().any(|argument| argument == "--time") {
        println!("{}", thread_seconds()? - start);
    } else {
        stdout().write_all(&input)?;
    }
    Ok(())
}
