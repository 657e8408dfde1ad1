//! The task that takes frames from queues, as far as their credit goes.
//!
//! One read blocks on every queue that has credit to spare, and on the node's wakeup stream. When
//! that read no longer fits the credit, an entry in the wakeup stream ends it.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use dmf_core::agent::{Incoming, NodeId, QueueId};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, Pipeline, Value};
use tokio::sync::oneshot;

use super::inbox;
use super::layout::{self, BLOCK_MILLISECONDS, GROUP};
use crate::network::agent::{ConsumerCommand, ConsumerCommands};
use crate::network::receipts::Receipts;
use crate::network::{ClientResult, Inbox};

/// A Redis with a `timeout` closes idle connections, so one that has no queue to read says this often
/// that it is in use.
const PING_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct ConsumerTask {
    node: NodeId,
    connection: MultiplexedConnection,
    inbox: Inbox,
    credits: BTreeMap<QueueId, QueueCredit>,
    /// The entry id of each receipt.
    receipts: Receipts<Vec<u8>>,
    /// Callers who wait for an outdated read to end.
    waiting: Vec<oneshot::Sender<()>>,
}

#[derive(Default)]
struct QueueCredit {
    limit: usize,
    held: usize,
    /// How many entries the read under way may take.
    asked: usize,
}

impl QueueCredit {
    fn spare(&self) -> usize {
        self.limit.saturating_sub(self.held)
    }

    /// Whether the read under way may take too much, or leaves out a queue that has credit.
    fn is_outdated(&self) -> bool {
        self.asked > self.spare() || (self.asked == 0 && self.spare() > 0)
    }
}

impl ConsumerTask {
    pub fn new(node: NodeId, connection: MultiplexedConnection, inbox: Inbox) -> Self {
        let (credits, receipts, waiting) = Default::default();
        Self { node, connection, inbox, credits, receipts, waiting }
    }

    pub async fn run(
        mut self,
        mut for_reads: MultiplexedConnection,
        mut commands: ConsumerCommands,
    ) -> ClientResult {
        loop {
            while let Ok(command) = commands.try_recv() {
                self.execute(command).await?;
            }
            for done in self.waiting.drain(..) {
                let _ = done.send(());
            }
            let Some(reads) = self.next_reads() else {
                match tokio::time::timeout(PING_INTERVAL, commands.recv()).await {
                    Ok(Some(command)) => self.execute(command).await?,
                    Ok(None) => return Ok(()),
                    Err(_) => {
                        let mut ping = redis::cmd("PING");
                        for_reads.send_packed_command(ping.set_no_response(true)).await?;
                    }
                }
                continue;
            };
            let mut replies = pin!(for_reads.send_packed_commands(&reads, 0, reads.len()));
            let mut woken = false;
            let replies = loop {
                tokio::select! {
                    biased;
                    replies = &mut replies => break replies?,
                    Some(command) = commands.recv() => self.execute(command).await?,
                }
                if !woken && self.credits.values().any(QueueCredit::is_outdated) {
                    woken = true;
                    self.post(layout::wake(self.node)).await?;
                }
            };
            for reply in replies {
                self.on_reply(reply).await?;
            }
            // What has come is dealt with before the next read is written.
            tokio::task::yield_now().await;
        }
    }

    /// The reads that use the spare credit. A read has one count for all its streams, so the
    /// blocking one asks for the least, and others behind it take each queue's remainder.
    fn next_reads(&mut self) -> Option<Pipeline> {
        self.credits.retain(|_, credit| {
            credit.asked = credit.spare();
            credit.limit > 0 || credit.held > 0
        });
        let asking = self.credits.iter().filter(|(_, credit)| credit.asked > 0);
        let asking: Vec<_> = asking.map(|(&id, it)| (layout::queue(id), it.asked)).collect();
        let least = asking.iter().map(|&(_, asked)| asked).min()?;
        let read = |count: usize| {
            let mut read = redis::cmd("XREADGROUP");
            read.arg("GROUP").arg(GROUP).arg(self.node.to_string()).arg("COUNT").arg(count);
            read
        };
        let mut reads = redis::pipe();
        reads.add_command(read(least)).arg("BLOCK").arg(BLOCK_MILLISECONDS).arg("STREAMS");
        for (key, _) in &asking {
            reads.arg(key);
        }
        reads.arg(layout::wakeup(self.node)).arg(vec![">"; asking.len() + 1]);
        for (key, asked) in asking.iter().filter(|&&(_, asked)| asked > least) {
            reads.add_command(read(asked - least)).arg("STREAMS").arg(key).arg(">");
        }
        Some(reads)
    }

    async fn on_reply(&mut self, reply: Value) -> ClientResult {
        if matches!(&reply, Value::ServerError(it) if matches!(it.code(), "NOGROUP" | "UNBLOCKED"))
        {
            return self.stop_missing_queues().await;
        }
        for (key, entries) in layout::streams(reply)? {
            let is_read = |(id, _): &(&QueueId, _)| layout::queue(**id).as_bytes() == key;
            let Some((&queue, credit)) = self.credits.iter_mut().find(is_read) else {
                let wakeups: Vec<_> = entries.into_iter().map(|(id, _)| id).collect();
                self.remove(layout::wakeup(self.node), &wakeups).await?;
                continue;
            };
            credit.held += entries.len();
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
        let replies = self.connection.send_packed_commands(&probes, 0, probes.len()).await?;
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
                let credit = self.credits.entry(queue).or_default();
                credit.limit = limit.into();
                if credit.asked > credit.spare() {
                    self.waiting.push(done);
                } else {
                    let _ = done.send(());
                }
            }
            ConsumerCommand::Acknowledge(receipts) => {
                for (queue, ids) in self.receipts.redeem(receipts) {
                    self.credits.entry(queue).and_modify(|credit| credit.held -= ids.len());
                    self.remove(layout::queue(queue), &ids).await?;
                }
            }
            ConsumerCommand::Finish(done) => {
                self.credits.values_mut().for_each(|credit| credit.limit = 0);
                self.waiting.push(done);
            }
        }
        Ok(())
    }

    async fn remove(&mut self, key: String, ids: &[Vec<u8>]) -> ClientResult {
        for command in layout::remove(key, ids) {
            self.post(command).await?;
        }
        Ok(())
    }

    /// Sends a command without waiting for its reply.
    async fn post(&mut self, mut command: Cmd) -> ClientResult {
        self.connection.send_packed_command(command.set_no_response(true)).await?;
        Ok(())
    }
}
