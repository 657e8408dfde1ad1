//! Brokers for tests that leave them as they found them, and so can share them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use gipsy_bench::brokers::{Broker, Kind, free_port};

static REDIS: LazyLock<Broker> = LazyLock::new(|| Broker::start(Kind::Redis).unwrap());
static RABBITMQ: LazyLock<Broker> = LazyLock::new(|| Broker::start(Kind::RabbitMq).unwrap());

/// The flags for a fleet that no other test uses.
pub fn private_fleet(transport: &str) -> String {
    static FLEETS: AtomicUsize = AtomicUsize::new(0);
    let url = match transport {
        "amqp" => RABBITMQ.url(),
        "redis" => REDIS.url(),
        _ => format!("zmq://127.0.0.1:{}", free_port().unwrap()),
    };
    format!("--transport {url} --fleet test-{}", FLEETS.fetch_add(1, Ordering::Relaxed))
}

/// Makes a test of each function, which takes a transport's name, for each network transport.
macro_rules! on_every_transport {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn amqp() { super::$test("amqp") }
            #[test]
            fn redis() { super::$test("redis") }
            #[test]
            fn zmq() { super::$test("zmq") }
        }
    )*};
}
pub(crate) use on_every_transport;
