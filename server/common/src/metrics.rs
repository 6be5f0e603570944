//! Metrics for Prometheus. They name organizations, so they have a listener of their own.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use rookery_protocol::sync::Receipt;

const BUCKETS: [f64; 12] = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];

pub type Labels = Vec<(&'static str, String)>;
type Durations = Family<Labels, Histogram, fn() -> Histogram>;

/// What this server has done since it started.
pub struct Metrics {
    pub registry: Registry,
    requests: Family<Labels, Counter>,
    request_seconds: Durations,
    query_seconds: Durations,
    appends: Family<Labels, Counter>,
    upload_bytes: Counter,
    pub messages_sent: Counter,
    pub messages_refused: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

impl Metrics {
    pub fn new() -> Self {
        let durations = || Durations::new_with_constructor(|| Histogram::new(BUCKETS));
        let mut metrics = Self {
            registry: Registry::with_prefix("rookery"),
            requests: Family::default(),
            request_seconds: durations(),
            query_seconds: durations(),
            appends: Family::default(),
            upload_bytes: Counter::default(),
            messages_sent: Counter::default(),
            messages_refused: Counter::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("requests", "Requests answered", metrics.requests.clone());
        registry.register("request_seconds", "Time to answer", metrics.request_seconds.clone());
        registry.register(
            "query_seconds",
            "Time of a grep or search",
            metrics.query_seconds.clone(),
        );
        registry.register("appends", "Appends uploaded", metrics.appends.clone());
        registry.register(
            "upload_bytes",
            "Compressed bytes uploaded",
            metrics.upload_bytes.clone(),
        );
        registry.register("messages_sent", "Messages accepted", metrics.messages_sent.clone());
        registry.register("messages_refused", "Messages refused", metrics.messages_refused.clone());
        metrics
    }

    pub fn request(&self, route: &str, status: u16, elapsed: Duration) {
        let route = ("route", route.to_owned());
        self.requests.get_or_create(&vec![route.clone(), ("status", status.to_string())]).inc();
        self.request_seconds.get_or_create(&vec![route]).observe(elapsed.as_secs_f64());
    }

    pub fn query(&self, is_complete: bool, elapsed: Duration) {
        let labels = vec![("complete", is_complete.to_string())];
        self.query_seconds.get_or_create(&labels).observe(elapsed.as_secs_f64());
    }

    pub fn upload(&self, bytes: usize, receipts: &[Receipt]) {
        self.upload_bytes.inc_by(bytes as u64);
        for receipt in receipts {
            let outcome = match receipt {
                Receipt::Stored => "stored",
                Receipt::Elsewhere { .. } => "elsewhere",
                Receipt::Withheld => "withheld",
                Receipt::Refused { .. } => "refused",
            };
            self.appends.get_or_create(&vec![("outcome", outcome.into())]).inc();
        }
    }
}
