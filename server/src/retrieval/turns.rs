//! Lets each organization's queries at its index in order of arrival.
//!
//! Were they all to share the cores at once, the dear ones would take many times as long as the
//! cheap ones, and all their memory would be held together.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::error::{Error, Result};
use crate::ids::OrgId;
use crate::indexing::lock;

/// A query that runs for longer gives up its place, so that scans cannot hold up everyone else.
const TURN: Duration = Duration::from_millis(150);

pub struct Turns {
    at_once: usize,
    orgs: Mutex<HashMap<OrgId, Arc<Semaphore>>>,
}

impl Turns {
    pub fn new(cores: usize) -> Self {
        Self { at_once: 2 * cores, orgs: Mutex::default() }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        org: OrgId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let open = || Arc::new(Semaphore::new(self.at_once));
        let places = lock(&self.orgs).entry(org).or_insert_with(open).clone();
        let place = places.acquire().await.map_err(Error::internal)?;
        let mut running = tokio::task::spawn_blocking(work);
        if let Ok(done) = timeout(TURN, &mut running).await {
            return Ok(done?);
        }
        drop(place);
        Ok(running.await?)
    }
}
