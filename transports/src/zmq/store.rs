//! The demand store: a broker in memory, served on a ROUTER socket by a thread of its own.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::thread::{self, JoinHandle};

use dmf_core::memory::MemoryTransport;
use tokio::sync::{oneshot, watch};

use super::router::Router;
use super::socket::{self, Socket};
use super::{MIDDLEWARE, checked};
use crate::network;

/// How many milliseconds a store that stops may spend on writing what it owes.
const LINGER: i32 = 200;

/// A running demand store for the `zmq` transport. Dropping it stops it.
pub struct Store {
    address: SocketAddr,
    broker: MemoryTransport,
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
            .and_then(|addresses| Self::bind_first(addresses.collect(), false))
            .map_err(|cause| StoreError::Bind { label: endpoint.label(), cause })
    }

    /// Starts a store at the first of a name's addresses, IPv4 if it has one. Trying the others
    /// would let two runs that start together host one store each. The end of one that is `hosted`
    /// is no news to its nodes.
    pub(super) fn bind_first(addresses: Vec<SocketAddr>, hosted: bool) -> io::Result<Self> {
        let address = addresses.into_iter().min().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let (socket, endpoint) = socket::for_tcp(&zmq::Context::new(), zmq::ROUTER, address)?;
        socket.set_linger(LINGER)?;
        socket.set_router_mandatory(true)?;
        // Credit and the dispatcher's window bound what waits for a node, and heartbeats how long.
        socket.set_sndhwm(0)?;
        socket.bind(&endpoint)?;
        let bound = socket.get_last_endpoint()?.unwrap_or_default();
        let address = bound.trim_start_matches("tcp://").parse().map_err(io::Error::other)?;

        let broker = MemoryTransport::default();
        let served = broker.clone();
        let (stop, stopped) = oneshot::channel();
        let (report, failure) = watch::channel(None);
        let thread = thread::Builder::new().name("gipsy-store".into()).spawn(move || {
            let serve =
                async { Router::new(Socket::new(socket)?, served, hosted).serve(stopped).await };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            if let Err(error) = runtime.and_then(|runtime| runtime.block_on(serve)) {
                report.send_replace(Some(error.to_string()));
            }
        })?;
        Ok(Self { address, broker, stop: Some(stop), failure, thread: Some(thread) })
    }

    pub(super) fn broker(&self) -> &MemoryTransport {
        &self.broker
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
