//! A `CONNECT` proxy on loopback, which leads every request to one server on loopback.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::Server;

/// No resolver knows this name, so only the proxy can reach it.
pub const HOST: &str = "rookery.test";
/// It is awkward for URLs, shells and service managers alike.
pub const PROXY_PASSWORD: &str = "hunter2 '\"$HOME%@/#";
const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub struct Proxy {
    pub address: String,
    /// The certificate of the proxy's own authority, in PEM.
    pub authority: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// Passes the bytes on as they are.
    pub fn tunnelling(server: &Server) -> Self {
        Self::start(server, false)
    }

    /// Ends TLS with a certificate from its own authority, as a company's proxy does.
    pub fn inspecting(server: &Server) -> Self {
        Self::start(server, true)
    }

    fn start(server: &Server, inspects: bool) -> Self {
        let (authority, tls) = certificates();
        let upstream = server.url.replace("http://", "");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = requests.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let head = read_head(&mut client);
                seen.lock().unwrap().extend(head.lines().next().map(Into::into));
                let login = STANDARD.encode(format!("ana:{PROXY_PASSWORD}"));
                let status = match head.starts_with(&format!("CONNECT {HOST}:")) {
                    _ if !head.contains(&format!("Basic {login}\r")) => 407,
                    true => 200,
                    false => 403,
                };
                if write!(client, "HTTP/1.1 {status} X\r\n\r\n").is_err() || status != 200 {
                    continue;
                }
                let server = TcpStream::connect(&upstream).unwrap();
                for socket in [&client, &server] {
                    socket.set_read_timeout(Some(POLL_INTERVAL)).unwrap();
                }
                let connection = ServerConnection::new(tls.clone()).unwrap();
                std::thread::spawn(move || match inspects {
                    true => relay(StreamOwned::new(connection, client), server),
                    false => relay(client, server),
                });
            }
        });
        Self { address, authority, requests }
    }

    /// With the right user name and password.
    pub fn url(&self) -> String {
        format!("http://ana:{PROXY_PASSWORD}@{}", self.address)
    }

    /// The first line of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn certificates() -> (String, Arc<ServerConfig>) {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "Acme's proxy");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new([HOST.into()]).unwrap().signed_by(&key, &authority).unwrap();
    #[expect(deprecated, reason = "the other provider costs minutes of build time")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![leaf.der().clone()],
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        );
    let body = STANDARD.encode(authority.der());
    let pem = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
    (pem, Arc::new(config.unwrap()))
}

/// Reads byte by byte, so that nothing of the tunnel is taken.
fn read_head(client: &mut TcpStream) -> String {
    let mut head = Vec::new();
    let mut byte = [0];
    while !head.ends_with(b"\r\n\r\n") && client.read_exact(&mut byte).is_ok() {
        head.extend(byte);
    }
    String::from_utf8_lossy(&head).into()
}

/// A TLS stream cannot be split between two threads, so one takes both directions in turn.
fn relay(mut client: impl Read + Write, mut server: TcpStream) {
    while pass_on(&mut client, &mut server) && pass_on(&mut server, &mut client) {}
}

/// Returns whether both ends are still open.
fn pass_on(from: &mut impl Read, to: &mut impl Write) -> bool {
    let mut buffer = [0; 16 * 1024];
    match from.read(&mut buffer) {
        Ok(0) => false,
        Ok(length) => to.write_all(&buffer[..length]).and_then(|()| to.flush()).is_ok(),
        Err(error) => matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted),
    }
}
