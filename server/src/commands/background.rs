//! Everything that a server does beside answering requests.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::app::App;
use crate::archive::tidy;
use crate::db::{Listener, Notification};
use crate::error::Result;
use crate::identity::{orgs, throttle};
use crate::ids::{OrgId, random};
use crate::network::Acme;
use crate::queue::workers::{Holder, Workers};
use crate::queue::{self, Reparse};
use crate::{access, bus, erasure, indexing, policy, semantic};

const SIX_HOURS: u64 = 6 * 3600;

pub struct Background(JoinSet<()>);

impl Background {
    pub async fn start(app: &App, parse_workers: usize, first_retry: Duration) -> Result<Self> {
        let holder = if app.db.is_pooled() {
            Holder::UNLOCKED
        } else {
            Holder(i64::from_le_bytes(random()?))
        };
        let listener = listen(app, holder).await?;
        let workers = Workers::new(app.clone(), holder, first_retry);
        let mut tasks = Self(JoinSet::new());
        for _ in 0..parse_workers {
            let workers = workers.clone();
            tasks.on_own_thread(app, async move || workers.work().await);
        }
        for lane in 0..indexing::LANES {
            let own = app.clone();
            tasks.on_own_thread(app, async move || indexing::follow(own, lane).await);
        }
        tasks.0.spawn(
            app.stopping
                .clone()
                .run_until_cancelled_owned(relay(app.clone(), holder, listener))
                .map(drop),
        );
        let embedding = semantic::follow(app.clone());
        tasks.0.spawn(app.stopping.clone().run_until_cancelled_owned(embedding).map(drop));
        tasks.every(app, 5, "tending leases", move |_| {
            let workers = workers.clone();
            async move { workers.tend_leases().await }
        });
        tasks.every(app, 5, "checking indexes", |app| async move {
            app.indexes.nudge_those_behind(&app.background_db).await
        });
        tasks.every(app, 1, "recording reads", |app| async move {
            app.reads.flush(&app.background_db).await
        });
        tasks.every(app, 1, "tending messages", |app| async move { bus::upkeep::tend(&app).await });
        tasks.every(app, 0, "erasing", erase);
        tasks.every(app, 1, "recording changes of access", |app| async move {
            access::record::flush_all(&app.background_db, &app.objects).await
        });
        tasks.every(app, 60, "forgetting old guesses", |app| async move {
            throttle::forget_old(&app.background_db).await
        });
        tasks.every(app, 60, "sweeping deleted organizations", |app| async move {
            erasure::organization::sweep(&app.background_db, &app.objects).await
        });
        tasks.every(app, SIX_HOURS, "saving the server's keys", |app| async move {
            access::keys::save(&app.background_db, &app.objects).await
        });
        tasks.every(app, SIX_HOURS, "encrypting old masks", |app| async move {
            crate::masks::encrypt_old(&app).await
        });
        tasks.for_each_org(app, 60, "applying retention", apply_retention);
        tasks.for_each_org(app, 60, "compacting the archive", compact);
        tasks.for_each_org(app, SIX_HOURS, "sweeping the archive", sweep);
        tasks.for_each_org(app, SIX_HOURS, "queueing outdated sessions", reparse_outdated);
        Ok(tasks)
    }

    pub fn renew_certificate(&mut self, app: &App, acme: Arc<Acme>) {
        self.every(app, 2, "tending the certificate", move |_| {
            let acme = acme.clone();
            async move { acme.tend().await }
        });
    }

    pub fn check_indexes(&mut self, app: &App, pause: Duration) {
        self.every(app, 0, "reading indexes through", move |app| async move {
            sleep(pause).await;
            let threads = app.ingest.threads.clone();
            Ok(threads.spawn_blocking(move || app.indexes.check_all()).await?)
        });
    }

    /// For work that computes in line, and would otherwise stall requests.
    fn on_own_thread(&mut self, app: &App, work: impl AsyncFnOnce() + Send + 'static) {
        let run = || tokio::runtime::Handle::current().block_on(work());
        self.0.spawn_blocking_on(run, &app.ingest.threads);
    }

