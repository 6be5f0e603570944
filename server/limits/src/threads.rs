//! Runs background work at a low thread priority, so that queries come first when the cores are
//! busy.

use rookery_common::error::{Error, Result};
use tokio::runtime::{Builder, Handle, Runtime};

/// This gives about a tenth of an ordinary thread's share, so uploads progress under any load.
const INGEST_NICENESS: i32 = 10;
pub const LOWEST_PRIORITY: i32 = 19;

/// Lowers the priority of this thread and of those that it starts. This does nothing except on
/// Linux, since other systems have one priority for the whole process.
pub fn lower_priority(niceness: i32) {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::setpriority_process(None, niceness);
    }
}

/// The runtime on which uploads are checked, parsed and indexed. It is separate because a thread
/// cannot raise its priority again, and so must never run a query.
pub struct IngestRuntime {
    pub threads: Handle,
    runtime: Option<Runtime>,
}

impl IngestRuntime {
    pub fn start() -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("ingest")
            .on_thread_start(|| lower_priority(INGEST_NICENESS))
            .enable_all()
            .build()
            .map_err(Error::io("starting the threads for uploads"))?;
        Ok(Self { threads: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for IngestRuntime {
    /// An ordinary drop would block, which panics inside another runtime.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
