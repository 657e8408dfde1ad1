//! What nodes and the store say to each other.
//!
//! A ZeroMQ message is one byte of version followed by any number of requests or replies.

use bincode::config::{Config, standard};
use bytes::Bytes;
use dmf_core::agent::{Address, MAX_FRAME, NodeId, QueueId, Receipt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;

/// A message takes further items until it is this long.
const FULL: usize = 64 << 10;

/// The longest message: one that is almost full, and then takes the largest frame.
pub(super) const MAX_MESSAGE: usize = FULL + MAX_FRAME + 64;

/// From a node. All but `Send` and `Acknowledge` are answered with [`StoreReply::Done`], in order.
#[derive(Serialize, Deserialize)]
pub(super) enum StoreRequest {
    Join { node: NodeId, expiry_ms: u32 },
    Send(Address, Bytes),
    Declare(QueueId),
    Consume(QueueId, u16),
    Acknowledge(Vec<Receipt>),
    Close,
}

/// From the store.
#[derive(Serialize, Deserialize)]
pub(super) enum StoreReply {
    /// For `Declare`, it holds the number of waiting frames, and for `Join` 1 if the store is hosted.
    Done(u64),
    Message(Bytes),
    Delivery(QueueId, Receipt, Bytes),
    /// The store does not serve this connection, or no longer does.
    Dismissed,
    /// The store stops, because the process that hosts it has no more need of it.
    Ended,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum WireError {
    #[error("it speaks version {0} of the store's protocol, and this gipsy version {VERSION}")]
    Version(u8),
    #[error("it does not speak the store's protocol")]
    Garbage,
}

fn config() -> impl Config {
    standard().with_limit::<MAX_MESSAGE>()
}

/// Packs items into messages, of which there is at least one.
pub(super) fn pack<T: Serialize>(items: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    let (mut messages, mut message) = (Vec::new(), vec![VERSION]);
    for item in items {
        if message.len() >= FULL {
            messages.push(std::mem::replace(&mut message, vec![VERSION]));
        }
        bincode::serde::encode_into_std_write(item, &mut message, config())
            .expect("plain data can be written to memory");
    }
    messages.push(message);
    messages
}

pub(super) fn unpack<T: DeserializeOwned>(message: &[u8]) -> Result<Vec<T>, WireError> {
    let mut rest = match message {
        [VERSION, rest @ ..] => rest,
        [other, ..] => return Err(WireError::Version(*other)),
        [] => return Err(WireError::Garbage),
    };
    let mut items = Vec::new();
    while !rest.is_empty() {
        let decoded = bincode::serde::decode_from_slice(rest, config());
        let (item, length) = decoded.map_err(|_| WireError::Garbage)?;
        items.push(item);
        rest = &rest[length..];
    }
    Ok(items)
}
