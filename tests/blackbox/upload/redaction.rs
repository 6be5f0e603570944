//! Secrets stay on the device. The protocol crate's own tests cover each kind.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::*;
use crate::upload::archive::{append, upload};

/// Passes connections on to the server, keeping all that the device sends.
fn wiretap(server: &Server, device: &Device) -> Arc<Mutex<Vec<u8>>> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let heard = Arc::new(Mutex::new(Vec::new()));
    device.point_at(server, &listener);
    let address = server.url["http://".len()..].to_owned();
    let tape = heard.clone();
    std::thread::spawn(move || {
        for mut from in listener.incoming().flatten() {
            let mut to = TcpStream::connect(&address).unwrap();
            let tape = tape.clone();
            let mut answers = to.try_clone().unwrap();
            let mut back = from.try_clone().unwrap();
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

/// The appends in what a device sent, unpacked.
fn frames(heard: &[u8]) -> Vec<String> {
    let starts = (0..heard.len()).filter(|at| heard[*at..].starts_with(b"\x28\xb5\x2f\xfd"));
    let unpack = |at: usize| {
        let length = zstd::zstd_safe::find_frame_compressed_size(&heard[at..]).unwrap();
        String::from_utf8_lossy(&zstd::decode_all(&heard[at..at + length]).unwrap()).into_owned()
    };
    starts.map(unpack).collect()
}

#[test]
fn secrets_are_masked_before_they_leave_and_all_else_is_kept() {
    let (server, laptop) = team();
    let heard = wiretap(&server, &laptop);
    let token = format!("ghp_{}", "Zq7x".repeat(9));
    let password = "Zq7x-tr0ub4dor";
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
    let frames = frames(&heard);
    assert_eq!(frames.len(), 2);
    assert!(frames.iter().all(|frame| !frame.contains("Zq7x")));
    assert!(!String::from_utf8_lossy(&heard).contains("Zq7x"));

    let archived = String::from_utf8(laptop.raw("s1")).unwrap();
    assert_eq!(archived.len(), file.len());
    assert!(archived.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    assert_eq!(laptop.grep(&["Zq7x"]), [""; 0]);
    assert_eq!(laptop.grep(&["lexer"]), [harmless]);
}

/// Random enough for any rule, and with a part that the tests can look for.
fn body(length: usize) -> String {
    "Zq7xK2mW9vB4".chars().cycle().take(length).collect()
}

#[test]
fn each_family_and_context_is_masked_in_transcripts_and_long_outputs() {
    let (server, laptop) = team();
    let prefixes =
        "AQ.Ab8 cfut_ vcp_ 1//0 bedrock-api-key- sbp_oauth_ napi_ rnd_ nvapi- cog_ xoxd-";
    let mut texts: Vec<_> =
        prefixes.split(' ').map(|prefix| prefix.to_owned() + &body(56)).collect();
    let password = body(12);
    texts.extend([
        format!("sntrys_{}=_{}", body(120), body(43)),
        format!("abc8Q~{}", body(34)),
        format!("re_{}_{}", body(8), body(24)),
        format!("oy2{}", body(43)),
        format!("     1→data:\n     2→  url: {}\n     3→kind: Secret", body(24)),
        json!({ "data": { "url": body(24) }, "kind": "Secret" }).to_string(),
        format!("The password for ann is {password}."),
        format!("Password:\n{password}"),
        format!("| User | Password |\n|---|---|\n| ann | {password} |"),
        "DB_PASSWORD=ромашка".into(),
        format!("machine git.test\n  login ann\n  password {password}"),
        format!("db.test:5432:shop:ann:{password}"),
        format!("\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K={password}"),
        format!("ghp_{}", body(36)).chars().flat_map(|letter| [letter, '\0']).collect(),
    ]);
    let mut session = Claude::new("s1");
    let file: String = texts.iter().map(|text| session.shell("show", text)).collect();
    laptop.write(&session.path(), &file);
    let output = texts[..texts.len() - 1].join("\n\n");
    laptop.write(".claude/projects/-gone-shop/s1/tool-results/out.txt", &output);
    let heard = wiretap(&server, &laptop);
    laptop.sync();

    let sent = frames(&heard.lock().unwrap());
    assert_eq!(sent.iter().map(String::len).sum::<usize>(), file.len() + output.len());
    for line in sent.iter().flat_map(|frame| frame.lines()) {
        let visible = line.replace(r"\u0000", "");
        assert!(!visible.contains("Zq7x") && !visible.contains("ромашка"), "{line}");
    }
    assert_eq!(laptop.grep(&["^machine"]).len(), 1);
}

#[test]
fn bytes_that_cannot_be_redacted_stay_on_the_device() {
    let (server, laptop) = team();
    let heard = wiretap(&server, &laptop);
    let line = |id: &str| Claude::new(id).user(&format!("ghp_{}", body(36)));
    let utf16 = |text: String, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(order).collect()
    };
    let packed = zstd::encode_all(line("packed").as_bytes(), 1).unwrap();
    let files = [
        ("marked.jsonl", utf16(format!("\u{feff}{}", line("marked")), u16::to_le_bytes), "UTF-16"),
        ("big.jsonl", utf16(line("big"), u16::to_be_bytes), "UTF-16"),
        ("wide.jsonl", line("wide").bytes().flat_map(|byte| [byte, 0, 0, 0]).collect(), "UTF-32"),
        ("packed.jsonl", [&packed[..], b"\n"].concat(), "compressed"),
        ("s1/tool-results/out.txt", packed, "compressed"),
    ];
    let mut session = laptop.prompts("s1", &["needle"]);
    laptop.sync();
    let before = laptop.raw("s1");
    laptop.append(&session.path(), utf16(session.user("more"), u16::to_le_bytes));
    for (name, bytes, _) in &files {
        laptop.write(&format!(".claude/projects/-gone-shop/{name}"), bytes);
    }
    laptop.prompts("s2", &["another needle"]);

    let error = laptop.run(&["sync", "--wait"]).exits(1).stderr;
    let causes = files.iter().map(|(name, _, cause)| (*name, *cause));
    for (name, cause) in causes.chain([("s1.jsonl", "UTF-16")]) {
        assert!(error.lines().any(|line| line.contains(name) && line.contains(cause)), "{error}");
    }
    assert!(error.contains("and sync again"), "{error}");
    assert_eq!(frames(&heard.lock().unwrap()).len(), 2);
    assert_eq!(laptop.raw("s1"), before);
    assert_eq!(laptop.grep(&["needle"]).len(), 2);

    laptop.write(".claude/projects/-gone-shop/marked.jsonl", line("marked"));
    laptop.run(&["sync", "--wait"]).exits(1);
    assert_eq!(laptop.grep(&["REDACTED:github"]).len(), 1);
}

#[test]
fn an_import_names_what_cannot_be_redacted() {
    let (_server, laptop) = team();
    let mut session = Claude::new("s1");
    let start = session.user("readable");
    let rest = session.user(&format!("ghp_{}", body(36)));
    let wide: Vec<u8> = rest.encode_utf16().flat_map(u16::to_le_bytes).collect();
    laptop.write("old/mixed.jsonl", [start.as_bytes(), &wide].concat());
    laptop.write("old/wide.jsonl", wide);

    let folder = laptop.path("old");
    let report = laptop.run(&["import", folder.to_str().unwrap()]).exits(1).stdout;
    let report = String::from_utf8(report).unwrap();
    for name in ["mixed.jsonl", "wide.jsonl"] {
        assert!(
            report.lines().any(|line| line.contains(name) && line.contains("UTF-16")),
            "{report}"
        );
    }
    assert_eq!(laptop.sees(), [""; 0]);
}

#[test]
fn the_server_refuses_what_it_cannot_redact() {
    let (server, laptop) = team();
    let line = Claude::new("s1").user(&format!("ghp_{}", body(36)));
    let wide: Vec<u8> = line.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reply = upload(&server, &laptop, &[&append("s1", (0, 0), (1, wide.len()), &wide)]).body;
    let receipt = &reply["receipts"][0];
    assert_eq!(receipt["outcome"], "refused");
    assert!(receipt["problem"]["detail"].as_str().unwrap().contains("UTF-16"), "{receipt}");
    assert_eq!(server.sql("select count(*) from chunks"), "0");
}
