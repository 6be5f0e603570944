//! The Compose files, as far as they can be run without a container engine.

use std::fs;
use std::process::Stdio;

use serde_json::Value;

use crate::support::*;

fn deployed(file: &str) -> String {
    fs::read_to_string(checkout().join("deploy").join(file)).unwrap()
}

#[test]
fn each_profile_is_valid_and_only_tls_is_published() {
    let scratch = Device::new();
    scratch.write("compose.yaml", deployed("compose.yaml"));
    let services = |settings: &str| {
        scratch.write(".env", settings);
        let program = setting("ROOKERY_TEST_TOOLS").join("conda/docker-compose/bin/docker-compose");
        let mut config = command(program, &scratch.path(""));
        run(config.args(["config", "--format", "json"]), "").json()["services"]
            .as_object()
            .unwrap()
            .clone()
    };
    assert_eq!(services("").keys().collect::<Vec<_>>(), ["postgres", "secrets", "server"]);
    let all = services("COMPOSE_PROFILES=s3,cluster\nROOKERY_OBJECTS=s3://rookery\n");
    assert_eq!(all.len(), 6);
    assert_eq!(all["server2"]["environment"], all["server"]["environment"]);
    assert_eq!(all["server"]["environment"]["ROOKERY_OBJECTS"], "s3://rookery");
    for (name, service) in all.iter().filter(|(name, _)| *name != "secrets") {
        assert_eq!(service["restart"], "unless-stopped", "{name}");
        assert!(
            service["ports"].as_array().into_iter().flatten().all(|port| port["target"] == 7665),
            "{name}"
        );
    }
}

#[test]
fn the_entry_point_serves_tls_from_two_servers_behind_the_proxy() {
    let image = Device::new();
    let script = |name: &str| {
        let mut script = command(checkout().join("deploy/compose").join(name), &image.path(""));
        script.env("ROOKERY_SECRETS", image.path("secrets"));
        script
    };
    ["secrets", "other", "bin", "libexec"]
        .iter()
        .for_each(|it| fs::create_dir(image.path(it)).unwrap());
    let passwords = [(); 2].map(|()| {
        run(script("make-secrets").args(["secrets", "other"]), "").exits(0);
        fs::read_to_string(image.path("secrets/database-password")).unwrap()
    });
    assert!(passwords[0].len() == 48 && passwords[0] == passwords[1]);
    let (socket, path) = (
        setting("ROOKERY_TEST_SOCKET"),
        format!("{}:/usr/bin:/bin", setting("ROOKERY_PG_BIN").display()),
    );
    run(script("make-database").env("PATH", path).env("PGHOST", &socket), "").exits(0);
    std::os::unix::fs::symlink(
        checkout().join("deploy/compose/rookery-server"),
        image.path("bin/rookery-server"),
    )
    .unwrap();
    std::os::unix::fs::symlink(binary("rookery-server"), image.path("libexec/rookery-server"))
        .unwrap();

    let (front, dockerfile) = (free_port(), deployed("Dockerfile"));
    let entry_point = |data: &str| {
        let settings = dockerfile
            .lines()
            .filter_map(|line| line.strip_prefix("ENV "))
            .flat_map(str::split_whitespace);
        let mut server = command(image.path("bin/rookery-server"), &image.path(""));
        server.envs(
            settings
                .filter_map(|it| it.split_once('='))
                .map(|(name, value)| (name, value.trim_start_matches('/'))),
        );
        server.env("ROOKERY_SECRETS", "secrets").env("ROOKERY_DATA", data);
        server.env("ROOKERY_DATABASE_HOST", socket.to_str().unwrap().replace('/', "%2F"));
        server
            .env("ROOKERY_PUBLIC_URL", format!("https://localhost:{front}"))
            .env("ROOKERY_PASSTHROUGH_PROXY", "127.0.0.1");
        server
    };
    let mut config =
        deployed("compose/haproxy.cfg").replace("bind :7665", &format!("bind 127.0.0.1:{front}"));
    config = config
        .replace(" resolvers docker init-addr", " init-addr")
        .replace("maxconn 20000", "maxconn 100");
    let mut servers = ["server", "server2"].map(|name| {
        let [port, private] = [free_port(), free_port()];
        config = config.replace(
            &format!(" {name}:7665 port 9665"),
            &format!(" 127.0.0.1:{port} port {private}"),
        );
        let start = move || {
            let mut up = entry_point(name);
            up.args([
                "up",
                "--listen",
                &format!("0.0.0.0:{port}"),
                "--metrics-listen",
                &format!("127.0.0.1:{private}"),
            ]);
            let running = Running(up.stderr(Stdio::null()).spawn().unwrap());
            eventually("it was healthy", || {
                ureq::get(format!("http://127.0.0.1:{private}/readyz")).call().is_ok()
            });
            running
        };
        (Some(start()), start)
    });
    image.write("haproxy.cfg", config);
    let mut proxy = command("haproxy", &image.path(""));
    let _proxy = Running(
        proxy
            .env("PATH", "/usr/sbin:/usr/bin:/usr/local/bin:/opt/homebrew/bin")
            .args(["-f", "haproxy.cfg"])
            .spawn()
            .unwrap(),
    );
    eventually("the proxy listened", || std::net::TcpStream::connect(("127.0.0.1", front)).is_ok());

    let create =
        ["org", "create", "acme", "--admin", "ana@acme.test", "--password-stdin", "--json"];
    let created: Value = run(entry_point("server").args(create), PASSWORD).json();
    let laptop = Device::enrolled(created["enroll_token"].as_str().unwrap(), "laptop");
    let session = laptop.prompts("s1", &[&noise(1, 100_000)]);
    laptop.sync();
    let whole = fs::read(laptop.path(session.path())).unwrap();
    for (running, start) in &mut servers {
        *running = None;
        eventually("the other one answered", || laptop.run(&["raw", "s1"]).stdout == whole);
        *running = Some(start());
    }
}
