//! Starts a node's tasks, and ends them.

use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;
use tracing::warn;

use super::connection::Connection;
use super::generator::Generator;
use super::links::Links;
use super::node::Node;
use super::settings::Fleet;
use super::shared::Shared;
use super::timing::EXPIRY;
use super::worker::Worker;
use crate::agent::{Membership, NodeId, TransportError};
use crate::key::{FleetKey, KeyError};
use crate::wire::Sealer;

/// Why a fleet cannot be joined.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// No transport answers. This is the error of the last to fail; the others have been logged.
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// A transport is remote, and there is no key.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// The list of transports is empty.
    #[error("no transport was given")]
    NoTransport,
}

/// A node whose tasks run. Dropping it closes the node, without waiting.
pub struct Running {
    shared: Arc<Shared>,
    tasks: TaskTracker,
}

pub fn identity(fixed: Option<NodeId>) -> NodeId {
    fixed.unwrap_or_else(NodeId::random)
}

impl Running {
    /// Returns as soon as one transport is connected. The others keep trying.
    pub async fn start(
        fleet: &Fleet,
        node: NodeId,
        generator: Generator,
        worker: Worker,
    ) -> Result<Self, ConnectError> {
        let key = match &fleet.key {
            None if fleet.transports.iter().any(|one| one.is_remote()) => Some(FleetKey::load()?),
            key => key.clone(),
        };
        let links = Links::new(node, fleet.transports.iter().map(|one| one.label()));
        let shared = Arc::new(Shared::new(Node::new(links, generator, worker)));
        let running = Self { shared: shared.clone(), tasks: TaskTracker::new() };
        let (first, mut attempts) = mpsc::unbounded_channel();
        for (link, transport) in fleet.transports.iter().enumerate() {
            let key = key.as_ref().filter(|_| transport.is_remote());
            let connection = Connection {
                shared: shared.clone(),
                link,
                transport: transport.clone(),
                member: Membership { node, durable: fleet.durable, expiry: EXPIRY },
                sealer: Sealer::new(node, &fleet.name, key),
            };
            running.tasks.spawn(connection.run(first.clone()));
        }
        drop(first);
        running.tasks.spawn(async move { shared.keep_time().await });

        let mut untried = fleet.transports.len();
        loop {
            untried = untried.saturating_sub(1);
            match attempts.recv().await.ok_or(ConnectError::NoTransport)? {
                Ok(()) => break,
                Err(error) if untried == 0 => return Err(error.into()),
                Err(error) => warn!("{error}"),
            }
        }
        running.tasks.spawn(async move {
            while let Some(attempt) = attempts.recv().await {
                attempt.unwrap_or_else(|error| warn!("{error}"));
            }
        });
        running.tasks.close();
        Ok(running)
    }

    pub async fn close(&self) {
        self.shared.close();
        self.tasks.wait().await;
    }
}

impl Deref for Running {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.shared.close();
    }
}
