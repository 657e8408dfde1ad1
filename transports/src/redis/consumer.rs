//! The task that takes frames from queues, as far as their credit goes.
//!
//! One read blocks on every queue that has credit to spare, and on the node's wakeup stream. When
//! that read no longer fits the credit, an entry in the wakeup stream ends it. Credit that comes
//! free meanwhile is used at once, by reads behind it that do not block.

use std::collections::BTreeMap;

use dmf_core::agent::{Incoming, NodeId, QueueId};
use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use futures::{FutureExt, StreamExt};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, RedisResult, Value};
use tokio::sync::oneshot;

use super::client::post;
use super::inbox;
use super::layout::{self, GROUP, LONGEST_BLOCK};
use crate::network::agent::{ConsumerCommand, ConsumerCommands};
use crate::network::receipts::Receipts;
use crate::network::{ClientResult, Inbox, milliseconds};

pub(super) struct ConsumerTask {
    node: NodeId,
    for_reads: MultiplexedConnection,
    for_writes: MultiplexedConnection,
    inbox: Inbox,
    credits: BTreeMap<QueueId, QueueCredit>,
    reads: FuturesOrdered<BoxFuture<'static, (QueueRead, RedisResult<Value>)>>,
    /// The blocking read, if one is under way.
    blocking: Option<BlockingRead>,
    /// The entry id of each receipt.
    receipts: Receipts<Vec<u8>>,
    /// Callers who wait for outdated reads to end.
    waiting: Vec<oneshot::Sender<()>>,
}

/// A read of up to `count` entries from each of some queues.
struct QueueRead {
    queues: Vec<QueueId>,
    count: usize,
    blocks: bool,
}

struct BlockingRead {
    queues: Vec<QueueId>,
    woken: bool,
}

#[derive(Default)]
struct QueueCredit {
    limit: usize,
    held: usize,
    /// How many entries the reads under way may take.
    asked: usize,
}

impl QueueCredit {
    fn spare(&self) -> usize {
        self.limit.saturating_sub(self.held + self.asked)
    }

    fn is_overdrawn(&self) -> bool {
        self.asked > self.limit.saturating_sub(self.held)
    }
}

impl ConsumerTask {
    pub fn new(
        node: NodeId,
        for_reads: MultiplexedConnection,
        for_writes: MultiplexedConnection,
        inbox: Inbox,
    ) -> Self {
        let (credits, reads, blocking, receipts, waiting) = Default::default();
        Self { node, for_reads, for_writes, inbox, credits, reads, blocking, receipts, waiting }
    }

    pub async fn run(mut self, mut commands: ConsumerCommands) -> ClientResult {
        let mut batch = Vec::new();
        loop {
            tokio::select! {
                biased;
                Some((read, reply)) = self.reads.next() => {
                    self.on_reply(read, reply?).await?;
                    // What has come is dealt with before the next read is written.
                    tokio::task::yield_now().await;
                }
                count = commands.recv_many(&mut batch, usize::MAX) => if count == 0 {
                    return Ok(());
                },
            }
            batch.extend(std::iter::from_fn(|| commands.try_recv().ok()));
            for command in batch.drain(..) {
                self.execute(command).await?;
            }
            self.credits.retain(|_, credit| credit.limit + credit.held + credit.asked > 0);
            if !self.credits.values().any(QueueCredit::is_overdrawn) {
                self.waiting.drain(..).for_each(|done| _ = done.send(()));
            }
            self.wake_if_outdated().await?;
            self.use_spare_credit();
        }
    }

    /// Ends the blocking read if the reads may take too much, or if it leaves out a queue that has
    /// credit to spare.
    async fn wake_if_outdated(&mut self) -> ClientResult {
        let Some(read) = self.blocking.as_mut().filter(|read| !read.woken) else { return Ok(()) };
        read.woken = self.credits.iter().any(|(queue, credit)| {
            credit.is_overdrawn() || (credit.spare() > 0 && !read.queues.contains(queue))
        });
        if read.woken {
            post(self.for_writes.clone(), layout::wake(self.node)).await
        } else {
            Ok(())
        }
    }

