//! `rookery daemon`: continuous sync and mail. It keeps nothing that matters, so it may die at any moment.

mod evidence;
mod held;
mod lanes;
mod mail;
mod presence;
mod queue;
mod route;
mod scout;
mod socket;
mod upkeep;
mod waking;
mod watch;

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rookery_protocol::{Agent, ServerScope};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGINT, SIGTERM};

pub use held::notice as held_notice;
pub use mail::News;
pub use socket::{ask, ask_status, tell, tell_drained};

use self::mail::Mail;
use self::queue::Lane;
use self::route::Route;
use self::scout::Scout;
use crate::enrollment::Enrollment;
use crate::sync::Syncer;
use crate::{Result, gate, home, io_problem, terminal};

/// How often the daemon looks whether it, its enrollment or its rules have been replaced.
const SELF_CHECK: Duration = Duration::from_secs(3);

/// What the daemon says of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub version: String,
    /// Why nothing is being shipped to the team's server just now.
    pub stalled: Option<String>,
    /// Likewise for the personal server.
    pub local_stalled: Option<String>,
    /// Sources that keep failing, by key, with the cause. A few at most.
    pub failing: std::collections::BTreeMap<String, String>,
    /// Why changes are found by polling alone.
    pub unwatched: Option<String>,
}

impl Status {
    fn stalled_in(&mut self, scope: ServerScope) -> &mut Option<String> {
        match scope {
            ServerScope::Team => &mut self.stalled,
            ServerScope::Local => &mut self.local_stalled,
        }
    }
}

enum Signal {
    Changed(Agent, PathBuf),
    /// A hook fired, so look at this file. At the end of a turn, look for side files too.
    Flush {
        agent: Agent,
        transcript: Option<PathBuf>,
        thorough: bool,
    },
    /// Beliefs may be wrong: go over everything.
    Recheck,
    Stop,
}

struct Shared {
    routes: Vec<Route>,
    mail: Mail,
    status: Mutex<Status>,
    signals: mpsc::Sender<Signal>,
}

pub fn is_running() -> bool {
    ask_status().is_some()
}

/// Returns once the daemon has gone, or has had some seconds to.
pub fn stop() {
    let deadline = Instant::now() + Duration::from_secs(5);
    socket::ask_to_stop();
    while is_running() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn run() -> Result<()> {
    let program = std::env::current_exe().map_err(io_problem("find", Path::new("this program")))?;
    let settings = [
        program.clone(),
        Enrollment::path(ServerScope::Team)?,
        Enrollment::path(ServerScope::Local)?,
        gate::rules::path()?,
        gate::rules::pause_path()?,
    ];
    let versions = || {
        settings
            .each_ref()
            .map(|path| path.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec())))
    };
    let at_start = versions();
    let enrollment = Enrollment::load()?;
    let Some(_only_one) = claim()? else {
        terminal::note("Another daemon is running already.");
        return Ok(());
    };
    let (signals, inbox) = mpsc::channel();
    let status = Status {
        pid: std::process::id(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Status::default()
    };
    let mail = Mail::new(&enrollment)?;
    let routes = Route::all(enrollment);
    let shared = Arc::new(Shared { routes, mail, status: Mutex::new(status), signals });
    let listener = socket::listen()?;
    let urls: Vec<&str> = shared.routes.iter().map(|it| it.enrollment.url.as_str()).collect();
    log(&format!("syncing to {}", urls.join(" and ")));
    start_threads(&shared, listener)?;

    let mut scout = Scout::new(&shared)?;
    loop {
        if !scout.work_until(&inbox, Instant::now() + SELF_CHECK) {
            socket::remove();
            return Ok(());
        }
        if versions() != at_start {
            // If an upgrade has moved the program, this fails, and the service starts the new one.
            log("starting again, since the program or its settings changed");
            return Err(io_problem("start", &program)(
                std::process::Command::new(&program).arg("daemon").exec(),
            ));
        }
    }
}

fn start_threads(shared: &Arc<Shared>, listener: UnixListener) -> Result<()> {
    let mut trackers = Vec::new();
    for (at, Route { enrollment, .. }) in shared.routes.iter().enumerate() {
        // One client, so that a pause which the server asks of any thread binds them all.
        let client = enrollment.client()?;
        for lane in [Lane::Live, Lane::Backfill] {
            let syncer = Syncer::new(enrollment, client.clone())?;
            let shared = shared.clone();
            spawn(move || lanes::run(lane, syncer, &shared.routes[at], &shared));
        }
        let for_upkeep = shared.clone();
        let upkeep_client = client.clone();
        match enrollment.scope {
            ServerScope::Team => {
                spawn(move || upkeep::run(upkeep_client, &for_upkeep.routes[at], &for_upkeep));
                let client = client.clone();
                let shared = shared.clone();
                spawn(move || waking::run(&client, &shared.routes[at].enrollment, &shared.mail));
            }
            ServerScope::Local => spawn(upkeep::keep_personal_server),
        }
        let (events, heard) = mpsc::channel();
        let tracker = presence::Tracker::new(enrollment, client)?;
        let shared = shared.clone();
        let is_team = enrollment.scope == ServerScope::Team;
        spawn(move || tracker.run(&heard, is_team.then_some(&shared.mail)));
        trackers.push(events);
    }
    let for_socket = shared.clone();
    spawn(move || socket::serve(&listener, &for_socket, &trackers));
    let mut ends = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])
        .map_err(io_problem("catch", Path::new("signals")))?;
    let shared = shared.clone();
    spawn(move || ends.forever().for_each(|_| drop(shared.signals.send(Signal::Stop))));
    Ok(())
}

/// A daemon that lacks one of its threads would look well and do nothing, so it ends instead.
fn spawn(work: impl FnOnce() + Send + 'static) {
    std::thread::spawn(|| {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err() {
            std::process::exit(1);
        }
    });
}

fn claim() -> Result<Option<File>> {
    let folder = home::state_folder()?;
    home::create_folder(&folder)?;
    let path = folder.join("daemon.lock");
    let lock = File::create(&path).map_err(io_problem("lock", &path))?;
    Ok(lock.try_lock().is_ok().then_some(lock))
}

fn log(line: &str) {
    terminal::note(&format!(
        "{:.0} {}",
        jiff::Timestamp::now(),
        rookery_protocol::text::visible(line)
    ));
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// 1, 2, 4 ... seconds, up to `longest`.
fn backoff(failures: u32, longest: u64) -> Duration {
    Duration::from_secs((1 << failures.saturating_sub(1).min(20)).min(longest))
}
