//! Accepts connections. TLS handshakes run concurrently, so that a slow one delays no other.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use rustls::ServerConfig;
use rustls::server::Acceptor;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use crate::acme::{Acme, CHALLENGE_PROTOCOL};
use crate::proxy_header;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

type Stream = Either<TcpStream, TlsStream<TcpStream>>;

#[derive(Clone)]
pub enum Tls {
    Fixed(Arc<ServerConfig>),
    Acme(Arc<Acme>),
}

impl Tls {
    /// Returns `None` if the handshake failed, or the connection only asked for an ACME challenge.
    async fn handshake(self, stream: TcpStream) -> Option<TlsStream<TcpStream>> {
        let start = LazyConfigAcceptor::new(Acceptor::default(), stream).await.ok()?;
        let is_challenge =
            start.client_hello().alpn().is_some_and(|protocols| protocols.eq([CHALLENGE_PROTOCOL]));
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
    passthrough_proxies: Vec<IpNet>,
    handshakes: JoinSet<Option<(Stream, SocketAddr)>>,
}

impl Listener {
    pub(crate) fn new(
        socket: TcpListener,
        tls: Option<Tls>,
        passthrough_proxies: Vec<IpNet>,
    ) -> Self {
        Self { socket, tls, passthrough_proxies, handshakes: JoinSet::new() }
    }

    fn is_passthrough_proxy(&self, peer: SocketAddr) -> bool {
        self.passthrough_proxies.iter().any(|network| network.contains(&peer.ip().to_canonical()))
    }

    /// Returns the ACME client that must run regularly for this listener to have a certificate.
    pub fn acme(&self) -> Option<Arc<Acme>> {
        match &self.tls {
            Some(Tls::Acme(acme)) => Some(acme.clone()),
            _ => None,
        }
    }
}

async fn open(
    mut stream: TcpStream,
    peer: SocketAddr,
    is_proxy: bool,
    tls: Option<Tls>,
) -> Option<(Stream, SocketAddr)> {
    let client =
        if is_proxy { proxy_header::read_client_address(&mut stream, peer).await? } else { peer };
    match tls {
        Some(tls) => Some((Either::Right(tls.handshake(stream).await?), client)),
        None => Some((Either::Left(stream), client)),
    }
}

impl axum::serve::Listener for Listener {
    type Io = Stream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = axum::serve::Listener::accept(&mut self.socket) => {
                    let _ = stream.set_nodelay(true);
                    let is_proxy = self.is_passthrough_proxy(peer);
                    if !is_proxy && self.tls.is_none() {
                        return (Either::Left(stream), peer);
                    }
                    let opening = open(stream, peer, is_proxy, self.tls.clone());
                    let opening = tokio::time::timeout(HANDSHAKE_TIMEOUT, opening);
                    self.handshakes.spawn(async move { opening.await.ok()? });
                }
                Some(finished) = self.handshakes.join_next() => {
                    if let Ok(Some(opened)) = finished {
                        return opened;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}
