//! Secrets stay on the device. The protocol crate's own tests cover each kind.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::*;

/// Passes connections on to the server, keeping all that the device sends.
fn wiretap(server: &Server, device: &Device) -> Arc<Mutex<Vec<u8>>> {
    let (listener, heard) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    device.point_at(server, &listener);
    let (address, tape) = (server.url["http://".len()..].to_owned(), heard.clone());
    std::thread::spawn(move || {
        for mut from in listener.incoming().flatten() {
            let (mut to, tape) = (TcpStream::connect(&address).unwrap(), tape.clone());
            let (mut answers, mut back) = (to.try_clone().unwrap(), from.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
            std::thread::spawn(move || {
                let mut buffer = [0; 4096];
                while let Ok(read @ 1..) = from.read(&mut buffer) {
                    tape.lock().unwrap().extend(&buffer[..read]);
                    to.write_all(&buffer[..read]).unwrap();
                }
            });
        }
    });
    heard
}

#[test]
fn secrets_are_masked_before_they_leave_and_all_else_is_kept() {
    let (server, laptop) = team();
    let heard = wiretap(&server, &laptop);
    let (token, password) = (format!("ghp_{}", "Zq7x".repeat(9)), "Zq7x-tr0ub4dor");
    let harmless = "commit 3f786850e387550fdab836ed7e6dc881de23001b id 123e4567-e89b-12d3-a456-426614174000 token = lexer.next()";
    let nested = json!({ "env": json!({ "DB_PASSWORD": password }).to_string() }).to_string();
    let mut session = Claude::new("s1");
    session.cwd = format!("/gone/{token}");
    let file = session.user(&format!("use\n{token}"))
        + &session.shell(&format!("psql postgres://app:{password}@db/shop"), &nested)
        + &session.say(harmless);
    laptop.write(&session.path(), &file);
    laptop.write(
        ".claude/projects/-gone-shop/s1/tool-results/out.txt",
        format!("Authorization: Bearer {token}\n"),
    );
    laptop.sync();

    let heard = heard.lock().unwrap().clone();
    let starts = (0..heard.len()).filter(|at| heard[*at..].starts_with(b"\x28\xb5\x2f\xfd"));
    let frame = |at: usize| {
        &heard[at..at + zstd::zstd_safe::find_frame_compressed_size(&heard[at..]).unwrap()]
    };
    let frames: Vec<Vec<u8>> = starts.map(|at| zstd::decode_all(frame(at)).unwrap()).collect();
    assert_eq!(frames.len(), 2);
    assert!(
        frames.iter().chain([&heard]).all(|bytes| !String::from_utf8_lossy(bytes).contains("Zq7x"))
    );

    let archived = String::from_utf8(laptop.raw("s1")).unwrap();
    assert_eq!(archived.len(), file.len());
    assert!(archived.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    assert_eq!(laptop.grep(&["Zq7x"]), [""; 0]);
    assert_eq!(laptop.grep(&["lexer"]), [harmless]);
}
