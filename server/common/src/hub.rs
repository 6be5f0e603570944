//! Wakes the requests on this server that wait for a change to a device's or a person's mail, to an
//! organization's policy, or to what a daemon watches.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;
use uuid::Uuid;

#[derive(Default)]
pub struct Hub(Mutex<HashMap<Uuid, watch::Sender<()>>>);

impl Hub {
    fn listeners(&self) -> MutexGuard<'_, HashMap<Uuid, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Subscribe before reading the database, so that no change is missed between the two.
    pub fn subscribe(&self, id: Uuid) -> watch::Receiver<()> {
        self.listeners().entry(id).or_default().subscribe()
    }

    pub fn notify(&self, id: Uuid) {
        self.listeners().get(&id).map(|listeners| listeners.send(()));
    }

    /// Wakes every request, for when notifications may have been missed.
    pub fn notify_all(&self) {
        self.listeners().retain(|_, listeners| listeners.send(()).is_ok());
    }

    pub fn remove_unused(&self) {
        self.listeners().retain(|_, listeners| !listeners.is_closed());
    }
}
