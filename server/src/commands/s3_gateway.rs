//! `s3-gateway`: the only way into the SeaweedFS of the Compose `s3` profile.
//!
//! SeaweedFS answers a write while its data, its needle index and its file names are still in the
//! page cache, and has no setting that flushes all three. So the gateway relays each connection to
//! the store's Unix socket, and flushes the store's files before it passes an answer on.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use axum::serve::Listener;
use clap::Args;
use rookery_common::error::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::Mutex;

const BUFFER_BYTES: usize = 64 * 1024;

#[derive(Args)]
pub struct S3Gateway {
    /// Where to serve S3
    #[arg(long, value_name = "ADDR")]
    listen: String,
    /// The store's S3 socket
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// The folder with all of the store's files
    #[arg(long, value_name = "DIR")]
    flush: PathBuf,
}

impl S3Gateway {
    pub async fn run(self) -> Result<()> {
        let mut listener = rookery_network::bind(&self.listen, "--listen").await?;
        let flusher = Arc::new(Mutex::new(Flusher { folder: self.flush, flushed: HashMap::new() }));
        loop {
            let (client, _) = Listener::accept(&mut listener).await;
            let socket = self.socket.clone();
            let flusher = flusher.clone();
            tokio::spawn(async move {
                if let Err(error) = relay(client, &socket, flusher).await {
                    eprintln!("a connection to the store failed: {error}");
                }
            });
        }
    }
}

async fn relay(
    mut client: TcpStream,
    socket: &Path,
    flusher: Arc<Mutex<Flusher>>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut store = UnixStream::connect(socket).await?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_store, mut to_store) = store.split();
    let needs_flush = AtomicBool::new(false);
    let requests = async {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            needs_flush.store(true, Ordering::SeqCst);
            to_store.write_all(&buffer[..length]).await?;
        }
        to_store.shutdown().await
    };
    let answers = async {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let length @ 1.. = from_store.read(&mut buffer).await? {
            if needs_flush.swap(false, Ordering::SeqCst) {
                let mut flusher = flusher.clone().lock_owned().await;
                tokio::task::spawn_blocking(move || flusher.flush()).await??;
            }
            to_client.write_all(&buffer[..length]).await?;
        }
        to_client.shutdown().await
    };
    tokio::try_join!(requests, answers).map(drop)
}

/// A file's length and time of change. The store only appends, so each write changes it.
type Version = (u64, SystemTime);

struct Flusher {
    folder: PathBuf,
    flushed: HashMap<PathBuf, Version>,
}

impl Flusher {
    fn flush(&mut self) -> io::Result<()> {
        let mut seen = HashMap::new();
        self.flush_folder(&self.folder, &mut seen)?;
        self.flushed = seen;
        Ok(())
    }

    /// Flushes the files that have changed, and then the folder if it has a new one.
    fn flush_folder(&self, folder: &Path, seen: &mut HashMap<PathBuf, Version>) -> io::Result<()> {
        let mut has_new_entry = false;
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            has_new_entry |= !self.flushed.contains_key(&path);
            match self.flush_entry(path, seen) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                flushed => flushed?,
            }
        }
        if has_new_entry { File::open(folder)?.sync_all() } else { Ok(()) }
    }

    fn flush_entry(&self, path: PathBuf, seen: &mut HashMap<PathBuf, Version>) -> io::Result<()> {
        let metadata = path.symlink_metadata()?;
        let version = (metadata.len(), metadata.modified()?);
        if metadata.is_dir() {
            self.flush_folder(&path, seen)?;
        } else if metadata.is_file() && self.flushed.get(&path) != Some(&version) {
            File::open(&path)?.sync_all()?;
        }
        seen.insert(path, version);
        Ok(())
    }
}
