//! `amqp`: RabbitMQ, through lapin.
//!
//! An agent publishes on one connection and does all else on another, because a broker short of
//! memory or disk stops reading from every connection that publishes.

mod client;
mod consumer;
mod names;
mod publisher;
mod subscription;
mod topology;

use std::sync::Arc;

use async_trait::async_trait;
use dmf_core::agent::{ITransportAgent, Membership, Transport, TransportError};
use lapin::protocol::{AMQPErrorKind, AMQPHardError};
use lapin::tcp::{AsyncTcpStream, RustlsConnector};
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Connection, ConnectionProperties, ErrorKind};

use crate::network::cluster::Cluster;
use crate::network::{self, AgentTasks, ConnectFailure, tls};
use crate::{Endpoint, Middleware, OpenResult};

pub(crate) const MIDDLEWARE: Middleware = Middleware {
    name: "amqp",
    other_schemes: &["amqps"],
    default_url: "amqp://127.0.0.1:5672",
    description: "RabbitMQ queues",
    self_hosted: false,
    open,
};

const REMEDY: &str = "start RabbitMQ there (`sudo apt-get install rabbitmq-server`, or \
                      `docker run -p 127.0.0.1:5672:5672 rabbitmq`), or give its URL";

/// A broker that is silent for twice this many seconds counts as lost.
const HEARTBEAT: u16 = 10;

/// One RabbitMQ server, which may be part of a cluster.
struct AmqpTransport {
    endpoint: Endpoint,
    uri: AMQPUri,
    tls: Option<RustlsConnector>,
}

fn open(endpoint: Endpoint) -> OpenResult {
    Cluster::open(endpoint, open_server)
}

fn open_server(endpoint: Endpoint) -> OpenResult {
    let port = endpoint.url().scheme().parse::<AMQPScheme>()?.default_port();
    let endpoint = endpoint.or_default_address(port)?;
    endpoint.allow_parameters(&[tls::AUTHORITY, "heartbeat", "frame_max", "channel_max"])?;
    let mut uri: AMQPUri = endpoint.url().as_str().parse()?;
    // A URL that ends in a slash formally names the virtual host "", which nobody has.
    if uri.vhost.is_empty() {
        uri.vhost = "/".into();
    }
    uri.query.heartbeat.get_or_insert(HEARTBEAT);
    let tls = tls::settings(&endpoint, "amqps")?.map(RustlsConnector::from);
    Ok(Arc::new(AmqpTransport { endpoint, uri, tls }))
}

impl AmqpTransport {
    /// Opens a connection with `TCP_NODELAY`, which lapin's runtime sets.
    async fn open_connection(&self, name: String) -> lapin::Result<Connection> {
        let (address, tls) = (network::address(&self.endpoint), self.tls.clone());
        Connection::connector(
            self.uri.clone(),
            lapin::runtime::default_runtime()?,
            async move |_, runtime| {
                let addresses = runtime.to_socket_addrs(address.clone());
                let stream = AsyncTcpStream::connect(&runtime, addresses).await?;
                match &tls {
                    Some(tls) => Ok(stream.into_rustls(tls, &address.0).await?),
                    None => Ok(stream),
                }
            },
            ConnectionProperties::default().with_connection_name(name.into()),
        )
        .await
    }
}

#[async_trait]
impl Transport for AmqpTransport {
    fn label(&self) -> String {
        self.endpoint.label()
    }

    async fn connect(
        &self,
        member: &Membership,
    ) -> Result<Box<dyn ITransportAgent>, TransportError> {
        let join = async {
            let (publishing, consuming) = tokio::try_join!(
                self.open_connection(format!("gipsy {} publishing", member.node)),
                self.open_connection(format!("gipsy {} consuming", member.node)),
            )?;
            Ok(client::join(AgentTasks::new(self.label()), member, publishing, consuming).await?)
        };
        network::connect_in_time(&self.endpoint, REMEDY, join).await
    }
}

impl From<lapin::Error> for ConnectFailure {
    fn from(error: lapin::Error) -> Self {
        match error.kind() {
            ErrorKind::IOError(error) => Self::from_io(error),
            ErrorKind::ProtocolError(refusal) => match refusal.kind() {
                _ if refusal.get_message().as_str().contains("Login was refused") => Self::Refused(
                    "the user or password is wrong (`guest` works only over loopback)".into(),
                ),
                AMQPErrorKind::Soft(_) | AMQPErrorKind::Hard(AMQPHardError::NOTALLOWED) => {
                    Self::Refused(refusal.get_message().to_string())
                }
                // The broker is starting or stopping, or this is not AMQP.
                AMQPErrorKind::Hard(_) => Self::Unreachable(refusal.get_message().to_string()),
            },
            _ => Self::Unreachable(error.to_string()),
        }
    }
}
