//! The same round trips with a middleware's client crate alone, which shows what gipsy adds.
//!
//! Each message is one payload, without sealing, acknowledgement or recovery. Threads of the
//! trial's process stand in for workers, each with a connection of its own, and send back what
//! they get.

#[cfg(feature = "amqp")]
mod amqp;
mod local;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "zmq")]
mod zmq;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use url::Url;

use super::calls::Payload;
use super::{Context, Outcome, Port, TrialError};

/// The most messages, and the most bytes, that are outstanding.
const WINDOW: usize = 1024;
const WINDOW_BYTES: usize = 32 << 20;

type Messages = Vec<Vec<u8>>;
type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Sender = Box<dyn FnMut(Messages) -> Fallible<()> + Send>;
/// Returns the messages that come within a [`GLANCE`](super::GLANCE).
type Receiver = Box<dyn FnMut() -> Fallible<Messages> + Send>;
/// A generator and its workers.
type Ends = (End, Vec<End>);

/// One party's connections.
struct End {
    send: Sender,
    receive: Receiver,
}

/// A bare client.
struct Client {
    /// The scheme of the URLs that it can use. None has TLS.
    scheme: &'static str,
    /// Connects a generator, and then this many workers.
    connect: fn(&Context, &Url, usize) -> Fallible<Ends>,
    /// Asks a broker for its product and version.
    version: fn(&Url) -> Fallible<String>,
}

const CLIENTS: &[Client] = &[
    local::CLIENT,
    #[cfg(feature = "amqp")]
    amqp::CLIENT,
    #[cfg(feature = "redis")]
    redis::CLIENT,
    #[cfg(feature = "zmq")]
    zmq::CLIENT,
];

fn client(scheme: &str) -> Option<&'static Client> {
    CLIENTS.iter().find(|client| client.scheme == scheme)
}

/// Whether there is a bare client for URLs with this scheme.
pub fn exists(scheme: &str) -> bool {
    client(scheme).is_some()
}

/// The product and version of the broker at a URL, if it tells.
pub fn broker_version(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    (client(url.scheme())?.version)(&url).ok()
}

fn window(context: &Context) -> usize {
    WINDOW.min(WINDOW_BYTES / context.task.cell.payload_bytes.unwrap_or(1) as usize)
}

pub struct Raw {
    window: usize,
    payload: Payload,
    send: Mutex<Sender>,
    receive: Mutex<Receiver>,
    workers: Mutex<Vec<JoinHandle<Fallible<()>>>>,
    stop: Arc<AtomicBool>,
}

impl Raw {
    pub(super) fn start(context: &Context) -> Outcome<Self> {
        let url = Url::parse(&context.task.url).map_err(io::Error::other)?;
        let client =
            client(url.scheme()).ok_or_else(|| io::Error::other("it has no bare client"))?;
        let connected = (client.connect)(context, &url, context.task.cell.workers as usize);
        let (generator, workers) = connected.map_err(io::Error::other)?;
        let stop = Arc::new(AtomicBool::new(false));
        let echo = |mut end: End| {
            let stop = stop.clone();
            thread::spawn(move || {
                while !stop.load(Relaxed) {
                    (end.send)((end.receive)()?)?;
                }
                Ok(())
            })
        };
        Ok(Self {
            window: window(context),
            payload: Payload::new(&context.task.cell),
            send: generator.send.into(),
            receive: generator.receive.into(),
            workers: Mutex::new(workers.into_iter().map(echo).collect()),
            stop,
        })
    }
}

impl Port for Raw {
    fn window(&self) -> usize {
        self.window
    }

    fn send(&self, numbers: Range<u64>) -> Outcome<()> {
        let messages = numbers.map(|number| self.payload.message(number)).collect();
        Ok(self.send.lock().expect("no sender panics")(messages).map_err(io::Error::other)?)
    }

    fn receive(&self) -> Outcome<Vec<u64>> {
        let messages =
            self.receive.lock().expect("no receiver panics")().map_err(io::Error::other)?;
        if messages.is_empty() {
            let mut workers = self.workers.lock().expect("no receiver panics");
            for worker in workers.extract_if(.., |worker| worker.is_finished()) {
                worker.join().expect("no worker panics").map_err(io::Error::other)?;
            }
        }
        let numbers = messages.iter().map(|message| self.payload.number(message));
        numbers
            .collect::<Option<_>>()
            .ok_or_else(|| TrialError::Wrong("a message came back changed".into()))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}
