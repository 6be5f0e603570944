//! Limits how many of a pool's connections one organization may hold.
//!
//! Each organization has one connection of its own, and all of them draw the rest from half of the
//! pool. Requests that wait on locks therefore always leave connections for other organizations.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_common::sync::lock;
use rookery_protocol::Code;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::ACQUIRE_TIMEOUT;

pub struct PoolShares {
    common: Arc<Semaphore>,
    own: Mutex<HashMap<OrgId, Arc<Semaphore>>>,
}

impl PoolShares {
    pub fn new(connections: u32) -> Self {
        Self { common: Arc::new(Semaphore::new(connections as usize / 2)), own: Mutex::default() }
    }

    pub async fn acquire(&self, org: OrgId) -> Result<OwnedSemaphorePermit> {
        let own = self.own_semaphore(org);
        let either = async {
            tokio::select! {
                biased;
                permit = own.acquire_owned() => permit,
                permit = self.common.clone().acquire_owned() => permit,
            }
        };
        let busy = |_| {
            let detail = "your organization is using all of its database connections";
            Code::Unavailable.because(detail, "try again shortly")
        };
        timeout(ACQUIRE_TIMEOUT, either).await.map_err(busy)?.map_err(Error::internal)
    }

    fn own_semaphore(&self, org: OrgId) -> Arc<Semaphore> {
        let mut own = lock(&self.own);
        // A made-up token can name any organization, so only those in use are remembered.
        own.retain(|_, semaphore| Arc::strong_count(semaphore) > 1);
        own.entry(org).or_insert_with(|| Arc::new(Semaphore::new(1))).clone()
    }
}
