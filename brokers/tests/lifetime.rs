//! How a private broker starts and ends.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use gipsy_brokers::{Broker, BrokerKind, BrokerOptions};

#[test]
fn a_broker_that_fails_to_start_shows_its_log() {
    let options =
        BrokerOptions { config: vec!["no-such-setting 1".into()], ..BrokerOptions::default() };
    let error = Broker::start_with(BrokerKind::Redis, options).err().unwrap().to_string();
    assert!(error.contains("ended as it started") && error.contains("no-such-setting"), "{error}");
}

/// Runs a second copy of itself, which holds a broker until it is killed.
#[test]
fn nothing_outlives_a_killed_owner() {
    const OWNER: &str = "GIPSY_TEST_BROKER_OWNER";
    if std::env::var_os(OWNER).is_some() {
        let broker = Broker::start(BrokerKind::Redis).unwrap();
        let folder = broker.control(&["config", "get", "dir"]).unwrap();
        eprintln!("{} {}", broker.port(), folder.lines().last().unwrap());
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut owner = Command::new(std::env::current_exe().unwrap());
    owner.args(["--nocapture", "nothing_outlives_a_killed_owner"]).env(OWNER, "1");
    owner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut owner = owner.spawn().unwrap();
    let line = BufReader::new(owner.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let (port, folder) = line.split_once(' ').unwrap();
    let traces =
        || (TcpStream::connect(format!("127.0.0.1:{port}")).is_ok(), Path::new(folder).exists());
    assert_eq!(traces(), (true, true));
    owner.kill().unwrap();
    owner.wait().unwrap();
    let killed = Instant::now();
    while traces() != (false, false) {
        assert!(killed.elapsed() < Duration::from_secs(120), "the broker or its folder is left");
        std::thread::sleep(Duration::from_millis(10));
    }
}
