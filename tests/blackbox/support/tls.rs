//! Servers that listen beyond loopback, and therefore speak TLS.

use super::{Running, Server, eventually};

/// Listens on every address of the tests' own network, and is reached over loopback.
pub fn off_loopback(flags: &[&str]) -> (Server, Running) {
    let server = Server::stopped();
    let running = restart(&server, flags);
    (server, running)
}

/// Starts a stopped server in that way.
pub fn restart(server: &Server, flags: &[&str]) -> Running {
    let listen = server.url.replace("http://127.0.0.1", "0.0.0.0");
    let url = server.url.replace("http:", "https:");
    let running = Running(
        server
            .command(&["up", "--listen", &listen, "--public-url", &url])
            .args(flags)
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually(
        "it took connections",
        || !matches!(ureq::get(&server.url).call(), Err(ureq::Error::Io(error)) if error.kind() == std::io::ErrorKind::ConnectionRefused),
    );
    running
}
