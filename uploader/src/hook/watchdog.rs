//! Runs a hook's work within its time limit, and collects what went wrong for the log.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use rookery_protocol::{Agent, Code, Problem};

use crate::hook_log::{FailureKind, HookFailure};

/// What a hook is doing, which is what it was waiting for if its time runs out.
#[derive(Clone, Copy, Default)]
pub enum Stage {
    #[default]
    Input,
    Files,
    Daemon,
    Server,
    /// The upload goes on without the hook, so to stop waiting for it is no failure.
    LastUpload,
}

#[derive(Default)]
struct State {
    stage: Stage,
    event: Option<String>,
    failures: Vec<(FailureKind, String)>,
    panic_location: Option<String>,
}

/// Clones share one record.
#[derive(Clone, Default)]
pub struct Watchdog(Arc<Mutex<State>>);

impl Watchdog {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn enter(&self, stage: Stage) {
        self.state().stage = stage;
    }

    /// Anything but a short word is left out, because it could be any text.
    pub fn set_event(&self, name: &str) {
        let is_word = name.len() <= 24 && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        self.state().event = is_word.then(|| name.into());
    }

    pub fn fail(&self, kind: FailureKind, detail: impl Into<String>) {
        let failure = (kind, detail.into());
        let mut state = self.state();
        if !state.failures.contains(&failure) {
            state.failures.push(failure);
        }
    }

    /// Notes the problem, unless it is a pause or a credential that may not use messages. The
    /// person chose both of those.
    pub fn check<T>(&self, result: Result<T, Problem>) -> Option<T> {
        let note = |problem: Problem| match problem.code {
            Code::Paused | Code::Forbidden => {}
            Code::Io | Code::BadConfiguration | Code::NotEnrolled => {
                self.fail(FailureKind::Device, problem.detail)
            }
            _ => self.fail(FailureKind::Server, problem.detail),
        };
        result.map_err(note).ok()
    }

    /// Keeps panics quiet, and notes only where they happen. Their messages may quote the input.
    pub fn catch_panics(&self) {
        let watchdog = self.clone();
        std::panic::set_hook(Box::new(move |panic| {
            if let Some(location) = panic.location() {
                watchdog.state().panic_location.get_or_insert(location.to_string());
            }
        }));
    }

    /// Returns when the work ends or its time is up.
    pub fn run(&self, timeout: Duration, work: impl FnOnce(&Self) + Send + 'static) {
        let (finished, done) = mpsc::channel();
        let watchdog = self.clone();
        let spawned = std::thread::Builder::new().spawn(move || {
            work(&watchdog);
            finished.send(())
        });
        match (spawned, done.recv_timeout(timeout)) {
            (Err(error), _) => {
                self.fail(FailureKind::Device, format!("cannot start a thread: {error}"))
            }
            (_, Ok(())) => {}
            (_, Err(RecvTimeoutError::Timeout)) => self.time_out(timeout),
            (_, Err(RecvTimeoutError::Disconnected)) => {
                let place = self.state().panic_location.take().map(|place| format!(" at {place}"));
                self.fail(FailureKind::Panic, format!("it panicked{}", place.unwrap_or_default()));
            }
        }
    }

    fn time_out(&self, timeout: Duration) {
        let awaited = match self.state().stage {
            Stage::Input => "the end of its input",
            Stage::Files => "this device's files",
            Stage::Daemon => "the daemon",
            Stage::Server => "the server",
            Stage::LastUpload => return,
        };
        let detail = format!("it gave up after {} ms, waiting for {awaited}", timeout.as_millis());
        self.fail(FailureKind::Timeout, detail);
    }

    pub fn take_failures(&self, agent: Option<Agent>) -> Vec<HookFailure> {
        let State { event, failures, .. } = std::mem::take(&mut *self.state());
        let entry = |(kind, detail)| HookFailure {
            at: Timestamp::now(),
            agent,
            event: event.clone(),
            kind,
            detail,
        };
        failures.into_iter().map(entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_noted_without_its_message() {
        let watchdog = Watchdog::default();
        watchdog.run(Duration::from_secs(60), |watchdog| {
            watchdog.set_event("Stop");
            panic!("a prompt")
        });
        let failures = watchdog.take_failures(None);
        let [HookFailure { kind, event, detail, .. }] = &failures[..] else { panic!("not one") };
        assert_eq!(*kind, FailureKind::Panic);
        assert_eq!(event.as_deref(), Some("Stop"));
        assert_eq!(detail, "it panicked");
    }
}
