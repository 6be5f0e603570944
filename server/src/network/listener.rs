//! Accepts connections, and shakes hands with many at once so that a slow one delays no other.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use rustls::server::Acceptor;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::acme::{Acme, CHALLENGE_PROTOCOL};

const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub enum Tls {
    Fixed(Arc<ServerConfig>),
    Acme(Arc<Acme>),
}

impl Tls {
    /// `None` if the connection is not to carry requests.
    async fn shake_hands(self, stream: TcpStream) -> Option<TlsStream<TcpStream>> {
        let start = LazyConfigAcceptor::new(Acceptor::default(), stream).await.ok()?;
        let is_challenge =
            start.client_hello().alpn().is_some_and(|all| all.eq([CHALLENGE_PROTOCOL]));
        match self {
            Self::Fixed(config) => start.into_stream(config).await.ok(),
            Self::Acme(acme) if is_challenge => {
                let config = acme.challenge_config().await;
                let config = config.inspect_err(
                    |error| tracing::warn!(%error, "an ACME challenge went unanswered"),
                );
                let _ = start.into_stream(config.ok()??).await.ok()?.shutdown().await;
                None
            }
            Self::Acme(acme) => start.into_stream(acme.config()?).await.ok(),
        }
    }
}

pub struct Listener {
    socket: TcpListener,
    tls: Option<Tls>,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener {
    pub fn new(socket: TcpListener, tls: Option<Tls>) -> Self {
        Self { socket, tls, handshakes: JoinSet::new() }
    }

    /// What must be tended for this listener to have a certificate.
    pub fn acme(&self) -> Option<Arc<Acme>> {
        match &self.tls {
            Some(Tls::Acme(acme)) => Some(acme.clone()),
            _ => None,
        }
    }
}

impl axum::serve::Listener for Listener {
    type Io = Either<TcpStream, TlsStream<TcpStream>>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = axum::serve::Listener::accept(&mut self.socket) => {
                    let _ = stream.set_nodelay(true);
                    let Some(tls) = &self.tls else { return (Either::Left(stream), peer) };
                    let handshake = tokio::time::timeout(HANDSHAKE_PATIENCE, tls.clone().shake_hands(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()??, peer)) });
                }
                Some(shaken) = self.handshakes.join_next() => {
                    if let Ok(Some((stream, peer))) = shaken {
                        return (Either::Right(stream), peer);
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}
