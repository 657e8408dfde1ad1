//! The keys that gipsy keeps in Redis, and the scripts that change them.
//!
//! Only [`join`] and [`declare`] make keys, and they set the expiry in the same step. Frames are
//! added with `NOMKSTREAM`, so one that comes late does not bring a key back.
//!
//! Scripts go with `EVAL`, since the script cache is volatile. A full Redis lets a script finish
//! once it has begun to write, so those that start with `PEXPIRE` or `XTRIM` work even then: nodes
//! must be able to join and answer, or nothing would ever drain it.

use std::time::Duration;

use bytes::Bytes;
use dmf_core::agent::{NodeId, QueueId};
use redis::{Cmd, ToRedisArgs, Value, cmd};

use crate::network::ClientResult;

/// Starts every key, and holds the version of this layout.
const PREFIX: &str = "gipsy:v1";

/// The consumer group of every stream but an inbox.
pub(super) const GROUP: &str = "gipsy";

/// How long a read blocks before it is made again.
pub(super) const LONGEST_BLOCK: Duration = Duration::from_secs(5);

const NO_ARGUMENTS: &[&str] = &[];

pub(super) fn queue(queue: QueueId) -> String {
    format!("{PREFIX}:queue:{}:{}", queue.owner, queue.lane)
}

pub(super) fn inbox(node: NodeId) -> String {
    format!("{PREFIX}:inbox:{node}")
}

/// The stream that a node writes to interrupt its own read of queues. Its key says `bell`.
pub(super) fn wakeup(node: NodeId) -> String {
    format!("{PREFIX}:bell:{node}")
}

/// The set of all inboxes.
fn nodes() -> String {
    format!("{PREFIX}:nodes")
}

/// Lua that makes a stream if it is missing, and keeps it for `ARGV[1]` milliseconds.
macro_rules! keep {
    () => {
        "local function keep(key)
           redis.call('PEXPIRE', key, ARGV[1])
           redis.pcall('XGROUP', 'CREATE', key, 'gipsy', 0, 'MKSTREAM')
           redis.call('PEXPIRE', key, ARGV[1])
         end "
    };
}

/// Lua that lists the inbox `KEYS[1]` in the set `KEYS[3]`, which outlasts every inbox.
macro_rules! register {
    () => {
        " redis.call('SADD', KEYS[3], KEYS[1])
          if redis.call('PTTL', KEYS[3]) < tonumber(ARGV[1]) then
            redis.call('PEXPIRE', KEYS[3], ARGV[1])
          end "
    };
}

/// The command that runs Lua with these as its `KEYS` and `ARGV`.
fn script(source: &str, keys: &[String], arguments: &[impl ToRedisArgs]) -> Cmd {
    let mut script = cmd("EVAL");
    script.arg(source).arg(keys.len()).arg(keys).arg(arguments);
    script
}

fn node_keys(node: NodeId) -> [String; 3] {
    [inbox(node), wakeup(node), nodes()]
}

/// Makes a node's keys, with `group` as the only consumer group of its inbox. That, and deleting
/// the wakeup stream, ends any read by the node's previous connection.
pub(super) fn join(node: NodeId, expiry: u32, group: &str) -> Cmd {
    const SOURCE: &str = concat!(
        keep!(),
        "redis.call('DEL', KEYS[2])
         keep(KEYS[1])
         keep(KEYS[2])
         local trimmed = redis.pcall('XTRIM', KEYS[1], 'MINID', 0)
         if type(trimmed) == 'table' then
           return redis.error_reply('ERR gipsy needs the streams of Redis 6.2: ' .. trimmed.err)
         end
         for _, group in ipairs(redis.call('XINFO', 'GROUPS', KEYS[1])) do
           redis.call('XGROUP', 'DESTROY', KEYS[1], group[2])
         end
         redis.call('XGROUP', 'CREATE', KEYS[1], ARGV[2], 0)",
        register!()
    );
    script(SOURCE, &node_keys(node), &[&expiry.to_string(), group])
}

/// Renews a node's keys and these queues, and answers whether the node's keys were still there.
pub(super) fn renew(node: NodeId, queues: impl Iterator<Item = QueueId>, expiry: u32) -> Cmd {
    const SOURCE: &str = concat!(
        "if redis.call('PEXPIRE', KEYS[1], ARGV[1]) + redis.call('PEXPIRE', KEYS[2], ARGV[1]) < 2
         then return 0 end
         for i = 4, #KEYS do redis.call('PEXPIRE', KEYS[i], ARGV[1]) end",
        register!(),
        "return 1"
    );
    let keys: Vec<_> = node_keys(node).into_iter().chain(queues.map(queue)).collect();
    script(SOURCE, &keys, &[expiry])
}

/// Removes a node's keys and these queues.
pub(super) fn leave(node: NodeId, queues: impl Iterator<Item = QueueId>) -> Cmd {
    const SOURCE: &str = "redis.call('SREM', KEYS[1], KEYS[2])
                          for i = 2, #KEYS do redis.call('UNLINK', KEYS[i]) end";
    let keys = [nodes(), inbox(node), wakeup(node)].into_iter().chain(queues.map(queue));
    script(SOURCE, &keys.collect::<Vec<_>>(), NO_ARGUMENTS)
}

