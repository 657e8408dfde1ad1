//! Turns the names of transports into the way to a fleet.

use dmf_core::dispatcher::Fleet;
use gipsy_transports::Registry;

use crate::error::Error;

/// Which fleet, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConnectionOptions {
    /// Names or URLs, which are all used together. With none, the transport is `local`.
    pub transports: Vec<String>,
    /// Separates fleets on one broker.
    pub fleet: Option<String>,
    /// Whether the broker keeps waiting demands on disk.
    pub durable: bool,
}

/// The transports that lead to a fleet. Making one sends nothing yet.
pub struct Connection {
    /// What a dispatcher connects to.
    pub fleet: Fleet,
}

impl Connection {
    /// If it `may_host`, it starts a broker in this process for a transport that has one, such as
    /// `zmq`, unless one answers already.
    pub fn open(
        options: &ConnectionOptions,
        registry: &Registry,
        may_host: bool,
    ) -> Result<Self, Error> {
        let local = ["local".to_owned()];
        let urls = if options.transports.is_empty() { &local } else { &options.transports[..] };
        let open =
            |url: &String| if may_host { registry.open_hosting(url) } else { registry.open(url) };
        let mut fleet =
            Fleet::new(urls.iter().map(open).collect::<Result<_, _>>().map_err(Error::invalid)?);
        fleet.name = options.fleet.clone().unwrap_or(fleet.name);
        fleet.durable = options.durable;
        Ok(Self { fleet })
    }

    /// Whether other processes can join the fleet.
    pub fn is_remote(&self) -> bool {
        self.fleet.transports.iter().any(|transport| transport.is_remote())
    }

    /// What messages call its transports. It shows no password.
    pub fn labels(&self) -> String {
        let labels = self.fleet.transports.iter().map(|transport| transport.label());
        labels.collect::<Vec<_>>().join(", ")
    }
}
