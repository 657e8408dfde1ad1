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
use crate::{Endpoint, network};

/// How many milliseconds a store that stops may spend on writing its last messages.
const LINGER: i32 = 200;

/// A standing demand store for the `zmq` transport, on a thread of its own. Dropping it stops it.
pub struct DemandStore {
    address: SocketAddr,
    stop: Option<oneshot::Sender<()>>,
    failure: watch::Receiver<Option<String>>,
    thread: Option<JoinHandle<()>>,
}

/// Why a store does not run.
#[derive(Debug, thiserror::Error)]
pub enum DemandStoreError {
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

impl DemandStore {
    /// Starts a store at `zmq` or `zmq://HOST:PORT`. The host `0.0.0.0` stands for every
    /// interface, and the port 0 for any that is free.
    pub fn bind(url: &str) -> Result<Self, DemandStoreError> {
        let (scheme, address) = url.trim().split_once("://").unwrap_or((url.trim(), ""));
        if !scheme.eq_ignore_ascii_case("zmq") {
            return Err(DemandStoreError::BadUrl("it must have the form zmq://HOST:PORT".into()));
        }
        let endpoint = Endpoint::parse(&format!("zmq://{address}"), true).and_then(check_endpoint);
        let endpoint = endpoint.map_err(DemandStoreError::BadUrl)?;
        network::address(&endpoint)
            .to_socket_addrs()
            .and_then(|addresses| Self::start(addresses.collect()))
            .map_err(|cause| DemandStoreError::Bind { label: endpoint.label(), cause })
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
    pub async fn failed(&self) -> DemandStoreError {
        let mut failure = self.failure.clone();
        let cause = failure.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone());
        DemandStoreError::Stopped(cause.unwrap_or_else(|| "its thread panicked".into()))
    }
}

impl Drop for DemandStore {
    fn drop(&mut self) {
        drop(self.stop.take());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// A store that a node starts for itself. It is served on that node's runtime, so that their frames
/// do not pass between threads. Other nodes expect it to end, and do not report that as a failure.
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

/// Refuses a URL that has more than a host and a port, and supplies those that are missing.
pub(super) fn check_endpoint(endpoint: Endpoint) -> Result<Endpoint, String> {
    let url = endpoint.url();
    if !url.username().is_empty() || url.password().is_some() || url.path().len() > 1 {
        return Err("it takes only a host and a port, as in zmq://127.0.0.1:5570".into());
    }
    endpoint.allow_parameters(&[])?;
    endpoint.or_default_address(5570)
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
