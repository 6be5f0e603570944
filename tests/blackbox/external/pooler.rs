//! PostgreSQL behind PgBouncer in transaction mode.

use std::net::TcpStream;
use std::process::Stdio;

use serde_json::json;

use super::programs::installed;
use crate::support::*;

/// An empty database, and a PgBouncer before it.
struct Pooled {
    direct_url: String,
    pooled_url: String,
    _bouncer: Running,
    _scratch: Device,
}

#[derive(Clone, Copy)]
enum DatabaseRole {
    Superuser,
    Owner,
}

const IGNORES_OPTIONS: &str = "ignore_startup_parameters = options, extra_float_digits";

impl Pooled {
    fn start(role: DatabaseRole, setting_line: &str) -> Self {
        let port = free_port();
        let name = format!("pooled_{port}");
        let socket = setting("ROOKERY_TEST_SOCKET").display().to_string();
        let url = |user: &str, database: &str| {
            format!("postgres:///{database}?user={user}&host={socket}")
        };
        let user = match role {
            DatabaseRole::Superuser => "postgres",
            DatabaseRole::Owner => &name,
        };
        let create = format!("create role {name} login; create database {name} owner {user}");
        psql(&url("postgres", "postgres"), &create).exits(0);

        // Taking backends in turn shows up whatever is left behind on one.
        let scratch = Device::new();
        scratch.write(
            "pgbouncer.ini",
            format!(
                "[databases]\n{name} = host={socket} user={user}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
                 listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n\
                 min_pool_size = 3\nserver_round_robin = 1\n{setting_line}\n"
            ),
        );
        let mut bouncer = command(installed("pgbouncer"), &scratch.path(""));
        if rustix::process::getuid().is_root() {
            bouncer.args(["--user", "nobody"]);
        }
        let bouncer = Running(bouncer.arg("pgbouncer.ini").stderr(Stdio::null()).spawn().unwrap());
        eventually("PgBouncer listened", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self {
            direct_url: url(user, &name),
            pooled_url: format!("postgres://{user}@127.0.0.1:{port}/{name}?sslmode=disable"),
            _bouncer: bouncer,
            _scratch: scratch,
        }
    }
}

fn server_at(database_url: &str) -> Server {
    let mut server = Server::with_private_cluster();
    server.database_url = Some(database_url.into());
    server
}

fn works_behind(pooled: &Pooled) {
    let mut server = server_at(&pooled.pooled_url);
    let mut other_server = server_at(&pooled.pooled_url);
    let objects = server.data().join("objects").display().to_string();
    std::thread::scope(|scope| {
        scope.spawn(|| other_server.up(&["--objects", &objects, "--parse-workers", "0"]));
        server.up(&[]);
    });
    let [ana, outsider] = ["acme", "globex"].map(|slug| server.org(slug));
    for (device, text) in [(&ana, "needle of acme"), (&outsider, "needle of globex")] {
        let mut session = Claude::new("talk");
        device.write(&session.path(), session.user(text) + &session.say(&noise(1, 100_000)));
        device.sync();
    }
    assert_eq!(ana.grep(&["needle"]), ["needle of acme"]);
    assert_eq!(outsider.grep(&["needle"]), ["needle of globex"]);
    // Only row-level security keeps this query to one organization.
    let ana = ana.logged_in();
    outsider.hook("claude", "UserPromptSubmit", "talk");
    let sent = outsider.json(&["send", "talk", "a note"]);
    ana.run(&["cancel", sent["id"].as_str().unwrap()]).fails_with("no message");

    // A change on one server wakes a request that waits on the other.
    let version = ana.json(&["admin", "policy", "get"])["version"].clone();
    let poll = json!({ "known": [], "wait_ms": 25_000, "policy_version": version, "cloud": false });
    let credential = ana.credential();
    std::thread::scope(|scope| {
        let waiting =
            scope.spawn(|| other_server.call("POST", "/v1/bus/poll", Some(&credential), poll));
        let mut patterns = 0..;
        eventually("the poll was answered", || {
            ana.set_policy(
                json!({ "redaction_patterns": [format!("secret{}", patterns.next().unwrap())] }),
            );
            waiting.is_finished()
        });
        assert_ne!(waiting.join().unwrap().body["policy_version"], version);
    });
    assert_ne!(
        server.sql("select count(*) from notifications where channel = 'rookery_policy'"),
        "0"
    );
    assert!(!server.log().contains("ERROR") && !other_server.log().contains("ERROR"));

    // No setting has stayed behind on a backend.
    let leftovers = "select current_user = session_user, current_setting('lock_timeout'),
        (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid());";
    assert_eq!(server.sql(&leftovers.repeat(5)), ["t|0|0"; 5].join("\n"));
}

#[test]
fn it_works_as_a_superuser_behind_a_pooler_that_drops_startup_options() {
    works_behind(&Pooled::start(DatabaseRole::Superuser, IGNORES_OPTIONS));
}

#[test]
fn it_works_as_the_owner_behind_a_pooler_that_refuses_startup_options() {
    works_behind(&Pooled::start(DatabaseRole::Owner, ""));
}

#[test]
fn a_backup_through_a_pooler_has_every_row_and_restores_through_one() {
    let pooled = Pooled::start(DatabaseRole::Owner, IGNORES_OPTIONS);
    let mut server = server_at(&pooled.direct_url);
    server.up(&[]);
    let laptop = server.org("acme");
    laptop.prompts("large", &["needle", &noise(1, 100_000)]);
    laptop.sync();
    server.stop();
    let place = laptop.path("backup").display().to_string();
    server.database_url = Some(pooled.pooled_url.clone());
    assert_eq!(server.run(&["backup", &place, "--keep", "1", "--json"]).json()["objects"], 1);
    server.run(&["backup", &place, "--keep", "1"]).exits(0);

    let empty = Pooled::start(DatabaseRole::Superuser, IGNORES_OPTIONS);
    let mut restored = server_at(&empty.pooled_url);
    restored.url = server.url.clone();
    let former = server.data().join("objects").display().to_string();
    restored.run(&["restore", &place, "--erasures-from", &former]).exits(0);
    restored.up(&[]);
    assert_eq!(laptop.sync()["bytes"], 0);
    assert_eq!(laptop.grep(&["needle"]), ["needle"]);
}

#[test]
fn a_schema_that_the_superuser_made_behind_a_pooler_is_taken_over() {
    let pooled = Pooled::start(DatabaseRole::Superuser, IGNORES_OPTIONS);
    let scratch = Device::new();
    let release = checkout().join("tests/released/0.1.0.tar.gz");
    let mut unpack = command("tar", &scratch.path(""));
    let dump = run(unpack.arg("-xzOf").arg(release).arg("kept/database.sql"), "").text();
    psql(&pooled.direct_url, &dump).exits(0);
    let server = server_at(&pooled.pooled_url);
    assert_eq!(server.run(&["org", "list"]).text(), "acme\n");
    let owners = "select distinct tableowner from pg_tables where schemaname = 'public'";
    assert_eq!(server.sql(owners), "rookery_tenant");
}
