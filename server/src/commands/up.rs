//! `up`: the server itself.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use clap::Args;
use rookery_protocol::Code;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::background::Background;
use super::storage::{Location, Storage, create_private_folder};
use crate::app::{App, Shared};
use crate::archive::Objects;
use crate::audit::Reads;
use crate::error::{Error, Result};
use crate::identity::enrollment::Address;
use crate::identity::tokens::SigningKey;
use crate::indexing::{Indexes, LANES};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:7665";
const UPLOAD_MEMORY_KIB: usize = 96 * 1024;
/// How long requests under way may take to finish after SIGTERM.
const DRAIN: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Up {
    /// A loopback address; port 0 picks a free one
    #[arg(long, env = "ROOKERY_LISTEN", default_value = DEFAULT_LISTEN, value_name = "ADDR")]
    listen: String,
    /// The URL that tokens carry [default: the address listened on]
    #[arg(long, env = "ROOKERY_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    public_url: Option<String>,
    /// Sessions parsed at once; 0 leaves parsing to other servers [default: the cores, up to 8]
    #[arg(long, env = "ROOKERY_PARSE_WORKERS", value_name = "N")]
    parse_workers: Option<u8>,
    /// The wait after a first failed parse; it doubles with each further one
    #[arg(long, env = "ROOKERY_RETRY_MS", default_value = "1000", value_name = "MS")]
    retry_ms: u32,
}

pub fn public_url(given: &str) -> Result<String, &'static str> {
    let url = given.trim().trim_end_matches('/');
    match url.parse::<axum::http::Uri>() {
        Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) => Ok(url.into()),
        _ => Err("write it as https://HOST or https://HOST:PORT"),
    }
}

impl Up {
    pub async fn run(self, location: &Location) -> Result<()> {
        start_logging();
        let stopping = stop_on_signal()?;
        let folder = location.folder()?;
        let _only_server = super::down::claim(&folder)?;
        let listener = self.bind().await?;
        let mut storage = location.open(false).await?;
        let outcome = self.serve(&folder, listener, &mut storage, &stopping).await;
        storage.close().await;
        tracing::info!("stopped");
        outcome
    }

    async fn bind(&self) -> Result<TcpListener> {
        let unusable = |why: String, hint| {
            Code::BadConfiguration.because(format!("cannot listen on {}: {why}", self.listen), hint)
        };
        let resolved = tokio::net::lookup_host(self.listen.trim()).await;
        let addresses: Vec<SocketAddr> = resolved
            .map_err(|error| unusable(error.to_string(), "write it as HOST:PORT"))?
            .collect();
        if !addresses.iter().all(|address| address.ip().is_loopback()) {
            let hint =
                "listen on 127.0.0.1, put a TLS proxy in front, and give its URL as `--public-url`";
            return Err(unusable("plain HTTP is served on loopback only".into(), hint).into());
        }
        let bound = TcpListener::bind(&addresses[..]).await;
        Ok(bound
            .map_err(|error| unusable(error.to_string(), "choose another port with `--listen`"))?)
    }

    async fn serve(
        &self,
        folder: &Path,
        listener: TcpListener,
        storage: &mut Storage,
        stopping: &CancellationToken,
    ) -> Result<()> {
        let address = listener.local_addr().map_err(Error::io("listening"))?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = self.parse_workers.map_or(cores.min(8), usize::from);
        let [objects, index] = ["objects", "index"].map(|name| folder.join(name));
        create_private_folder(&objects)?;
        create_private_folder(&index)?;
        let app: App = Arc::new(Shared {
            db: storage.db.clone(),
            background_db: storage.db.with_own_pool((workers + LANES + 3) as u32),
            objects: Objects::in_folder(&objects)?,
            indexes: Indexes::new(index),
            jobs_changed: watch::Sender::new(()),
            upload_memory: Semaphore::new(UPLOAD_MEMORY_KIB),
            upload_checks: Semaphore::new(cores.min(4)),
            policy_changed: watch::Sender::new(()),
            erasure_wanted: Notify::new(),
            reads: Reads::default(),
            signing_key: SigningKey::load(&storage.db).await?,
            address: Address {
                url: self.public_url.clone().unwrap_or(format!("http://{address}")),
                pin: None,
            },
            stopping: stopping.clone(),
        });
        let record = sqlx::query("update instance set public_url = $1").bind(&app.address.url);
        record.execute(app.db.outside_tenants()).await?;

        let background =
            Background::start(&app, workers, Duration::from_millis(self.retry_ms.into())).await?;
        tracing::info!("listening on http://{address}");
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let serving = axum::serve(listener, crate::api::router(app.clone()));
        let serving = serving.with_graceful_shutdown(stopping.clone().cancelled_owned());
        let keep_cluster = async {
            while stopping.run_until_cancelled(sleep(Duration::from_secs(2))).await.is_some() {
                if let Some(cluster) = &mut storage.cluster
                    && let Some(Err(error)) =
                        stopping.run_until_cancelled(cluster.keep_running()).await
                {
                    tracing::error!(%error, "the private cluster is down");
                }
            }
            sleep(DRAIN).await;
        };
        tokio::select! {
            _ = serving => {}
            () = keep_cluster => {}
        }
        background.finish(DRAIN).await;
        if let Err(error) = app.reads.flush(&app.db).await {
            tracing::error!(%error, "the last records of reads were lost");
        }
        Ok(())
    }
}

/// Libraries log only errors: at lower levels they repeat queries and tool calls.
fn start_logging() {
    let wanted =
        Targets::new().with_target("rookery_server", Level::INFO).with_default(Level::ERROR);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(lines).with(wanted).init();
}

fn stop_on_signal() -> Result<CancellationToken> {
    let stopping = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind).map_err(Error::io("catching signals"))?;
        let stopping = stopping.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stopping.cancel();
        });
    }
    Ok(stopping)
}
