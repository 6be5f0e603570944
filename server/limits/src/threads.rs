//! Work that nobody is waiting on gives way to queries when the cores are full.

use rookery_common::error::{Error, Result};
use tokio::runtime::{Builder, Handle, Runtime};

/// About a tenth of an ordinary thread's share, so that it still moves under any load.
const INGEST_NICENESS: i32 = 10;
pub const LOWEST: i32 = 19;

/// For this thread and those that it starts. Elsewhere than on Linux, a priority belongs to the
/// whole process, and is left alone.
pub fn stand_back(niceness: i32) {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::setpriority_process(None, niceness);
    }
}

/// Where uploads are checked, parsed and indexed. It is a runtime of its own because a thread
/// cannot regain its priority, and so must never be lent to a query.
pub struct Ingest {
    pub threads: Handle,
    runtime: Option<Runtime>,
}

impl Ingest {
    pub fn start() -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("ingest")
            .on_thread_start(|| stand_back(INGEST_NICENESS))
            .enable_all()
            .build()
            .map_err(Error::io("starting the threads for uploads"))?;
        Ok(Self { threads: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Ingest {
    /// An ordinary drop would block, which panics inside another runtime.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
