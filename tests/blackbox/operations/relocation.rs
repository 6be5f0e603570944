//! A device follows its server to a new URL without enrolling again.

use crate::support::tls::restart;
use crate::support::*;

pub fn enrollment(device: &Device) -> String {
    std::fs::read_to_string(device.path(".config/rookery/enrollment.json")).unwrap()
}

#[test]
fn a_device_follows_an_announced_url_and_can_be_told_of_one_but_not_of_a_stranger() {
    let (mut server, laptop) = lone_team();
    laptop.prompts("s1", &["needle"]);
    let _daemon = laptop.daemon();
    let renamed = server.url.replace("127.0.0.1", "localhost");
    server.restart(&["--public-url", &renamed]);
    eventually("the daemon followed", || {
        enrollment(&laptop).contains(&format!(r#""url": "{renamed}""#))
    });

    server.stop();
    server.url = format!("http://127.0.0.1:{}", free_port());
    let _running = restart(&server, &[]);
    let stranger = Server::start();
    laptop
        .run(&["relocate", &stranger.url])
        .fails_with("not the one that this device enrolled with");
    laptop.run(&["relocate", &server.url.replace("http:", "https:")]).exits(0);
    laptop.sync();
    assert_eq!(laptop.grep(&["needle"]), ["needle"]);
}
