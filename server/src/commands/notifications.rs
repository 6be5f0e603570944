//! Passes PostgreSQL's notifications on to the parts of this server that wait for them.

use std::sync::Arc;
use std::time::Duration;

use rookery_accounts::policy;
use rookery_common::error::Result;
use rookery_common::hub::Hub;
use rookery_common::ids::OrgId;
use rookery_db::{Db, Listener, Notification};
use rookery_jobs::Holder;
use rookery_operations::erase;
use rookery_search::indexing::Indexes;
use rookery_search::semantic::Semantic;
use rookery_sessions::{changes, repos};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// This connection's lock is what tells other servers that this one lives.
pub async fn listen(db: &Db, holder: Holder) -> Result<Listener> {
    let channels = [
        rookery_jobs::CHANNEL,
        changes::CHANNEL,
        policy::CHANNEL,
        erase::CHANNEL,
        rookery_bus::CHANNEL,
        repos::queue::CHANNEL,
    ];
    Listener::open(db, &channels, holder.0).await
}

pub struct Subscribers {
    pub indexes: Arc<Indexes>,
    pub semantic: Option<Arc<Semantic>>,
    pub hub: Arc<Hub>,
    pub erasure_wanted: Arc<Notify>,
    pub repos_queued: Arc<Notify>,
    pub jobs_changed: watch::Sender<()>,
}

impl Subscribers {
    pub async fn relay(self, db: Db, holder: Holder, mut listener: Listener) {
        loop {
            while let Some(notifications) = listener.receive().await {
                notifications.iter().for_each(|notification| self.dispatch(notification));
            }
            drop(listener);
            listener = loop {
                sleep(RECONNECT_PAUSE).await;
                if let Ok(listener) = listen(&db, holder).await {
                    break listener;
                }
            };
            self.hub.notify_all();
        }
    }

    fn dispatch(&self, Notification { channel, payload }: &Notification) {
        match (channel.as_str(), payload.parse()) {
            (changes::CHANNEL, Ok(org)) => {
                self.indexes.wake(OrgId(org));
                self.semantic.iter().for_each(|semantic| semantic.wakeup.notify_one());
            }
            (rookery_bus::CHANNEL | policy::CHANNEL, Ok(id)) => self.hub.notify(id),
            (erase::CHANNEL, _) => self.erasure_wanted.notify_one(),
            (repos::queue::CHANNEL, _) => self.repos_queued.notify_one(),
            _ => self.jobs_changed.send_replace(()),
        }
    }
}
