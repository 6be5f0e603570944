//! A child process that ends, with all that it has started, when it is dropped.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::{Result, io_problem};

const GRACE: Duration = Duration::from_secs(2);

pub struct Group(pub Child);

impl Group {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.process_group(0).spawn();
        child.map(Self).map_err(io_problem("run", command.get_program().as_ref()))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let group = Pid::from_child(&self.0);
        let deadline = Instant::now() + GRACE;
        let _ = kill_process_group(group, Signal::TERM);
        while matches!(self.0.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        let _ = kill_process_group(group, Signal::KILL);
        let _ = self.0.wait();
    }
}
