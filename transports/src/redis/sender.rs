//! Sends frames in pipelines, and waits while Redis is out of memory.

use std::time::Duration;

use bytes::Bytes;
use dmf_core::agent::{Address, Incoming, MAX_FRAME};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, RedisError, Value};

use super::layout;
use crate::network::{Fault, Inbox};

const RETRY: Duration = Duration::from_millis(20);

/// A Redis at its limit takes a frame whenever one leaves. Only this many refusals in a row are
/// worth a report.
const PATIENCE: u32 = 10;

pub(super) struct Sender {
    connection: MultiplexedConnection,
    inbox: Inbox,
}

impl Sender {
    pub fn new(connection: MultiplexedConnection, inbox: Inbox) -> Self {
        Self { connection, inbox }
    }

    pub async fn send(&self, frames: &[(Address, Bytes)]) -> Result<(), Fault> {
        let mut connection = self.connection.clone();
        let mut rest = frames;
        while !rest.is_empty() {
            // A pipeline of bounded size is answered in bounded time.
            let mut size = 0;
            let fitting = rest.iter().take_while(|(_, frame)| {
                size += frame.len();
                size <= MAX_FRAME
            });
            let (batch, later) = rest.split_at(fitting.count().max(1));
            rest = later;
            let mut pipeline = redis::Pipeline::with_capacity(batch.len());
            for (address, frame) in batch {
                pipeline.add_command(command(*address, frame));
            }
            let replies = connection.send_packed_commands(&pipeline, 0, batch.len()).await?;
            for (reply, (address, frame)) in replies.into_iter().zip(batch) {
                if is_full(reply)? {
                    self.insist(&mut connection, *address, frame).await?;
                }
            }
        }
        Ok(())
    }

    /// Offers a frame until Redis has room for it.
    async fn insist(
        &self,
        connection: &mut MultiplexedConnection,
        address: Address,
        frame: &[u8],
    ) -> Result<(), Fault> {
        let offer = match address {
            Address::Node(node) => layout::append_if_empty(node, frame),
            _ => command(address, frame),
        };
        let mut refusals = 0;
        while is_full(connection.send_packed_command(&offer).await?)? {
            refusals += 1;
            if refusals == PATIENCE {
                self.inbox.push(Incoming::Blocked(Some("Redis has reached its maxmemory".into())));
            }
            tokio::time::sleep(RETRY).await;
        }
        if refusals >= PATIENCE {
            self.inbox.push(Incoming::Blocked(None));
        }
        Ok(())
    }
}

fn command(address: Address, frame: &[u8]) -> Cmd {
    match address {
        Address::Queue(queue) => layout::append(&layout::queue(queue), frame),
        Address::Node(node) => layout::append(&layout::inbox(node), frame),
        Address::Everyone => layout::broadcast(frame),
    }
}

/// Whether a reply refuses a frame for lack of memory. Any other refusal is an error.
fn is_full(reply: Value) -> Result<bool, RedisError> {
    match reply {
        Value::ServerError(error) if error.code() == "OOM" => Ok(true),
        Value::ServerError(error) => Err(error.into()),
        _ => Ok(false),
    }
}
