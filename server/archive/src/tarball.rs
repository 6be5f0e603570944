//! Sources as the entries of a tar archive, each named `DEVICE/AGENT/SESSION/PATH`.

use bytes::Bytes;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{SessionId, SourceId};

use crate::Reader;

const BLOCK: usize = 512;
pub static END: Bytes = Bytes::from_static(&[0; 2 * BLOCK]);

/// Gives the rows of [`Entry`]; the session is `s`, and the source `f`.
pub const SELECT: &str = "select f.session_id, f.id, f.generation, f.length,
         concat_ws('/', d.name, s.agent, s.short_id, f.path) as name
     from sessions s
     join sources f on f.session_id = s.id and f.path <> ''
     join devices d on d.id = f.device_id";

#[derive(sqlx::FromRow)]
pub struct Entry {
    pub session_id: SessionId,
    id: SourceId,
    generation: i32,
    length: i64,
    name: String,
}

impl Entry {
    /// A device chose the path, so nothing in it may lead out of the folder that it is unpacked in.
    pub fn header(&self) -> Result<Bytes> {
        let parts = self.name.split(['/', '\\']);
        let safe: Vec<&str> = parts.filter(|part| !["", ".", ".."].contains(part)).collect();
        let mut header = tar::Header::new_gnu();
        let mut archive = tar::Builder::new(Vec::new());
        header.set_size(self.length.cast_unsigned());
        header.set_mode(0o600);
        archive
            .append_data(&mut header, safe.join("/"), std::io::empty())
            .map_err(Error::io("writing a tar header"))?;
        Ok(std::mem::take(archive.get_mut()).into())
    }

    pub fn body(&self) -> Reader {
        let range = 0..self.length.cast_unsigned();
        Reader { source: self.id, generation: self.generation, range }
    }

    pub fn padding(&self) -> Bytes {
        let length = self.length as usize;
        END.slice(..length.next_multiple_of(BLOCK) - length)
    }
}
