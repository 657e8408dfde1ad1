//! The task that takes frames from queues, as far as their credit goes.
//!
//! One read blocks on every queue that has credit to spare, and on the node's bell, which is rung
//! when that read no longer fits the credit.

use std::collections::BTreeMap;
use std::pin::pin;

use dmf_core::agent::{Incoming, NodeId, QueueId};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, Pipeline, Value};
use tokio::sync::oneshot;

use super::layout::{self, GROUP};
use super::{BLOCK, inbox};
use crate::network::intake::{Order, Orders};
use crate::network::receipts::Receipts;
use crate::network::{Fault, Inbox};

pub(super) struct Reader {
    node: NodeId,
    commands: MultiplexedConnection,
    inbox: Inbox,
    accounts: BTreeMap<QueueId, Account>,
    /// Each stands for an entry id.
    receipts: Receipts<Vec<u8>>,
    /// Callers who wait for an outdated read to end.
    waiting: Vec<oneshot::Sender<()>>,
}

#[derive(Default)]
struct Account {
    credit: usize,
    held: usize,
    /// How many entries the read under way may take.
    asked: usize,
}

impl Account {
    fn spare(&self) -> usize {
        self.credit.saturating_sub(self.held)
    }

    /// Whether the read under way may take too much, or leaves out a queue that has credit.
    fn is_outdated(&self) -> bool {
        self.asked > self.spare() || (self.asked == 0 && self.spare() > 0)
    }
}

impl Reader {
    pub fn new(node: NodeId, commands: MultiplexedConnection, inbox: Inbox) -> Self {
        let (accounts, receipts, waiting) = Default::default();
        Self { node, commands, inbox, accounts, receipts, waiting }
    }

    pub async fn run(
        mut self,
        mut connection: MultiplexedConnection,
        mut orders: Orders,
    ) -> Result<(), Fault> {
        loop {
            while let Ok(order) = orders.try_recv() {
                self.obey(order).await?;
            }
            for done in self.waiting.drain(..) {
                let _ = done.send(());
            }
            let Some(reads) = self.plan() else {
                let Some(order) = orders.recv().await else { return Ok(()) };
                self.obey(order).await?;
                continue;
            };
            let mut replies = pin!(connection.send_packed_commands(&reads, 0, reads.len()));
            let mut rung = false;
            let replies = loop {
                tokio::select! {
                    biased;
                    replies = &mut replies => break replies?,
                    Some(order) = orders.recv() => self.obey(order).await?,
                }
                if !rung && self.accounts.values().any(Account::is_outdated) {
                    rung = true;
                    self.post(layout::ring(self.node)).await?;
                }
            };
            for reply in replies {
                self.take(reply).await?;
            }
            // What has come is dealt with before the next read is written.
            tokio::task::yield_now().await;
        }
    }

    /// The reads that use the spare credit. A read has one count for all its streams, so the
    /// blocking one asks for the least, and others behind it take each queue's remainder.
    fn plan(&mut self) -> Option<Pipeline> {
        self.accounts.retain(|_, account| {
            account.asked = account.spare();
            account.credit > 0 || account.held > 0
        });
        let asking = self.accounts.iter().filter(|(_, account)| account.asked > 0);
        let asking: Vec<_> = asking.map(|(&id, it)| (layout::queue(id), it.asked)).collect();
        let least = asking.iter().map(|&(_, asked)| asked).min()?;
        let read = |count: usize| {
            let mut read = redis::cmd("XREADGROUP");
            read.arg("GROUP").arg(GROUP).arg(self.node.to_string()).arg("COUNT").arg(count);
            read
        };
        let mut reads = redis::pipe();
        reads.add_command(read(least)).arg("BLOCK").arg(BLOCK).arg("STREAMS");
        for (key, _) in &asking {
            reads.arg(key);
        }
        reads.arg(layout::bell(self.node)).arg(vec![">"; asking.len() + 1]);
        for (key, asked) in asking.iter().filter(|&&(_, asked)| asked > least) {
            reads.add_command(read(asked - least)).arg("STREAMS").arg(key).arg(">");
        }
        Some(reads)
    }

    async fn take(&mut self, reply: Value) -> Result<(), Fault> {
        if matches!(&reply, Value::ServerError(it) if matches!(it.code(), "NOGROUP" | "UNBLOCKED"))
        {
            return self.stop_missing_queues().await;
        }
        for (key, entries) in layout::streams(reply)? {
            let mut accounts = self.accounts.iter_mut();
            let Some((&queue, account)) =
                accounts.find(|(id, _)| layout::queue(**id).as_bytes() == key)
            else {
                let rings: Vec<_> = entries.into_iter().map(|(id, _)| id).collect();
                self.remove(layout::bell(self.node), &rings).await?;
                continue;
            };
            account.held += entries.len();
            for (id, frame) in entries {
                let receipt = self.receipts.issue(queue, id);
                self.inbox.push(Incoming::Delivery { queue, receipt, frame });
            }
        }
        Ok(())
    }

    /// Finds which streams failed a read. Making them again is for their owners.
    async fn stop_missing_queues(&mut self) -> Result<(), Fault> {
        let mut probes = redis::pipe();
        for key in
            self.accounts.keys().map(|&id| layout::queue(id)).chain([layout::bell(self.node)])
        {
            probes.cmd("XPENDING").arg(key).arg(GROUP);
        }
        let replies = self.commands.send_packed_commands(&probes, 0, probes.len()).await?;
        let mut missing = replies.iter().map(|reply| matches!(reply, Value::ServerError(_)));
        for account in self.accounts.values_mut() {
            if missing.next() == Some(true) {
                account.credit = 0;
            }
        }
        if missing.next() == Some(true) { Err(inbox::GONE.into()) } else { Ok(()) }
    }

    async fn obey(&mut self, order: Order) -> Result<(), Fault> {
        match order {
            Order::Consume(queue, credit, done) => {
                let account = self.accounts.entry(queue).or_default();
                account.credit = credit.into();
                if account.asked > account.spare() {
                    self.waiting.push(done);
                } else {
                    let _ = done.send(());
                }
            }
            Order::Acknowledge(receipts) => {
                for (queue, ids) in self.receipts.redeem(receipts) {
                    self.accounts.entry(queue).and_modify(|account| account.held -= ids.len());
                    self.remove(layout::queue(queue), &ids).await?;
                }
            }
            Order::Finish(done) => {
                self.accounts.values_mut().for_each(|account| account.credit = 0);
                self.waiting.push(done);
            }
        }
        Ok(())
    }

    async fn remove(&mut self, key: String, ids: &[Vec<u8>]) -> Result<(), Fault> {
        for command in layout::remove(key, ids) {
            self.post(command).await?;
        }
        Ok(())
    }

    /// Sends a command without waiting for its reply.
    async fn post(&mut self, mut command: Cmd) -> Result<(), Fault> {
        self.commands.send_packed_command(command.set_no_response(true)).await?;
        Ok(())
    }
}