    /// Runs a duty now, and again after each pause; sooner after a failure.
    fn every<Duty>(
        &mut self,
        app: &App,
        seconds: u64,
        name: &'static str,
        duty: impl Fn(App) -> Duty + Send + 'static,
    ) where
        Duty: Future<Output = Result<()>> + Send,
    {
        let app = app.clone();
        self.0.spawn(
            app.stopping
                .clone()
                .run_until_cancelled_owned(async move {
                    loop {
                        let outcome = duty(app.clone()).await;
                        let failed = outcome
                            .inspect_err(|error| tracing::warn!(%error, "{name} failed"))
                            .is_err();
                        sleep(Duration::from_secs(if failed {
                            seconds.clamp(1, 60)
                        } else {
                            seconds
                        }))
                        .await;
                    }
                })
                .map(|_: Option<()>| ()),
        );
    }

    /// Like `every`, once for each organization. One that fails does not hold up the others.
    fn for_each_org<Duty>(
        &mut self,
        app: &App,
        seconds: u64,
        name: &'static str,
        duty: fn(App, OrgId) -> Duty,
    ) where
        Duty: Future<Output = Result<()>> + Send + 'static,
    {
        self.every(app, seconds, name, move |app| async move {
            let mut outcome = Ok(());
            for org in orgs::all(&app.background_db).await? {
                let done = duty(app.clone(), org).await;
                let log =
                    |error: &_| tracing::warn!(%org, %error, "{name} failed for an organization");
                outcome = outcome.and(done.inspect_err(log));
            }
            outcome
        });
    }

    /// Waits for the work in hand, once the server is stopping.
    pub async fn finish(mut self, timeout: Duration) {
        let _ =
            tokio::time::timeout(timeout, async { while self.0.join_next().await.is_some() {} })
                .await;
    }
}

/// This connection's lock is what tells other servers that this one lives.
async fn listen(app: &App, holder: Holder) -> Result<Listener> {
    let channels =
        [queue::CHANNEL, indexing::CHANNEL, policy::CHANNEL, erasure::CHANNEL, bus::CHANNEL];
    Listener::open(&app.db, &channels, holder.0).await
}

/// Passes PostgreSQL's notifications on to the parts that wait for them.
async fn relay(app: App, holder: Holder, mut listener: Listener) {
    loop {
        while let Some(notifications) = listener.receive().await {
            notifications.iter().for_each(|notification| dispatch(&app, notification));
        }
        drop(listener);
        listener = loop {
            sleep(Duration::from_millis(500)).await;
            if let Ok(listener) = listen(&app, holder).await {
                break listener;
            }
        };
        app.hub.tell_all();
    }
}

fn dispatch(app: &App, Notification { channel, payload }: &Notification) {
    match (channel.as_str(), payload.parse()) {
        (indexing::CHANNEL, Ok(org)) => {
            app.indexes.nudge(OrgId(org));
            app.semantic.iter().for_each(|semantic| semantic.nudged.notify_one());
        }
        (bus::CHANNEL, Ok(id)) => app.hub.tell(id),
        (policy::CHANNEL, _) => app.policy_changed.send_replace(()),
        (erasure::CHANNEL, _) => app.erasure_wanted.notify_one(),
        _ => app.jobs_changed.send_replace(()),
    }
}

async fn erase(app: App) -> Result<()> {
    erasure::job::run_pending(&app).await?;
    let _ = timeout(Duration::from_secs(10), app.erasure_wanted.notified()).await;
    Ok(())
}

/// A policy that awaits review may be an old one, which would erase what the last one kept.
async fn apply_retention(app: App, org: OrgId) -> Result<()> {
    if app.closed_orgs.check(&app.background_db, org).await?.is_some() {
        return Ok(());
    }
    erasure::whatever_is_due(&app.background_db, org).await
}

async fn compact(app: App, org: OrgId) -> Result<()> {
    tidy::prune(&app.background_db, &app.objects, org).await?;
    tidy::compact(&app.background_db, &app.objects, org).await
}

async fn sweep(app: App, org: OrgId) -> Result<()> {
    bus::upkeep::forget_old(&app.background_db, org).await?;
    let model = app.semantic.as_ref().map(|semantic| semantic.models.id);
    semantic::store::drop_unused(&app.background_db, org, model).await?;
    tidy::sweep(&app.background_db, &app.objects, org).await?;
    access::record::compact(&app.background_db, &app.objects, org).await
}

async fn reparse_outdated(app: App, org: OrgId) -> Result<()> {
    queue::reparse(&app.background_db, org, Reparse::Outdated).await?;
    crate::masks::apply_newer_rules(&app.background_db, org).await
}
