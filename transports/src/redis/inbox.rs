//! The task that reads a node's inbox.
//!
//! Several reads wait in Redis at once, so a frame need not wait for the next read to cross the
//! link. A consumer group keeps the place that they have reached.

use std::time::Duration;

use dmf_core::agent::{Incoming, NodeId};
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use redis::aio::MultiplexedConnection;
use redis::{RedisResult, Value};
use tokio::time::{Instant, sleep_until};

use super::client::post;
use super::layout;
use crate::network::{ClientResult, Inbox, milliseconds};

/// What a node reports when its keys have gone, and with them any frames on their way to it.
pub(super) const GONE: &str = "this node's keys were flushed, evicted or expired";

/// How many reads are under way at once.
const READS: u32 = 8;

/// The most entries that one read takes.
const MOST_ENTRIES: f64 = 1024.0;

/// No frame of a reply is passed on until all have come. So a read asks for as much as has come in
/// about this many seconds.
const REPLY_SECONDS: f64 = 0.25;

/// A trim costs as much as a small frame. So it waits for this many bytes, or for this long.
const TRIM_BYTES: usize = 16 << 10;
const TRIM_DELAY: Duration = Duration::from_millis(10);

pub(super) struct InboxReader {
    key: String,
    /// Each connection has its own, so that the reads of an earlier one take nothing.
    group: String,
    /// How long one read blocks. A renewal of the node's keys waits behind all the reads.
    block: Duration,
    for_reads: MultiplexedConnection,
    for_writes: MultiplexedConnection,
}

impl InboxReader {
    pub fn new(
        node: NodeId,
        expiry: Duration,
        for_reads: MultiplexedConnection,
        for_writes: MultiplexedConnection,
    ) -> Self {
        let group = format!("{:x}", fastrand::u64(..));
        let block = (expiry / 4 / READS).min(layout::LONGEST_BLOCK);
        Self { key: layout::inbox(node), group, block, for_reads, for_writes }
    }

    pub fn group(&self) -> &str {
        &self.group
    }

    /// Reads the inbox and trims what has been read, until the inbox has gone.
    pub async fn run(self, inbox: Inbox) -> ClientResult {
        let mut reads: FuturesOrdered<_> = (0..READS).map(|_| self.read(1)).collect();
        let mut pace = Pace { bytes: 0.0, updated: Instant::now(), count: 1 };
        let (mut last_id, mut untrimmed, mut trim_at) = (Vec::new(), 0, Instant::now());
        loop {
            tokio::select! {
                biased;
                Some(reply) = reads.next() => {
                    let reply = reply?;
                    if layout::is_missing(&reply) {
                        return Ok(());
                    }
                    if untrimmed == 0 {
                        trim_at = Instant::now() + TRIM_DELAY;
                    }
                    for (_, entries) in layout::streams(reply)? {
                        pace.on_reply(entries.iter().map(|(_, frame)| frame.len()));
                        for (id, frame) in entries {
                            untrimmed += id.len() + frame.len();
                            last_id = id;
                            inbox.push(Incoming::Message(frame));
                        }
                    }
                    // What has come is dealt with before the next read is written.
                    tokio::task::yield_now().await;
                    reads.push_back(self.read(pace.count));
                    if untrimmed < TRIM_BYTES {
                        continue;
                    }
                }
                () = sleep_until(trim_at), if untrimmed > 0 => {}
            }
            post(self.for_writes.clone(), layout::trim(&self.key, &last_id)?).await?;
            untrimmed = 0;
        }
    }

    async fn read(&self, count: usize) -> RedisResult<Value> {
        let mut read = redis::cmd("XREADGROUP");
        read.arg("GROUP").arg(&self.group).arg("node").arg("COUNT").arg(count).arg("NOACK");
        read.arg("BLOCK").arg(milliseconds(self.block)).arg("STREAMS").arg(&self.key).arg(">");
        self.for_reads.clone().send_packed_command(&read).await
    }
}

/// How many entries the next read should ask for.
struct Pace {
    /// The bytes received, which count less the longer ago they came.
    bytes: f64,
    updated: Instant,
    count: usize,
}

impl Pace {
    fn on_reply(&mut self, sizes: impl Iterator<Item = usize>) {
        let (total, entries) = sizes.fold((0, 0), |(total, n), size| (total + size + 1, n + 1));
        let age = std::mem::replace(&mut self.updated, Instant::now()).elapsed().as_secs_f64();
        // A reply that was long in coming counts only for its last part.
        let recent = total as f64 * (REPLY_SECONDS / age).min(1.0);
        self.bytes = self.bytes * (-age / REPLY_SECONDS).exp() + recent;
        let mean_size = total as f64 / f64::from(entries.max(1));
        self.count = (1.0 + self.bytes / mean_size.max(1.0)).min(MOST_ENTRIES) as usize;
    }
}