    /// Asks for all the spare credit. A read has one count for all its streams, so a blocking one
    /// asks for the least, and others behind it take each queue's remainder.
    fn use_spare_credit(&mut self) {
        let spare = |task: &Self| -> Vec<(QueueId, usize)> {
            let spare = task.credits.iter().map(|(&queue, credit)| (queue, credit.spare()));
            spare.filter(|&(_, count)| count > 0).collect()
        };
        if self.blocking.is_none() {
            let (queues, counts): (Vec<_>, Vec<_>) = spare(self).into_iter().unzip();
            let Some(count) = counts.into_iter().min() else { return };
            self.blocking = Some(BlockingRead { queues: queues.clone(), woken: false });
            self.start(QueueRead { queues, count, blocks: true });
        }
        for (queue, count) in spare(self) {
            if self.blocking.as_ref().is_some_and(|read| read.queues.contains(&queue)) {
                self.start(QueueRead { queues: vec![queue], count, blocks: false });
            }
        }
    }

    fn start(&mut self, read: QueueRead) {
        for &queue in &read.queues {
            self.credits.entry(queue).or_default().asked += read.count;
        }
        let (mut connection, command) = (self.for_reads.clone(), read.command(self.node));
        let answered = async move { (read, connection.send_packed_command(&command).await) };
        self.reads.push_back(answered.boxed());
    }

    async fn on_reply(&mut self, read: QueueRead, reply: Value) -> ClientResult {
        self.blocking.take_if(|_| read.blocks);
        for &queue in &read.queues {
            self.credits.entry(queue).or_default().asked -= read.count;
        }
        if layout::is_missing(&reply) {
            return self.stop_missing_queues().await;
        }
        for (key, entries) in layout::streams(reply)? {
            let is_read = |queue: &&QueueId| layout::queue(**queue).as_bytes() == key;
            let Some(&queue) = read.queues.iter().find(is_read) else {
                let wakeups: Vec<_> = entries.into_iter().map(|(id, _)| id).collect();
                remove(&self.for_writes, layout::wakeup(self.node), &wakeups).await?;
                continue;
            };
            self.credits.entry(queue).or_default().held += entries.len();
            for (id, frame) in entries {
                let receipt = self.receipts.issue(queue, id);
                self.inbox.push(Incoming::Delivery { queue, receipt, frame });
            }
        }
        Ok(())
    }

    /// Stops reading the queues that no longer exist. Only their owners may make them again.
    async fn stop_missing_queues(&mut self) -> ClientResult {
        let mut probes = redis::pipe();
        let queues = self.credits.keys().map(|&id| layout::queue(id));
        for key in queues.chain([layout::wakeup(self.node)]) {
            probes.cmd("XPENDING").arg(key).arg(GROUP);
        }
        let replies = self.for_writes.send_packed_commands(&probes, 0, probes.len()).await?;
        let mut missing = replies.iter().map(|reply| matches!(reply, Value::ServerError(_)));
        for credit in self.credits.values_mut() {
            if missing.next() == Some(true) {
                credit.limit = 0;
            }
        }
        if missing.next() == Some(true) { Err(inbox::GONE.into()) } else { Ok(()) }
    }

    async fn execute(&mut self, command: ConsumerCommand) -> ClientResult {
        match command {
            ConsumerCommand::Consume(queue, limit, done) => {
                self.credits.entry(queue).or_default().limit = limit.into();
                self.waiting.push(done);
            }
            ConsumerCommand::Acknowledge(receipts) => {
                for (queue, ids) in self.receipts.redeem(receipts) {
                    self.credits.entry(queue).and_modify(|credit| credit.held -= ids.len());
                    remove(&self.for_writes, layout::queue(queue), &ids).await?;
                }
            }
            ConsumerCommand::Finish(done) => {
                self.credits.values_mut().for_each(|credit| credit.limit = 0);
                self.waiting.push(done);
            }
        }
        Ok(())
    }
}

impl QueueRead {
    fn command(&self, node: NodeId) -> Cmd {
        let mut keys: Vec<_> = self.queues.iter().map(|&queue| layout::queue(queue)).collect();
        let mut read = redis::cmd("XREADGROUP");
        read.arg("GROUP").arg(GROUP).arg(node.to_string()).arg("COUNT").arg(self.count);
        if self.blocks {
            read.arg("BLOCK").arg(milliseconds(LONGEST_BLOCK));
            keys.push(layout::wakeup(node));
        }
        read.arg("STREAMS").arg(&keys).arg(vec![">"; keys.len()]);
        read
    }
}

async fn remove(connection: &MultiplexedConnection, key: String, ids: &[Vec<u8>]) -> ClientResult {
    for command in layout::remove(key, ids) {
        post(connection.clone(), command).await?;
    }
    Ok(())
}
