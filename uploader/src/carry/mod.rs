//! Brings archived sessions onto this device: back into their harness, or out into files.

pub mod document;
pub mod drafts;
mod layout;
mod overlap;
pub mod restore;

use std::io::Read;

use rookery_protocol::query::RawRequest;
use rookery_protocol::resume::{ArchivedFile, FilesRequest, SessionFiles};

pub use layout::plain_parts;

use crate::Result;
use crate::client::Client;

/// Takes bytes as they come, so that no session has to fit in memory.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

pub fn files(client: &Client, session: &str, device: Option<&str>) -> Result<SessionFiles> {
    let request = FilesRequest { session: session.into(), device: device.map(Into::into) };
    client.post("/v1/query/files", &request)
}

pub fn download(client: &Client, file: &ArchivedFile, sink: Sink) -> Result<()> {
    let session = file.address.clone();
    let source = Some(file.source);
    let request = RawRequest { session, source, ..RawRequest::default() };
    let mut bytes = client.post_for("/v1/query/raw", &request, "*/*")?.into_body().into_reader();
    let mut buffer = vec![0; 256 * 1024];
    loop {
        match bytes.read(&mut buffer).map_err(|error| client.unreachable(error))? {
            0 => return Ok(()),
            read => sink(&buffer[..read])?,
        }
    }
}
