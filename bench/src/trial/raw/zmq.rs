//! PUSH and PULL sockets over loopback, with no store between them.

use std::iter;

use zmq::{Context, DONTWAIT, PULL, PUSH, Socket};

use super::client::{RawClient, RawConnection, RawConnections};
use crate::trial::channel::POLL_INTERVAL;
use crate::trial::error::TrialResult;

pub const CLIENT: RawClient = RawClient {
    scheme: "zmq",
    connect: |_, _, workers| connect(workers),
    version: |_| {
        let (major, minor, patch) = zmq::version();
        Ok(format!("libzmq {major}.{minor}.{patch}"))
    },
};

fn connect(workers: usize) -> TrialResult<RawConnections> {
    let (out, back) = sockets()?;
    let bind = |socket: &Socket| {
        socket.bind("tcp://127.0.0.1:*")?;
        TrialResult::Ok(socket.get_last_endpoint()?.unwrap_or_default())
    };
    let (demands, results) = (bind(&out)?, bind(&back)?);
    let worker = |_| {
        let (push, pull) = sockets()?;
        push.connect(&results)?;
        pull.connect(&demands)?;
        TrialResult::Ok(end(push, pull))
    };
    Ok((end(out, back), (0..workers).map(worker).collect::<Result<_, _>>()?))
}

/// Each party has an I/O thread of its own, as it would in a process of its own.
fn sockets() -> zmq::Result<(Socket, Socket)> {
    let context = Context::new();
    let (push, pull) = (context.socket(PUSH)?, context.socket(PULL)?);
    push.set_linger(0)?;
    push.set_sndhwm(0)?;
    pull.set_rcvtimeo(POLL_INTERVAL.as_millis() as i32)?;
    Ok((push, pull))
}

fn end(push: Socket, pull: Socket) -> RawConnection {
    RawConnection {
        send: Box::new(move |messages| {
            Ok(messages.into_iter().try_for_each(|it| push.send(it, 0))?)
        }),
        receive: Box::new(move || {
            let tries =
                iter::once(0).chain(iter::repeat(DONTWAIT)).map(|flags| pull.recv_bytes(flags));
            Ok(tries.take_while(|it| *it != Err(zmq::Error::EAGAIN)).collect::<Result<_, _>>()?)
        }),
    }
}
