//! Tells which files will never be sent, because of the encoding that they were saved in.

use rookery_protocol::{Code, Problem};

use crate::discover::{self, LocalSource};

pub fn problem(found: &LocalSource) -> Option<Problem> {
    let path = found.content.path();
    let cause = discover::check_encoding(path).err()?;
    let detail = format!("{} is not sent: {cause}", path.display());
    Some(Code::BadRequest.because(detail, "save the file as UTF-8, and sync again"))
}
