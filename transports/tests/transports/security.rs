//! Passwords and TLS, against a private certificate authority.

use std::fs;
use std::path::Path;

use dmf_core::agent::TransportError;
use gipsy_bench::brokers::{Broker, Kind, Options, Tls};
use gipsy_transports::conformance::{Node, frames};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::support::{open, rejection};

/// Makes an authority, and a certificate for 127.0.0.1 that it signs.
fn identity(folder: &Path, name: &str) -> Tls {
    let write = |part: &str, pem: String| {
        let file = folder.join(format!("{name}-{part}.pem"));
        fs::write(&file, pem).unwrap();
        file
    };
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let server = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    Tls {
        authority: write("authority", authority.pem()),
        certificate: write("certificate", server.signed_by(&key, &authority).unwrap().pem()),
        key: write("key", key.serialize_pem()),
    }
}

async fn assert_refused(url: &str, why: &str) {
    let error = rejection(url).await;
    assert!(
        matches!(&error, TransportError::Refused { cause, .. } if cause.contains(why)),
        "{error}"
    );
    assert!(!format!("{error:?}").contains("s3cret"), "{error:?}");
}

async fn only_the_right_password_and_certificate_connect(kind: Kind, wrong_password: &str) {
    let folder = tempfile::tempdir().unwrap();
    let tls = Some(identity(folder.path(), "ours"));
    let options = Options { password: Some("s3cret/@:# x".into()), tls, ..Options::default() };
    let broker = Broker::start_with(kind, options).unwrap_or_else(|error| panic!("{error}"));
    let url = broker.url();

    let mut node = Node::join(&*open(&url)).await;
    let queue = node.fill(0, frames(0..2000)).await;
    node.consume(queue, 2000).await;
    node.expect_deliveries(queue, frames(0..2000)).await;
    node.agent.close().await.unwrap();

    assert_refused(&url.replace("s3cret", "not-s3cret"), wrong_password).await;
    let (bare, _) = url.split_once('?').unwrap();
    assert_refused(bare, "not signed by a trusted authority").await;
    let stranger = identity(folder.path(), "theirs").authority;
    assert_refused(&format!("{bare}?cacertfile={}", stranger.display()), "not signed by").await;
    assert_refused(&url.replace("127.0.0.1", "localhost"), "not valid for name").await;
}

#[tokio::test]
async fn amqps_checks_password_and_certificate() {
    only_the_right_password_and_certificate_connect(Kind::RabbitMq, "Login was refused").await;
}

#[tokio::test]
async fn rediss_checks_password_and_certificate() {
    only_the_right_password_and_certificate_connect(Kind::Redis, "password is wrong").await;
}

#[tokio::test]
async fn redis_asks_for_a_missing_password_and_takes_a_lone_one() {
    let options = Options { password: Some("s3cret".into()), ..Options::default() };
    let broker = Broker::start_with(Kind::Redis, options).unwrap();
    assert_refused(&broker.url().replace(":s3cret@", ""), "needs a password").await;
    Node::join(&*open(&broker.url().replace(":s3cret", "s3cret"))).await;
}
