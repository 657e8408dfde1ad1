//! The task that writes frames to Redis. It checks the replies later, so that no send waits a round
//! trip, and it offers frames again while Redis is out of memory.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dmf_core::agent::{Address, Incoming, MAX_FRAME};
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, Pipeline, RedisError, Value};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::layout;
use crate::network::{AgentTasks, ClientResult, Inbox, await_reply};

/// How many bytes Redis may have left unanswered before `send` waits.
const UNANSWERED_BYTES: usize = 2 * MAX_FRAME;

/// What a frame counts for beside its own bytes.
const COMMAND_BYTES: usize = 128;

const RETRY: Duration = Duration::from_millis(20);

/// A Redis at its limit takes a frame whenever one leaves, so a few refusals are not reported.
const REPORT_AFTER_REFUSALS: u32 = 10;

pub(super) struct Writer {
    requests: mpsc::UnboundedSender<WriteRequest>,
    room: Arc<Semaphore>,
}

enum WriteRequest {
    /// Frames, and their share of [`UNANSWERED_BYTES`].
    Frames(Vec<(Address, Bytes)>, OwnedSemaphorePermit),
    Query(Cmd, oneshot::Sender<Value>),
}

impl Writer {
    pub fn start(tasks: &AgentTasks, connection: MultiplexedConnection) -> Self {
        let (requests, receiver) = mpsc::unbounded_channel();
        tasks.spawn(WriterTask { connection, inbox: tasks.inbox() }.run(receiver));
        Self { requests, room: Arc::new(Semaphore::new(UNANSWERED_BYTES)) }
    }

    pub async fn send(&self, frames: Vec<(Address, Bytes)>) -> ClientResult {
        let mut frames = frames.into_iter().peekable();
        while frames.peek().is_some() {
            let (mut batch, mut size) = (Vec::new(), 0);
            while let Some(next) = frames.next_if(|_| size < MAX_FRAME / 2) {
                size += next.1.len() + COMMAND_BYTES;
                batch.push(next);
            }
            let share = self.room.clone().acquire_many_owned(size.min(UNANSWERED_BYTES) as u32);
            // If the task has ended, the agent reports why.
            let _ = self.requests.send(WriteRequest::Frames(batch, share.await?));
        }
        Ok(())
    }

    /// Runs a command after Redis has taken the frames sent so far. It may run twice.
    pub async fn query(&self, command: Cmd) -> ClientResult<Value> {
        let (answer, reply) = oneshot::channel();
        let _ = self.requests.send(WriteRequest::Query(command, answer));
        await_reply(reply).await
    }
}

struct WriterTask {
    connection: MultiplexedConnection,
    inbox: Inbox,
}

impl WriterTask {
    async fn run(mut self, mut requests: mpsc::UnboundedReceiver<WriteRequest>) -> ClientResult {
        let mut unanswered = FuturesOrdered::new();
        // How many of the unanswered requests may have overtaken a frame that was refused.
        let mut overtaking = 0_usize;
        loop {
            let (request, replies) = tokio::select! {
                biased;
                Some(answered) = unanswered.next() => answered?,
                Some(request) = requests.recv(), if overtaking == 0 => {
                    unanswered.push_back(write(self.connection.clone(), request));
                    continue;
                }
                else => return Ok(()),
            };
            let is_early = overtaking > 0;
            overtaking = overtaking.saturating_sub(1);
            match request {
                WriteRequest::Frames(frames, _share) => {
                    for (reply, (address, frame)) in replies.into_iter().zip(frames) {
                        if is_full(reply)? {
                            self.retry_until_taken(address, &frame).await?;
                            overtaking = unanswered.len();
                        }
                    }
                }
                WriteRequest::Query(command, answer) => {
                    let reply = match replies.into_iter().next() {
                        Some(reply) if !is_early => reply,
                        _ => self.connection.send_packed_command(&command).await?,
                    };
                    let _ = answer.send(reply.extract_error()?);
                }
            }
        }
    }

    async fn retry_until_taken(&mut self, address: Address, frame: &[u8]) -> ClientResult {
        let offer = match address {
            Address::Node(node) => layout::append_if_empty(node, frame),
            _ => append(address, frame),
        };
        let mut refusals = 0;
        while is_full(self.connection.send_packed_command(&offer).await?)? {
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

/// Writes a request, and returns it with the reply to each of its commands.
async fn write(
    mut connection: MultiplexedConnection,
    request: WriteRequest,
) -> Result<(WriteRequest, Vec<Value>), RedisError> {
    let mut pipeline = Pipeline::new();
    match &request {
        WriteRequest::Frames(frames, _) => {
            for (address, frame) in frames {
                pipeline.add_command(append(*address, frame));
            }
        }
        WriteRequest::Query(command, _) => _ = pipeline.add_command(command.clone()),
    }
    let replies = connection.send_packed_commands(&pipeline, 0, pipeline.len()).await?;
    Ok((request, replies))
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
