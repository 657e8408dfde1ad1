//! Brokers for tests that leave them as they found them, and so can share them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use gipsy_brokers::{Broker, BrokerKind, free_port};

static REDIS: LazyLock<Broker> = LazyLock::new(|| Broker::start(BrokerKind::Redis).unwrap());
pub static RABBITMQ: LazyLock<Broker> =
    LazyLock::new(|| Broker::start(BrokerKind::RabbitMq).unwrap());

/// A fleet name that no other test uses.
pub fn fleet_name() -> String {
    static FLEETS: AtomicUsize = AtomicUsize::new(0);
    format!("test-{}", FLEETS.fetch_add(1, Ordering::Relaxed))
}

/// The flags for a fleet that no other test uses. With `zmq`, runs host its store.
pub fn private_fleet(transport: &str) -> String {
    let url = match transport {
        "amqp" => RABBITMQ.url(),
        "redis" => REDIS.url(),
        _ => format!("zmq://127.0.0.1:{}", free_port().unwrap()),
    };
    format!("--transport {url} --fleet {}", fleet_name())
}

/// Makes a test of each function, which takes a transport's name, for each network transport.
macro_rules! on_every_transport {
    ($($(#[$attribute:meta])* $test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            $(#[$attribute])*
            fn amqp() { super::$test("amqp") }
            #[test]
            $(#[$attribute])*
            fn redis() { super::$test("redis") }
            #[test]
            $(#[$attribute])*
            fn zmq() { super::$test("zmq") }
        }
    )*};
}
pub(crate) use on_every_transport;
