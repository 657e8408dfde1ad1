//! A broker that consists of several servers, of which a node may use any one.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dmf_core::agent::{ITransportAgent, Membership, Transport, TransportError};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::{Endpoint, OpenResult};

/// A server that has not accepted the node after this time gets the next one as a competitor.
const HEAD_START: Duration = Duration::from_secs(1);

pub(crate) struct Cluster {
    servers: Vec<Arc<dyn Transport>>,
}

impl Cluster {
    /// Opens each host of a URL. One host alone needs no cluster.
    pub fn open(endpoint: Endpoint, open_server: fn(Endpoint) -> OpenResult) -> OpenResult {
        let servers = endpoint.each_host().into_iter().map(open_server);
        let mut servers = servers.collect::<Result<Vec<_>, _>>()?;
        Ok(if servers.len() == 1 { servers.remove(0) } else { Arc::new(Self { servers }) })
    }

    /// One error for all the servers. A refusal says most, since that server is up.
    fn explain(&self, failures: Vec<TransportError>) -> TransportError {
        let (mut causes, mut advice) = (Vec::new(), String::new());
        for failure in failures {
            let TransportError::Unreachable { label, cause, remedy } = failure else {
                return failure;
            };
            causes.push(format!("{}: {cause}", split_label(&label).1));
            advice = remedy;
        }
        causes.sort();
        TransportError::Unreachable {
            label: self.label(),
            cause: causes.join("; "),
            remedy: advice,
        }
    }
}

/// The scheme, the host with its port, and the path of a server's label.
fn split_label(label: &str) -> (&str, &str, &str) {
    let (scheme, rest) = label.split_once("://").unwrap_or_default();
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    (scheme, host, path)
}

#[async_trait]
impl Transport for Cluster {
    fn label(&self) -> String {
        let labels: Vec<_> = self.servers.iter().map(|server| server.label()).collect();
        let hosts: Vec<_> = labels.iter().map(|label| split_label(label).1).collect();
        let (scheme, _, path) = split_label(&labels[0]);
        format!("{scheme}://{}{path}", hosts.join(","))
    }

    /// Tries the servers in their order, and keeps the first that accepts the node.
    async fn connect(
        &self,
        member: &Membership,
    ) -> Result<Box<dyn ITransportAgent>, TransportError> {
        let mut untried = self.servers.iter();
        let (mut attempts, mut failures) = (FuturesUnordered::new(), Vec::new());
        loop {
            attempts.extend(untried.next().map(|server| server.connect(member)));
            match tokio::time::timeout(HEAD_START, attempts.next()).await {
                Ok(Some(Ok(agent))) => return Ok(agent),
                Ok(Some(Err(failure))) => failures.push(failure),
                Ok(None) => return Err(self.explain(failures)),
                Err(_) => {}
            }
        }
    }
}
