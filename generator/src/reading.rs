//! Reads that may block, which happen on a thread of their own while the run goes on.

use std::sync::{Arc, mpsc};

use dmf_core::Value;
use futures::channel::oneshot;

use crate::Source;
use crate::machine::Stall;

type Answer = Result<Value, String>;
type Request = (Arc<dyn Source>, u64, oneshot::Sender<Answer>);

/// The thread starts with the first read. Nothing joins it, since its read may never return.
#[derive(Default)]
pub struct Reader(Option<mpsc::Sender<Request>>);

/// What a parked evaluation needs of an input.
pub enum Read {
    Pending(oneshot::Receiver<Answer>),
    Done(Value),
    Failed(String),
}

impl Reader {
    pub fn start(&mut self, stall: Stall) -> Read {
        let (source, index) = match stall {
            Stall::WouldBlock(source, index) => (source, index),
            Stall::Failed(message) => return Read::Failed(message),
        };
        let requests = self.0.get_or_insert_with(|| {
            let (requests, queue) = mpsc::channel::<Request>();
            std::thread::spawn(move || {
                for (source, index, reply) in queue {
                    let _ = reply.send(source.get(index));
                }
            });
            requests
        });
        let (reply, answer) = oneshot::channel();
        let _ = requests.send((source, index, reply));
        Read::Pending(answer)
    }
}

impl Read {
    /// Returns when a pending read ends, and for any other never. It may be cancelled.
    pub async fn changed(&mut self) {
        let Self::Pending(answer) = self else { return std::future::pending().await };
        let answer = answer.await.unwrap_or_else(|_| Err("the reader of an input crashed".into()));
        *self = answer.map_or_else(Self::Failed, Self::Done);
    }
}
