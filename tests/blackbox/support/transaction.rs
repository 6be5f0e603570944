//! Holds database locks, to put the server's work in a chosen order.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::{Running, Server, command, eventually, setting};

/// A transaction that keeps its locks until it is told to commit.
pub struct OpenTransaction<'a> {
    server: &'a Server,
    backend: String,
    psql: Running,
}

impl<'a> OpenTransaction<'a> {
    pub fn after(server: &'a Server, sql: &str) -> Self {
        let mut psql = command(setting("ROOKERY_PG_BIN").join("psql"), "/".as_ref());
        psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", server.database_url.as_ref().unwrap()]);
        let mut psql = Running(psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        writeln!(psql.0.stdin.as_ref().unwrap(), "begin; {sql}; select pg_backend_pid();").unwrap();
        let backend = BufReader::new(psql.0.stdout.as_mut().unwrap()).lines().next();
        Self { server, backend: backend.unwrap().unwrap(), psql }
    }

    pub fn await_waiter(&self) {
        let waiters = format!(
            "select count(*) from pg_stat_activity where {} = any(pg_blocking_pids(pid))",
            self.backend
        );
        eventually("the server waited for the lock", || self.server.sql(&waiters) != "0");
    }

    pub fn commit(mut self) {
        writeln!(self.psql.0.stdin.take().unwrap(), "commit;").unwrap();
        assert!(self.psql.0.wait().unwrap().success());
    }
}
