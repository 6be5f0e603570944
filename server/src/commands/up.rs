//! `up`: the server itself.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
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
use crate::bus::hub::Hub;
use crate::error::{Error, Result};
use crate::identity::tokens::SigningKey;
use crate::indexing::{Indexes, LANES};
use crate::network::Network;
use crate::priority::Ingest;
use crate::retrieval::turns::Turns;
use crate::semantic;

const UPLOAD_MEMORY_KIB: usize = 96 * 1024;
/// How long requests under way may take to finish after SIGTERM.
const DRAIN: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    network: Network,
    /// Sessions parsed at once; 0 leaves parsing to other servers [default: the cores, up to 8]
    #[arg(long, env = "ROOKERY_PARSE_WORKERS", value_name = "N")]
    parse_workers: Option<u8>,
    /// The wait after a first failed parse; it doubles with each further one
    #[arg(long, env = "ROOKERY_RETRY_MS", default_value = "1000", value_name = "MS")]
    retry_ms: u32,
    #[command(flatten)]
    semantic: semantic::Options,
}

impl Up {
    pub async fn run(self, location: &Location) -> Result<()> {
        start_logging();
        allow_many_connections();
        let stopping = stop_on_signal()?;
        let folder = location.folder()?;
        let _only_server = super::down::claim(&folder)?;
        let listener = self.network.bind().await?;
        let mut storage = location.open(false).await?;
        let outcome = self.serve(&folder, listener, &mut storage, &stopping).await;
        storage.close().await;
        tracing::info!("stopped");
        outcome
    }

    async fn serve(
        &self,
        folder: &Path,
        listener: TcpListener,
        storage: &mut Storage,
        stopping: &CancellationToken,
    ) -> Result<()> {
        let (options, models) = (self.semantic.clone(), folder.join("models"));
        let opening = tokio::task::spawn_blocking(move || options.open(&models));
        let Some(opened) = stopping.run_until_cancelled(opening).await else { return Ok(()) };
        let semantic = opened??;
        let (listener, address) = self.network.open(listener, &storage.db).await?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = self.parse_workers.map_or(cores.min(8), usize::from);
        let [objects, index] = ["objects", "index"].map(|name| folder.join(name));
        create_private_folder(&objects)?;
        create_private_folder(&index)?;
        let app: App = Arc::new(Shared {
            db: storage.db.clone(),
            background_db: storage.db.with_own_pool((workers + LANES + 3) as u32),
            ingest: Ingest::start()?,
            objects: Objects::in_folder(&objects)?,
            indexes: Indexes::new(index),
            turns: Turns::new(cores),
            semantic,
            jobs_changed: watch::Sender::new(()),
            upload_memory: Semaphore::new(UPLOAD_MEMORY_KIB),
            upload_checks: Semaphore::new(cores.min(4)),
            policy_changed: watch::Sender::new(()),
            erasure_wanted: Notify::new(),
            hub: Hub::default(),
            reads: Reads::default(),
            signing_key: SigningKey::load(&storage.db).await?,
            address,
            trusted_proxies: self.network.trusted_proxy.clone(),
            stopping: stopping.clone(),
        });

        let mut background =
            Background::start(&app, workers, Duration::from_millis(self.retry_ms.into())).await?;
        if let Some(acme) = listener.acme() {
            background.renew_certificate(&app, acme);
        }
        let service =
            crate::api::router(app.clone()).into_make_service_with_connect_info::<SocketAddr>();
        // Only this wrapper passes a listener's own peer addresses on to handlers.
        let serving = axum::serve(listener.tap_io(|_| {}), service);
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

/// Every device holds a connection, and the usual soft limit is about a thousand files.
fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.max(Some(limit.maximum.unwrap_or(u64::MAX).min(1 << 16)));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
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
