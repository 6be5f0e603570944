//! A real ACME authority on loopback, with a DNS server that resolves every name to loopback.

use std::fs::{self, File};
use std::net::TcpStream;

use serde_json::json;

use super::programs::installed;
use crate::support::*;

pub const NAME: &str = "rookery.test";

pub struct Pebble {
    files: Device,
    address: String,
    _running: [Running; 2],
}

pub fn address_of(server: &Server) -> String {
    server.url.replace("http://", "")
}

/// The answer to a GET after the details of its connection, if `root` vouches for the server.
fn get(files: &Device, root: &str, name: &str, address: &str, path: &str) -> Option<String> {
    let mut client = command(installed("openssl"), &files.path(""));
    client.args(["s_client", "-ign_eof", "-verify_return_error", "-CAfile", root]);
    client.args(["-connect", address, "-servername", name, "-verify_hostname", name]);
    let output = run(&mut client, &format!("GET {path} HTTP/1.0\r\n\r\n")).stdout;
    String::from_utf8(output).ok().filter(|output| output.contains(" 200 OK\r\n"))
}

fn certificates(text: &str) -> impl Iterator<Item = String> {
    let bodies = text.split("-----BEGIN CERTIFICATE-----").skip(1);
    bodies.map(|body| {
        let body = body.split("-----").next().unwrap();
        format!("-----BEGIN CERTIFICATE-----{body}-----END CERTIFICATE-----\n")
    })
}

impl Pebble {
    /// Looks for the answers to its challenges at `validated`'s port, and nowhere else.
    pub fn start(validated: &Server, lifetime_seconds: u32) -> Self {
        let files = Device::new();
        let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=pebble \
            -addext subjectAltName=IP:127.0.0.1,DNS:localhost -addext basicConstraints=critical,CA:FALSE \
            -keyout key -out cert";
        run(command(installed("openssl"), &files.path("")).args(make.split(' ')), "").exits(0);
        let [address, management, dns, dns_management] =
            [(); 4].map(|()| address_of(&Server::with_private_cluster()));
        let port: u16 = validated.url.rsplit(':').next().unwrap().parse().unwrap();
        let config = json!({ "pebble": {
            "listenAddress": address, "managementListenAddress": management,
            "certificate": "cert", "privateKey": "key",
            "tlsPort": port, "certificateValidityPeriod": lifetime_seconds,
        }});
        fs::write(files.path("config"), config.to_string()).unwrap();

        let spawn = |program: &str, arguments: &[&str]| {
            let log = File::create(files.path(program)).unwrap();
            let mut command = command(installed(program), &files.path(""));
            // Its defaults sleep, refuse and skip validation at random.
            command.env("PEBBLE_VA_NOSLEEP", "1");
            command.env("PEBBLE_WFE_NONCEREJECT", "0").env("PEBBLE_AUTHZREUSE", "0");
            command.args(arguments).stdout(log.try_clone().unwrap()).stderr(log);
            Running(command.spawn().unwrap())
        };
        let only_dns = ["-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv6="];
        let listen = ["-dns01", &dns, "-management", &dns_management];
        let running = [
            spawn("pebble-challtestsrv", &[only_dns, listen].concat()),
            spawn("pebble", &["-config", "config", "-dnsserver", &dns]),
        ];
        for listening in [&dns, &address, &management] {
            eventually("Pebble listened", || TcpStream::connect(listening).is_ok());
        }
        let answer = get(&files, "cert", "localhost", &management, "/roots/0").unwrap();
        fs::write(files.path("root"), certificates(&answer).last().unwrap()).unwrap();
        Self { files, address, _running: running }
    }

    pub fn directory(&self) -> String {
        format!("https://{}/dir", self.address)
    }

    /// The flags with which a server trusts its directory.
    pub fn trust(&self) -> [String; 2] {
        ["--acme-root".into(), self.files.path("cert").display().to_string()]
    }

    /// The certificate with which `server` says that it is ready, if this authority vouches for it.
    pub fn certificate_of(&self, server: &Server) -> Option<String> {
        certificates(&get(&self.files, "root", NAME, &address_of(server), "/readyz")?).next()
    }

    /// How many requests an endpoint has had.
    pub fn calls(&self, endpoint: &str) -> usize {
        let log = fs::read_to_string(self.files.path("pebble")).unwrap();
        log.matches(&format!("POST {endpoint} ")).count()
    }
}
