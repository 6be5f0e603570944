//! The gauges that are read from the database at each scrape.

use std::sync::Arc;

use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_common::metrics::{Labels, Metrics};
use rookery_db::Db;
use rookery_search::indexing::Indexes;
use rookery_sessions::changes;

/// Answers Prometheus's scrapes.
#[derive(Clone)]
pub struct Exporter {
    pub db: Db,
    pub background_db: Db,
    pub indexes: Arc<Indexes>,
    pub metrics: Arc<Metrics>,
}

/// In the order of `MEASURE`.
const GAUGES: [(&str, &str); 7] = [
    ("queue_waiting", "Sessions that wait to be parsed"),
    ("queue_lag_seconds", "How long the oldest of them has been due"),
    ("quarantined", "Sessions whose parsing failed too often"),
    ("index_behind", "Sessions that this server's index has yet to take in"),
    ("live_sessions", "Sessions that are running"),
    ("messages_queued", "Messages that wait to be delivered"),
    ("messages_held", "Messages that wait for a person's approval"),
];

const MEASURE: &str = "
    select array[count(*) filter (where quarantined_at is null),
        greatest(extract(epoch from now() - min(run_at) filter (where quarantined_at is null)), 0)::bigint,
        count(quarantined_at),
        (select count(*) from sessions where org_id = current_org() and stamp > $1),
        (select count(*) from presences where org_id = current_org() and presence <> 'ended' and expires_at > now()),
        (select count(*) from mail where org_id = current_org() and expires_at > now() and state = 'queued'),
        (select count(*) from mail where org_id = current_org() and expires_at > now() and state = 'held')]
    from jobs where org_id = current_org()";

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
        let db = &self.db;
        let backed_up = sqlx::query_scalar(
            "select coalesce(extract(epoch from backed_up_at), 0)::bigint from instance",
        );
        let backed_up: i64 = backed_up.fetch_one(db.outside_tenants()).await?;
        registry.register(
            "last_backup_timestamp_seconds",
            "When a backup last succeeded",
            ConstGauge::new(backed_up),
        );

        let families = GAUGES.map(|(name, help)| {
            let family = Family::<Labels, Gauge>::default();
            registry.register(name, help, family.clone());
            family
        });
        let orgs: Vec<(OrgId, String)> =
            sqlx::query_as("select id, slug from orgs").fetch_all(db.outside_tenants()).await?;
        for (org, slug) in orgs {
            let values = self.measure(org).await.unwrap_or_else(|error| {
                tracing::warn!(%org, %error, "measuring an organization failed");
                Vec::new()
            });
            let labels = vec![("org", slug)];
            for (family, value) in families.iter().zip(values) {
                family.get_or_create(&labels).set(value);
            }
        }
        Ok(())
    }

    async fn measure(&self, org: OrgId) -> Result<Vec<i64>> {
        // Not through the requests' pool, where a busy organization's share could keep a scrape waiting.
        let mut tx = self.background_db.begin(org).await?;
        let indexed = self.indexes.reached(org, &changes::head(&mut tx).await?).cast_signed();
        Ok(sqlx::query_scalar(MEASURE).bind(indexed).fetch_one(tx.conn()).await?)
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
