//! The tasks that read a node's inbox, and keep it from expiring.

use std::time::Duration;

use dmf_core::agent::{Incoming, NodeId};
use redis::aio::MultiplexedConnection;

use super::{BLOCK, layout};
use crate::network::{Fault, Inbox, milliseconds};

/// What a node reports when its keys have gone, and with them any frames on their way to it.
pub(super) const GONE: &str = "this node's keys were flushed, evicted or expired";

/// The most entries that one read takes.
const COUNT: usize = 1024;

/// Reads the inbox. Each read first trims what the one before it took.
pub(super) async fn read(
    mut connection: MultiplexedConnection,
    node: NodeId,
    inbox: Inbox,
) -> Result<(), Fault> {
    let key = layout::inbox(node);
    let (mut time, mut sequence) = (0_u64, 0_u64);
    loop {
        let mut read = redis::pipe();
        read.cmd("XTRIM").arg(&key).arg("MINID").arg(format!("{time}-{}", sequence + 1));
        read.cmd("XREAD").arg("COUNT").arg(COUNT).arg("BLOCK").arg(BLOCK);
        read.arg("STREAMS").arg(&key).arg(format!("{time}-{sequence}"));
        let reply = connection.send_packed_commands(&read, 1, 1).await?.pop().unwrap_or_default();
        for (_, entries) in layout::streams(reply)? {
            if let Some((id, _)) = entries.last() {
                let id = str::from_utf8(id)?.split_once('-').ok_or("an entry has a bad id")?;
                (time, sequence) = (id.0.parse()?, id.1.parse()?);
            }
            for (_, frame) in entries {
                inbox.push(Incoming::Message(frame));
            }
        }
    }
}

/// Renews the node's keys. It is also what notices a frozen server, or a flush.
pub(super) async fn keep(
    mut connection: MultiplexedConnection,
    node: NodeId,
    expiry: Duration,
) -> Result<(), Fault> {
    let renew = layout::renew(node, milliseconds(expiry));
    loop {
        tokio::time::sleep((expiry / 4).min(Duration::from_secs(1))).await;
        if !renew.query_async::<bool>(&mut connection).await? {
            return Err(GONE.into());
        }
    }
}
