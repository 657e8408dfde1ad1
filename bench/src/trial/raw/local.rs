//! The standard library's channels. Messages go to each worker in turn.

use std::sync::mpsc::{self, Receiver, Sender};

use super::client::{RawClient, RawConnection};
use crate::trial::channel::POLL_INTERVAL;

pub const CLIENT: RawClient = RawClient {
    scheme: "local",
    connect: |_, _, workers| {
        let (back, results) = mpsc::channel();
        let (out, workers): (Vec<_>, Vec<_>) = (0..workers).map(|_| mpsc::channel()).unzip();
        let workers = workers.into_iter().map(|inbox| end(vec![back.clone()], inbox));
        Ok((end(out, results), workers.collect()))
    },
    version: |_| Err("it has no broker".into()),
};

fn end(outboxes: Vec<Sender<Vec<u8>>>, inbox: Receiver<Vec<u8>>) -> RawConnection {
    let mut rotation = (0..outboxes.len()).cycle();
    RawConnection {
        send: Box::new(move |messages| {
            let mut addressed = messages.into_iter().zip(&mut rotation);
            Ok(addressed.try_for_each(|(message, index)| outboxes[index].send(message))?)
        }),
        receive: Box::new(move || {
            Ok(inbox.recv_timeout(POLL_INTERVAL).into_iter().chain(inbox.try_iter()).collect())
        }),
    }
}
