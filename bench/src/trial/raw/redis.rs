//! Two Redis streams, written in pipelines and read through a consumer group.

use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::{Connection, IntoConnectionInfo, RedisResult, Value, cmd, pipe};
use url::Url;

use super::client::{Messages, RawClient, RawConnection, RawConnections, window};
use crate::trial::channel::POLL_INTERVAL;
use crate::trial::context::TrialContext;
use crate::trial::error::{STALL_LIMIT, TrialResult};

/// How many seconds the streams outlive a trial that is killed.
const EXPIRY: u64 = 60;

pub const CLIENT: RawClient = RawClient {
    scheme: "redis",
    connect,
    version: |url| {
        let info: redis::InfoDict = cmd("INFO").arg("server").query(&mut dial(url)?)?;
        Ok(format!("Redis {}", info.get::<String>("redis_version").ok_or("it has no version")?))
    },
};

fn dial(url: &Url) -> RedisResult<Connection> {
    let mut url = url.clone();
    // A lone word is the password, as it is for the transport.
    if url.password().is_none() && !url.username().is_empty() {
        let password = url.username().to_owned();
        let _ = url.set_username("").and_then(|()| url.set_password(Some(&password)));
    }
    let address = url.as_str().into_connection_info()?;
    let client =
        redis::Client::open(address.set_tcp_settings(TcpSettings::default().set_nodelay(true)))?;
    let connection = client.get_connection_with_timeout(Duration::from_secs(6))?;
    connection.set_read_timeout(Some(STALL_LIMIT))?;
    Ok(connection)
}

fn connect(context: &TrialContext, url: &Url, workers: usize) -> TrialResult<RawConnections> {
    let names = [(); 2].map(|()| format!("gipsy:bench:{:016x}", fastrand::u64(..)));
    // The streams of demands and of results are deleted when this is dropped.
    let mut streams = scopeguard::guard((dial(url)?, names.clone()), |(mut connection, names)| {
        let _ = cmd("DEL").arg(&names).exec(&mut connection);
    });
    for name in &names {
        let mut make = pipe();
        make.cmd("XGROUP").arg(&["CREATE", name, "all", "0", "MKSTREAM"]);
        make.cmd("EXPIRE").arg(name).arg(EXPIRY).exec(&mut streams.0)?;
    }
    let window = window(context);
    let end = |to: &String, from: &String, count: usize, owned: Option<_>| {
        let (mut writer, mut reader, to, from) = (dial(url)?, dial(url)?, to.clone(), from.clone());
        TrialResult::Ok(RawConnection {
            send: Box::new(move |messages| Ok(write(&mut writer, &to, &messages, window)?)),
            receive: Box::new(move || {
                let _kept_until_the_end = &owned;
                Ok(read(&mut reader, &from, count)?)
            }),
        })
    };
    let [demands, results] = &names;
    let share = window.div_ceil(2 * workers);
    let workers = (0..workers).map(|_| end(results, demands, share, None));
    Ok((end(demands, results, window, Some(streams))?, workers.collect::<Result<_, _>>()?))
}

/// No more than a window of entries is unread, so older ones are trimmed away.
fn write(to: &mut Connection, stream: &str, messages: &Messages, window: usize) -> RedisResult<()> {
    if messages.is_empty() {
        return Ok(());
    }
    let mut commands = pipe();
    for message in messages {
        commands.cmd("XADD").arg(&[stream, "NOMKSTREAM", "*", "m"]).arg(&message[..]).ignore();
    }
    commands.cmd("XTRIM").arg(&[stream, "MAXLEN", "~"]).arg(window).ignore();
    commands.cmd("EXPIRE").arg(stream).arg(EXPIRY).ignore().exec(to)
}

fn read(from: &mut Connection, stream: &str, count: usize) -> RedisResult<Messages> {
    type Entry = (Value, (Value, Vec<u8>));
    let streams: Option<Vec<(Value, Vec<Entry>)>> = cmd("XREADGROUP")
        .arg(&["GROUP", "all", "any", "NOACK", "COUNT"])
        .arg(count)
        .arg("BLOCK")
        .arg(POLL_INTERVAL.as_millis() as u64)
        .arg(&["STREAMS", stream, ">"])
        .query(from)?;
    let entries = streams.into_iter().flatten().flat_map(|(_, entries)| entries);
    Ok(entries.map(|(_, (_, message))| message).collect())
}
