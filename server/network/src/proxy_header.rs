//! Reads the PROXY protocol header, version 1, with which a proxy that passes TLS through names the
//! client.

use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncReadExt};

const MAX_LINE_BYTES: usize = 107;

/// Reads no byte past the header. Returns `None` if the connection does not begin with one.
pub async fn read_client_address(
    stream: &mut (impl AsyncRead + Unpin),
    proxy: SocketAddr,
) -> Option<SocketAddr> {
    let mut line = Vec::new();
    while !line.ends_with(b"\r\n") && line.len() < MAX_LINE_BYTES {
        line.push(stream.read_u8().await.ok()?);
    }
    let words: Vec<&str> = str::from_utf8(&line).ok()?.strip_suffix("\r\n")?.split(' ').collect();
    match words[..] {
        ["PROXY", "TCP4" | "TCP6", from, _, port, _] => {
            Some(SocketAddr::new(from.parse().ok()?, port.parse().ok()?))
        }
        ["PROXY", "UNKNOWN", ..] => Some(proxy),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_line_names_the_caller_and_what_follows_is_left() {
        let read = async |mut bytes: &'static [u8]| {
            let found = read_client_address(&mut bytes, "10.0.0.1:1".parse().unwrap()).await;
            found.map(|client| format!("{client} {}", bytes.len()))
        };
        assert_eq!(read(b"PROXY TCP6 ::2 ::1 7 443\r\nabc").await.unwrap(), "[::2]:7 3");
        assert_eq!(read(b"PROXY UNKNOWN\r\n").await.unwrap(), "10.0.0.1:1 0");
        assert_eq!(read(b"GET / HTTP/1.1\r\n").await, None);
        assert_eq!(read(&[b'P'; 500]).await, None);
    }
}
