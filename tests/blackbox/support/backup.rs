//! Where backups go, and the servers that they are restored into.

use super::{Device, Server, s3};

/// Empty storage, behind the address of a server that has been lost.
pub fn in_place_of(lost: &Server) -> Server {
    let mut new = Server::stopped();
    new.url = lost.url.clone();
    new
}

pub fn store_of(server: &Server) -> String {
    let folder = || server.data().join("objects").display().to_string();
    server.bucket.as_ref().map_or_else(folder, s3::Prefix::location)
}

pub fn folder_in(scratch: &Device) -> String {
    scratch.path("my backups").display().to_string()
}
