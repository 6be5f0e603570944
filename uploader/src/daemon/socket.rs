//! How hooks and commands reach the daemon: one line of JSON each way, on a private socket.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::time::Duration;

use rookery_protocol::Code;
use rookery_protocol::bus::delivery::Ticket;
use rookery_protocol::presence::Presence;
use serde::{Deserialize, Serialize};

use super::mail::News;
use super::{Shared, Signal, Status, lock};
use crate::hook::Event;
use crate::{Result, home, io_problem};

/// Under the shortest limit among systems.
const MAX_PATH: usize = 100;
const MAX_LINE: u64 = 64 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Hook(Event),
    /// The same, from a hook that could deliver. The answer is [`News`].
    Ask(Event),
    /// The session has nothing more to take for these.
    Drained(Event, Vec<Ticket>),
    Status,
    Stop,
}

/// In the state folder, or in a folder of this user's under `/tmp` if that path is too long.
fn path() -> Result<PathBuf> {
    let own = home::state_folder()?.join("daemon.sock");
    if own.as_os_str().len() <= MAX_PATH {
        return Ok(own);
    }
    let name = blake3::hash(own.as_os_str().as_encoded_bytes()).to_hex();
    Ok(format!("/tmp/rookery-{}/{}.sock", rustix::process::geteuid().as_raw(), &name[..16]).into())
}

/// Someone else could have made the folder in `/tmp` first.
fn is_ours(path: &Path) -> bool {
    let folder = path.parent().and_then(|folder| folder.metadata().ok());
    folder
        .is_some_and(|it| it.uid() == rustix::process::geteuid().as_raw() && it.mode() & 0o022 == 0)
}

fn send(request: &Request) -> Option<UnixStream> {
    let mut stream = UnixStream::connect(path().ok().filter(|path| is_ours(path))?).ok()?;
    stream.write_all(format!("{}\n", serde_json::to_string(request).ok()?).as_bytes()).ok()?;
    Some(stream)
}

fn receive<T: serde::de::DeserializeOwned>(stream: &UnixStream, timeout: Duration) -> Option<T> {
    // Some systems refuse this once the other side has written its line and gone.
    let _ = stream.set_read_timeout(Some(timeout));
    let mut line = String::new();
    BufReader::new(stream.take(MAX_LINE)).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// Whether a daemon took the event.
pub fn tell(event: &Event) -> bool {
    send(&Request::Hook(event.clone())).is_some()
}

/// `None` if no daemon took the event. One that takes it and is slow to answer has no news.
pub fn ask(event: &Event) -> Option<News> {
    Some(
        receive(&send(&Request::Ask(event.clone()))?, Duration::from_millis(500))
            .unwrap_or_default(),
    )
}

pub fn tell_drained(event: &Event, tickets: Vec<Ticket>) {
    send(&Request::Drained(event.clone(), tickets));
}

pub fn ask_status() -> Option<Status> {
    receive(&send(&Request::Status)?, Duration::from_secs(3))
}

pub fn ask_to_stop() {
    send(&Request::Stop);
}

pub fn remove() {
    let _ = path().map(std::fs::remove_file);
}

/// Only for the holder of the daemon's lock, since it replaces the socket that is there.
pub fn listen() -> Result<UnixListener> {
    let path = path()?;
    path.parent().map(home::create_folder).transpose()?;
    if !is_ours(&path) {
        let detail = format!("others can write to the folder of {}", path.display());
        return Err(Code::BadConfiguration.because(detail, "make it yours alone with `chmod 700`"));
    }
    remove();
    UnixListener::bind(&path).map_err(io_problem("listen on", &path))
}

pub fn serve(listener: &UnixListener, shared: &Shared, trackers: &[Sender<Event>]) {
    let hear = |event: Event| {
        let thorough = event.is_boundary && event.presence != Some(Presence::Busy);
        trackers.iter().for_each(|tracker| drop(tracker.send(event.clone())));
        let Event { agent, transcript, .. } = event;
        let _ = shared.signals.send(Signal::Flush { agent, transcript, thorough });
    };
    for mut stream in listener.incoming().flatten() {
        match receive(&stream, Duration::from_millis(200)) {
            Some(Request::Hook(event)) => hear(event),
            Some(Request::Ask(event)) => {
                let news = serde_json::to_string(&shared.mail.news_for(&event)).unwrap_or_default();
                let _ = stream.write_all(format!("{news}\n").as_bytes());
                hear(event);
            }
            Some(Request::Drained(event, tickets)) => shared.mail.drain(&event, &tickets),
            Some(Request::Status) => {
                let status = serde_json::to_string(&*lock(&shared.status)).unwrap_or_default();
                let _ = writeln!(stream, "{status}");
            }
            Some(Request::Stop) => drop(shared.signals.send(Signal::Stop)),
            None => {}
        }
    }
}
