//! What each of an experiment's transports stands for, and what can be measured on it.

use gipsy_transports::{OpenError, Registry};

use crate::experiment::{Case, InjectedFault, Measure};
use crate::trial::raw;
use gipsy_brokers::BrokerKind;

/// The name for ZeroMQ through a standing store that the study starts.
const STORE: &str = "zmq-store";

/// Where a transport's broker is.
#[derive(Clone, PartialEq)]
pub enum BrokerLocation {
    /// There is none, and no other process can join.
    InProcess,
    /// In the generator, at a free port.
    Hosted,
    /// In a process that the study starts.
    Private(BrokerKind),
    /// In a standing ZeroMQ store that the study starts.
    PrivateStore,
    /// At this URL, which may hold a password.
    Named(String),
}

/// One of the transports that a study compares.
#[derive(Clone)]
pub struct StudyTarget {
    /// What cases call it. No other target has this name.
    pub name: String,
    pub middleware: &'static str,
    /// Its URL without a password, or only its scheme if the study chooses the address.
    pub label: String,
    pub location: BrokerLocation,
    /// Whether its broker can write to disk.
    durable: bool,
}

impl StudyTarget {
    /// A bare name stands for a private broker if those are wanted, or else for the first of the
    /// `configured` URLs that has its middleware, or else for its default.
    pub fn resolve(
        text: &str,
        start_brokers: bool,
        configured: &[String],
        registry: &Registry,
    ) -> Result<Self, OpenError> {
        if cfg!(feature = "zmq") && text == STORE {
            let zmq = Self::resolve("zmq", true, &[], registry)?;
            return Ok(Self { name: STORE.into(), location: BrokerLocation::PrivateStore, ..zmq });
        }
        let middleware = registry.find(text)?;
        let (name, text) = (middleware.name, text.trim());
        let is_bare = text.eq_ignore_ascii_case(name);
        let usual = configured.iter().filter(|_| is_bare && !start_brokers).find(|url| {
            url.contains("://") && registry.find(url).is_ok_and(|found| found.name == name)
        });
        let given = usual.map_or(text, String::as_str);
        let transport = registry.open(given)?;
        let private = [("amqp", BrokerKind::RabbitMq), ("redis", BrokerKind::Redis)]
            .into_iter()
            .find(|(known, _)| *known == name && is_bare && start_brokers);
        let location = match private {
            _ if !transport.is_remote() => BrokerLocation::InProcess,
            Some((_, kind)) => BrokerLocation::Private(kind),
            None if middleware.self_hosted && is_bare && usual.is_none() => BrokerLocation::Hosted,
            None if given.contains("://") => BrokerLocation::Named(given.into()),
            None => BrokerLocation::Named(transport.label()),
        };
        let label = match location {
            BrokerLocation::Named(_) => transport.label(),
            _ => format!("{name}://"),
        };
        let durable = transport.is_remote() && !middleware.self_hosted;
        Ok(Self { name: name.into(), middleware: name, label, location, durable })
    }

    /// Adds this target to `known` under a unique name, unless it is there. Returns the name.
    pub fn register(mut self, known: &mut Vec<Self>) -> String {
        let same =
            |other: &&Self| other.middleware == self.middleware && other.location == self.location;
        if let Some(same) = known.iter().find(same) {
            return same.name.clone();
        }
        let namesakes =
            known.iter().filter(|it| it.name.split('#').next() == Some(&self.name)).count();
        if namesakes > 0 {
            self.name = format!("{}#{}", self.name, namesakes + 1);
        }
        known.push(self.clone());
        self.name
    }

    /// Where the broker is, in words for a report.
    pub fn describe(&self) -> String {
        match &self.location {
            BrokerLocation::InProcess => {
                "slots inside the generator's process, not worker processes".into()
            }
            BrokerLocation::Hosted => {
                "a store inside the generator's process, over loopback".into()
            }
            BrokerLocation::Private(_) | BrokerLocation::PrivateStore => {
                "a private broker process, over loopback".into()
            }
            BrokerLocation::Named(_) => self.label.clone(),
        }
    }

    /// Whether the target gets raw rows. The raw ZeroMQ client uses no store, so it compares fairly
    /// only with a store that the generator hosts.
    pub fn has_raw_form(&self) -> bool {
        let direct = self.durable
            || matches!(self.location, BrokerLocation::InProcess | BrokerLocation::Hosted);
        direct && raw::exists(self.label.split(':').next().unwrap_or_default())
    }

    /// Why a case cannot be measured on this target.
    pub fn why_unmeasurable(&self, case: &Case) -> Option<String> {
        let harms_broker = matches!(
            case.measure,
            Measure::Capacity { .. } | Measure::Recovery { fault: InjectedFault::Broker }
        );
        let kills_worker = case.measure == Measure::Recovery { fault: InjectedFault::Worker };
        let why = match self.location {
            _ if case.durable && !self.durable => {
                "keeps nothing on disk, so it has no durable rows"
            }
            BrokerLocation::InProcess if harms_broker || kills_worker => {
                "has no broker or worker process to fill or kill"
            }
            BrokerLocation::Hosted if harms_broker => {
                "has no broker process to fill or kill; zmq-store has"
            }
            BrokerLocation::Named(_) if harms_broker => {
                "is not the study's own broker, so it is never filled or killed; use --start-brokers"
            }
            _ if kills_worker && case.workers < 2 => {
                "needs 2 workers or more to outlive the loss of one"
            }
            _ => return None,
        };
        Some(format!("{} {why}", self.name))
    }
}
