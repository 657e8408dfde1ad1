//! Joins a node to Redis, and sends its frames in pipelines, waiting while Redis is out of memory.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use dmf_core::agent::{Address, ITransportAgent, Incoming, MAX_FRAME, Membership, NodeId, QueueId};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, RedisError, Value};

use super::consumer::ConsumerTask;
use super::{inbox, layout};
use crate::network::agent::{BrokerAgent, BrokerClient};
use crate::network::{AgentTasks, ClientResult, Inbox, milliseconds};

const RETRY: Duration = Duration::from_millis(20);

/// A Redis at its limit takes a frame whenever one leaves, so a few refusals are not reported.
const REPORT_AFTER_REFUSALS: u32 = 10;

struct RedisClient {
    connection: MultiplexedConnection,
    inbox: Inbox,
    node: NodeId,
    expiry: Duration,
}

/// Makes the node's keys, and starts its tasks.
pub(super) async fn join(
    tasks: AgentTasks,
    &Membership { node, expiry, .. }: &Membership,
    mut connection: MultiplexedConnection,
    for_inbox: MultiplexedConnection,
    for_queues: MultiplexedConnection,
) -> Result<Box<dyn ITransportAgent>, RedisError> {
    layout::join(node, milliseconds(expiry)).exec_async(&mut connection).await?;
    tasks.spawn(inbox::read(for_inbox, node, tasks.inbox()));
    tasks.spawn(inbox::keep_alive(connection.clone(), node, expiry));
    let consumer = ConsumerTask::new(node, connection.clone(), tasks.inbox());
    let client = RedisClient { connection, inbox: tasks.inbox(), node, expiry };
    Ok(Box::new(BrokerAgent::start(tasks, client, |commands| consumer.run(for_queues, commands))))
}

impl BrokerClient for RedisClient {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> ClientResult {
        let mut connection = self.connection.clone();
        let mut rest = &frames[..];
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
                pipeline.add_command(append(*address, frame));
            }
            let replies = connection.send_packed_commands(&pipeline, 0, batch.len()).await?;
            for (reply, (address, frame)) in replies.into_iter().zip(batch) {
                if is_full(reply)? {
                    self.retry_until_taken(*address, frame).await?;
                }
            }
        }
        Ok(())
    }

    async fn declare(&self, queue: QueueId) -> ClientResult<u64> {
        let declare = layout::declare(queue, milliseconds(self.expiry));
        Ok(declare.query_async(&mut self.connection.clone()).await?)
    }

    async fn leave(&self, queues: &BTreeSet<QueueId>) -> ClientResult {
        let leave = layout::leave(self.node, queues.iter().copied());
        Ok(leave.exec_async(&mut self.connection.clone()).await?)
    }
}

impl RedisClient {
    async fn retry_until_taken(&self, address: Address, frame: &[u8]) -> ClientResult {
        let mut connection = self.connection.clone();
        let offer = match address {
            Address::Node(node) => layout::append_if_empty(node, frame),
            _ => append(address, frame),
        };
        let mut refusals = 0;
        while is_full(connection.send_packed_command(&offer).await?)? {
            refusals += 1;
            if refusals == REPORT_AFTER_REFUSALS {
                self.inbox.push(Incoming::Blocked(Some("Redis has reached its maxmemory".into())));
            }
            tokio::time::sleep(RETRY).await;
        }
        if refusals >= REPORT_AFTER_REFUSALS {
            self.inbox.push(Incoming::Blocked(None));
        }
        Ok(())
    }
}

fn append(address: Address, frame: &[u8]) -> Cmd {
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
