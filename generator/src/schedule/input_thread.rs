//! Reads an input on a thread of its own when that may block, so that the run can go on.

use std::sync::{Arc, mpsc};

use dmf_core::Value;
use futures::channel::oneshot;

use crate::InputSource;
use crate::machine::UnreadInput;

type ReadResult = Result<Value, String>;
type ReadRequest = (Arc<dyn InputSource>, u64, oneshot::Sender<ReadResult>);

/// The thread starts with the first read. Nothing joins it, since its read may never return.
#[derive(Default)]
pub struct InputThread(Option<mpsc::Sender<ReadRequest>>);

/// What a parked evaluation needs of an input.
pub enum InputRead {
    Pending(oneshot::Receiver<ReadResult>),
    Done(Value),
    Failed(String),
}

impl InputThread {
    pub fn start(&mut self, unread: UnreadInput) -> InputRead {
        let (source, index) = match unread {
            UnreadInput::WouldBlock(source, index) => (source, index),
            UnreadInput::Failed(message) => return InputRead::Failed(message),
        };
        let requests = self.0.get_or_insert_with(|| {
            let (requests, queue) = mpsc::channel::<ReadRequest>();
            std::thread::spawn(move || {
                for (source, index, reply) in queue {
                    let _ = reply.send(source.get(index));
                }
            });
            requests
        });
        let (reply, result) = oneshot::channel();
        let _ = requests.send((source, index, reply));
        InputRead::Pending(result)
    }
}

impl InputRead {
    /// Completes when a pending read ends, and for any other read never. It may be cancelled.
    pub async fn changed(&mut self) {
        let Self::Pending(result) = self else { return std::future::pending().await };
        let result = result.await.unwrap_or_else(|_| Err("the reader of an input crashed".into()));
        *self = result.map_or_else(Self::Failed, Self::Done);
    }
}
