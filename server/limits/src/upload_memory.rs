//! The memory that uploads may hold. It is charged as their bytes arrive, so announcing a large
//! body takes nothing from anyone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_common::sync::lock;
use rookery_protocol::Code;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

const MIB: usize = 1024 * 1024;
/// When one organization uses its whole limit, the rest still fits the largest upload.
const SERVER_BYTES: usize = 128 * MIB;
const ORG_BYTES: usize = 80 * MIB;
/// Beside those, each organization has this much for small uploads, such as a live session's.
const RESERVE_BYTES: usize = 4 * MIB;
const MAX_SMALL_UPLOAD_BYTES: u64 = 256 * 1024;
const FIRST_TIMEOUT: Duration = Duration::from_secs(15);
/// Uploads that each hold some memory could wait for each other, so they time out sooner.
const LATER_TIMEOUT: Duration = Duration::from_secs(5);

pub struct UploadMemory {
    server: Arc<Semaphore>,
    orgs: Mutex<HashMap<OrgId, OrgMemory>>,
}

#[derive(Clone)]
struct OrgMemory {
    limit: Arc<Semaphore>,
    reserve: Arc<Semaphore>,
}

/// The memory that one upload holds. Dropping this releases it.
pub struct Charge {
    server: Arc<Semaphore>,
    org: OrgMemory,
    is_small: bool,
    permits: Vec<OwnedSemaphorePermit>,
}

impl Default for UploadMemory {
    fn default() -> Self {
        Self { server: Arc::new(Semaphore::new(SERVER_BYTES)), orgs: Mutex::default() }
    }
}

impl UploadMemory {
    pub fn start(&self, org: OrgId, announced_bytes: u64) -> Charge {
        let new = || OrgMemory {
            limit: Arc::new(Semaphore::new(ORG_BYTES)),
            reserve: Arc::new(Semaphore::new(RESERVE_BYTES)),
        };
        Charge {
            server: self.server.clone(),
            org: lock(&self.orgs).entry(org).or_insert_with(new).clone(),
            is_small: announced_bytes <= MAX_SMALL_UPLOAD_BYTES,
            permits: Vec::new(),
        }
    }
}

impl Charge {
    pub async fn add(&mut self, bytes: usize) -> Result<()> {
        let bytes = u32::try_from(bytes).map_err(Error::internal)?;
        if self.is_small
            && let Ok(permit) = self.org.reserve.clone().try_acquire_many_owned(bytes)
        {
            self.add_permit(permit);
            return Ok(());
        }
        let wait = if self.permits.is_empty() { FIRST_TIMEOUT } else { LATER_TIMEOUT };
        for memory in [self.org.limit.clone(), self.server.clone()] {
            let busy = |_| {
                Code::Unavailable
                    .because("the server is busy with other uploads", "try again shortly")
            };
            let permit = timeout(wait, memory.acquire_many_owned(bytes)).await.map_err(busy)?;
            self.add_permit(permit.map_err(Error::internal)?);
        }
        Ok(())
    }

    /// Merges permits, so that there is one for each semaphore however many pieces a body has.
    fn add_permit(&mut self, permit: OwnedSemaphorePermit) {
        match self.permits.iter_mut().find(|own| Arc::ptr_eq(own.semaphore(), permit.semaphore())) {
            Some(own) => own.merge(permit),
            None => self.permits.push(permit),
        }
    }
}
