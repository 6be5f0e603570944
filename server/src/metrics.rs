//! The gauges that are read from the database at each scrape.

use std::sync::Arc;

use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use rookery_common::error::{Error, Result};
use rookery_common::metrics::{Labels, Metrics};
use rookery_db::Db;
use rookery_operations::monitoring::{self, OrgGauges};
use rookery_search::indexing::Indexes;

/// Answers Prometheus's scrapes.
#[derive(Clone)]
pub struct Exporter {
    pub db: Db,
    pub background_db: Db,
    pub indexes: Arc<Indexes>,
    pub metrics: Arc<Metrics>,
}

/// Each gauge's name, help text and value.
type Definition = (&'static str, &'static str, fn(&OrgGauges) -> i64);

const GAUGES: [Definition; 7] = [
    ("queue_waiting", "Sessions that wait to be parsed", |org| org.queue_waiting),
    ("queue_lag_seconds", "How long the oldest of them has been due", |org| org.queue_lag_seconds),
    ("quarantined", "Sessions whose parsing failed too often", |org| org.quarantined),
    ("index_behind", "Sessions that this server's index has yet to take in", |org| {
        org.index_behind
    }),
    ("live_sessions", "Sessions that are running", |org| org.live_sessions),
    ("messages_queued", "Messages that wait to be delivered", |org| org.messages_queued),
    ("messages_held", "Messages that wait for a person's approval", |org| org.messages_held),
];

impl Exporter {
    /// Without the database there is less to say, and a scrape still succeeds.
    async fn read(&self) -> Registry {
        let mut registry = Registry::with_prefix("rookery");
        let is_up = self.fill(&mut registry).await.is_ok();
        registry.register(
            "database_up",
            "Whether the database answers",
            ConstGauge::new(i64::from(is_up)),
        );
        registry
    }

    async fn fill(&self, registry: &mut Registry) -> Result<()> {
        registry.register(
            "last_backup_timestamp_seconds",
            "When a backup last succeeded",
            ConstGauge::new(monitoring::last_backup(&self.db).await?),
        );
        let families = GAUGES.map(|(name, help, value)| {
            let family = Family::<Labels, Gauge>::default();
            registry.register(name, help, family.clone());
            (family, value)
        });
        for (org, slug) in monitoring::organizations(&self.db).await? {
            // Not through the requests' pool, where a busy organization could keep a scrape waiting.
            match monitoring::measure(&self.background_db, &self.indexes, org).await {
                Ok(gauges) => {
                    let labels = vec![("org", slug)];
                    for (family, value) in &families {
                        family.get_or_create(&labels).set(value(&gauges));
                    }
                }
                Err(error) => tracing::warn!(%org, %error, "measuring an organization failed"),
            }
        }
        Ok(())
    }

    /// In the OpenMetrics text format.
    pub async fn scrape(&self) -> Result<String> {
        let mut text = String::new();
        encode_registry(&mut text, &self.metrics.registry).map_err(Error::internal)?;
        encode_registry(&mut text, &self.read().await).map_err(Error::internal)?;
        encode_eof(&mut text).map_err(Error::internal)?;
        Ok(text)
    }
}
