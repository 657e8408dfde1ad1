//! The tasks that read a node's inbox, and keep it from expiring.

use std::time::Duration;

use dmf_core::agent::{Incoming, NodeId};
use redis::aio::MultiplexedConnection;

use super::layout::{self, BLOCK_MILLISECONDS};
use crate::network::{ClientResult, Inbox, milliseconds};

/// What a node reports when its keys have gone, and with them any frames on their way to it.
pub(super) const GONE: &str = "this node's keys were flushed, evicted or expired";

/// The most entries that one read takes.
const COUNT: usize = 1024;

/// A trim has a reply of its own, which costs as much as a small frame. So it waits for this many
/// bytes, or for a pause of this many milliseconds.
const TRIM_BYTES: usize = 16 << 10;
const TRIM_PAUSE: u64 = 1;

/// Reads the inbox, and trims what has been read.
pub(super) async fn read(
    mut connection: MultiplexedConnection,
    node: NodeId,
    inbox: Inbox,
) -> ClientResult {
    let key = layout::inbox(node);
    let (mut time, mut sequence) = (0_u64, 0_u64);
    let (mut untrimmed, mut paused) = (0, false);
    loop {
        let mut read = redis::pipe();
        if paused || untrimmed >= TRIM_BYTES {
            read.cmd("XTRIM").arg(&key).arg("MINID").arg(format!("{time}-{}", sequence + 1));
            untrimmed = 0;
        }
        let block = if untrimmed > 0 { TRIM_PAUSE } else { BLOCK_MILLISECONDS };
        read.cmd("XREAD").arg("COUNT").arg(COUNT).arg("BLOCK").arg(block);
        read.arg("STREAMS").arg(&key).arg(format!("{time}-{sequence}"));
        let mut replies = connection.send_packed_commands(&read, read.len() - 1, 1).await?;
        let streams = layout::streams(replies.pop().unwrap_or_default())?;
        paused = streams.is_empty();
        for (_, entries) in streams {
            if let Some((id, _)) = entries.last() {
                let id = str::from_utf8(id)?.split_once('-').ok_or("an entry has a bad id")?;
                (time, sequence) = (id.0.parse()?, id.1.parse()?);
            }
            for (id, frame) in entries {
                untrimmed += id.len() + frame.len();
                inbox.push(Incoming::Message(frame));
            }
        }
        // What has come is dealt with before the next read is written.
        tokio::task::yield_now().await;
    }
}

/// Renews the node's keys. It fails if the server has frozen, or the keys were flushed.
pub(super) async fn keep_alive(
    mut connection: MultiplexedConnection,
    node: NodeId,
    expiry: Duration,
) -> ClientResult {
    let renew = layout::renew(node, milliseconds(expiry));
    loop {
        tokio::time::sleep((expiry / 4).min(Duration::from_secs(1))).await;
        if !renew.query_async::<bool>(&mut connection).await? {
            return Err(GONE.into());
        }
    }
}
