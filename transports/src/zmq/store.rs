//! The demand store: a broker in memory, served on a ROUTER socket.

use std::future::poll_fn;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;
use std::thread::{self, JoinHandle};

use dmf_core::memory::MemoryTransport;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;

use super::router::Router;
use super::socket::{self, Socket};
use super::{MIDDLEWARE, checked};
use crate::network;

/// How many milliseconds a store that stops may spend on writing what it owes.
const LINGER: i32 = 200;

/// A standing demand store for the `zmq` transport, on a thread of its own. Dropping it stops it.
pub struct Store {
    address: SocketAddr,
    stop: Option<oneshot::Sender<()>>,
    failure: watch::Receiver<Option<String>>,
    thread: Option<JoinHandle<()>>,
}

/// Why a store does not run.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The text is not a `zmq` URL.
    #[error("cannot use this URL for a store: {0}")]
    BadUrl(String),
    /// The address is taken, or is not one of this machine's.
    #[error("cannot listen at {label}: {cause}")]
    Bind {
        /// The URL.
        label: String,
        /// What went wrong.
        cause: io::Error,
    },
    /// Its socket failed.
    #[error("the store stopped: {0}")]
    Stopped(String),
}

impl Store {
    /// Starts a store at `zmq` or `zmq://HOST:PORT`. The host `0.0.0.0` stands for every
    /// interface, and the port 0 for any that is free.
    pub fn bind(url: &str) -> Result<Self, StoreError> {
        if !url.trim().split("://").next().is_some_and(|it| it.eq_ignore_ascii_case("zmq")) {
            return Err(StoreError::BadUrl("it must have the form zmq://HOST:PORT".into()));
        }
        let endpoint = MIDDLEWARE.endpoint(url, true).and_then(checked);
        let endpoint = endpoint.map_err(StoreError::BadUrl)?;
        network::address(&endpoint)
            .to_socket_addrs()
            .and_then(|addresses| Self::start(addresses.collect()))
            .map_err(|cause| StoreError::Bind { label: endpoint.label(), cause })
    }

    fn start(addresses: Vec<SocketAddr>) -> io::Result<Self> {
        let (socket, address) = listen(addresses)?;
        let (stop, stopped) = oneshot::channel();
        let (report, failure) = watch::channel(None);
        let thread = thread::Builder::new().name("gipsy-store".into()).spawn(move || {
            let serve = async {
                let router = Router::new(Socket::new(socket)?, MemoryTransport::default(), false);
                tokio::select! {
                    Err(error) = router.serve() => Err(error),
                    _ = stopped => Ok(()),
                }
            };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            if let Err(error) = runtime.and_then(|runtime| runtime.block_on(serve)) {
                report.send_replace(Some(error.to_string()));
            }
        })?;
        Ok(Self { address, stop: Some(stop), failure, thread: Some(thread) })
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        format!("zmq://{}", self.address)
    }

    /// Waits for as long as the store works.
    pub async fn failed(&self) -> StoreError {
        let mut failure = self.failure.clone();
        let cause = failure.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone());
        StoreError::Stopped(cause.unwrap_or_else(|| "its thread panicked".into()))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        drop(self.stop.take());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// A store that a node starts for itself. It is served on that node's runtime, so that their frames
/// do not pass between threads. Its end is no news to other nodes.
pub(super) struct HostedStore {
    pub broker: MemoryTransport,
    /// Held here as well as by the task, so that dropping the store frees its port at once.
    serving: Arc<Mutex<Option<BoxFuture<'static, ()>>>>,
    task: AbortHandle,
}

impl HostedStore {
    pub fn start(addresses: Vec<SocketAddr>) -> io::Result<Self> {
        let (socket, address) = listen(addresses)?;
        let broker = MemoryTransport::default();
        let router = Router::new(Socket::new(socket)?, broker.clone(), true);
        let serve = router.serve().map(move |Err(error)| {
            tracing::warn!("the store at zmq://{address} stopped: {error}");
        });
        let serving = Arc::new(Mutex::new(Some(serve.boxed())));
        let shared = serving.clone();
        let task = tokio::spawn(poll_fn(move |context| {
            let mut serve = shared.lock().unwrap_or_else(PoisonError::into_inner);
            serve.as_mut().map_or(Poll::Ready(()), |serve| serve.poll_unpin(context))
        }));
        Ok(Self { broker, serving, task: task.abort_handle() })
    }
}

impl Drop for HostedStore {
    fn drop(&mut self) {
        self.task.abort();
        self.serving.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// Binds the first of a name's addresses, IPv4 if it has one. Trying the others would let two runs
/// that start together host one store each.
fn listen(addresses: Vec<SocketAddr>) -> io::Result<(zmq::Socket, SocketAddr)> {
    let address = addresses.into_iter().min().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let (socket, endpoint) = socket::for_tcp(&zmq::Context::new(), zmq::ROUTER, address)?;
    socket.set_linger(LINGER)?;
    socket.set_router_mandatory(true)?;
    // Credit and the dispatcher's window bound what waits for a node, and heartbeats how long.
    socket.set_sndhwm(0)?;
    socket.bind(&endpoint)?;
    let bound = socket.get_last_endpoint()?.unwrap_or_default();
    let address = bound.trim_start_matches("tcp://").parse().map_err(io::Error::other)?;
    Ok((socket, address))
}