/// Makes or renews a queue, clears what vanished consumers left in it, and counts what waits.
pub(super) fn declare(id: QueueId, expiry: u32) -> Cmd {
    const SOURCE: &str = concat!(
        keep!(),
        "local key = KEYS[1]
         keep(key)
         for _, held in ipairs(redis.call('XPENDING', key, 'gipsy', 'IDLE', ARGV[1], '-', '+', 1000))
         do
           redis.call('XACK', key, 'gipsy', held[1])
           redis.call('XDEL', key, held[1])
         end
         for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', key, 'gipsy')) do
           local name, pending, idle = consumer[2], consumer[4], consumer[6]
           if pending == 0 and idle > tonumber(ARGV[1]) then
             redis.call('XGROUP', 'DELCONSUMER', key, 'gipsy', name)
           end
         end
         return math.max(0, redis.call('XLEN', key) - redis.call('XPENDING', key, 'gipsy')[1])"
    );
    script(SOURCE, &[queue(id)], &[expiry])
}

/// Adds a frame to a stream that exists.
pub(super) fn append(key: &str, frame: &[u8]) -> Cmd {
    let mut append = Cmd::with_capacity(6, key.len() + frame.len() + 16);
    append.arg("XADD").arg(key).arg("NOMKSTREAM").arg("*").arg("f").arg(frame);
    append
}

/// Adds a frame to an inbox that is empty, even in a full Redis, and else fails as `XADD` would.
pub(super) fn append_if_empty(node: NodeId, frame: &[u8]) -> Cmd {
    const SOURCE: &str = "if redis.call('XLEN', KEYS[1]) == 0 then
                            redis.call('XTRIM', KEYS[1], 'MAXLEN', 0)
                          end
                          return redis.pcall('XADD', KEYS[1], 'NOMKSTREAM', '*', 'f', ARGV[1])";
    script(SOURCE, &[inbox(node)], &[frame])
}

/// Adds a frame to every inbox, which keeps it in order with frames sent to one node.
pub(super) fn broadcast(frame: &[u8]) -> Cmd {
    const SOURCE: &str = "redis.call('SREM', KEYS[1], '')
                          for _, inbox in ipairs(redis.call('SMEMBERS', KEYS[1])) do
                            if not redis.call('XADD', inbox, 'NOMKSTREAM', '*', 'f', ARGV[1]) then
                              redis.call('SREM', KEYS[1], inbox)
                            end
                          end";
    script(SOURCE, &[nodes()], &[frame])
}

/// Interrupts the node's read of queues. `CLIENT UNBLOCK` would need an administrator's rights,
/// and miss a read that is still on its way.
pub(super) fn wake(node: NodeId) -> Cmd {
    const SOURCE: &str = "redis.call('XTRIM', KEYS[1], 'MAXLEN', 0)
                          redis.call('XADD', KEYS[1], 'NOMKSTREAM', '*', 'f', '')";
    script(SOURCE, &[wakeup(node)], NO_ARGUMENTS)
}

/// Acknowledges and deletes entries, in commands that fit Lua's stack.
pub(super) fn remove(key: String, ids: &[Vec<u8>]) -> impl Iterator<Item = Cmd> {
    const SOURCE: &str = "redis.call('XACK', KEYS[1], 'gipsy', unpack(ARGV))
                          redis.call('XDEL', KEYS[1], unpack(ARGV))";
    ids.chunks(1000).map(move |ids| script(SOURCE, std::slice::from_ref(&key), ids))
}

/// Deletes the entries of an inbox up to the one with this id.
pub(super) fn trim(key: &str, last_id: &[u8]) -> ClientResult<Cmd> {
    let (time, sequence) =
        str::from_utf8(last_id)?.split_once('-').ok_or("an entry has a bad id")?;
    let mut trim = cmd("XTRIM");
    trim.arg(key).arg("MINID").arg(format!("{time}-{}", sequence.parse::<u64>()? + 1));
    Ok(trim)
}

/// Whether the reply to a read says that a stream or its group has gone.
pub(super) fn is_missing(reply: &Value) -> bool {
    matches!(reply, Value::ServerError(error) if matches!(error.code(), "NOGROUP" | "UNBLOCKED"))
}

/// An entry's id and frame.
type StreamEntry = (Vec<u8>, Bytes);

/// A key and its entries.
type StreamEntries = (Vec<u8>, Vec<StreamEntry>);

/// The streams in the reply to a read, without copying the frames.
pub(super) fn streams(reply: Value) -> ClientResult<Vec<StreamEntries>> {
    fn items(value: Value) -> Option<Vec<Value>> {
        value.into_sequence().ok()
    }
    fn named(value: Value) -> Option<(Vec<u8>, Vec<Value>)> {
        match <[Value; 2]>::try_from(items(value)?) {
            Ok([Value::BulkString(name), contents]) => Some((name, items(contents)?)),
            _ => None,
        }
    }
    fn entry(value: Value) -> Option<StreamEntry> {
        let (id, mut fields) = named(value)?;
        let Value::BulkString(frame) = fields.pop()? else { return None };
        Some((id, frame.into()))
    }
    fn stream(value: Value) -> Option<StreamEntries> {
        let (key, entries) = named(value)?;
        Some((key, entries.into_iter().map(entry).collect::<Option<_>>()?))
    }
    if let Value::ServerError(error) = reply {
        return Err(redis::RedisError::from(error).into());
    }
    let streams = items(reply).and_then(|streams| streams.into_iter().map(stream).collect());
    streams.ok_or_else(|| "Redis answered a read with something other than entries".into())
}
