//! Orders to the task that takes frames from queues, where the client must count credit itself.

use dmf_core::agent::{QueueId, Receipt};
use tokio::sync::{mpsc, oneshot};

use super::{Fault, answer};

pub(crate) enum Order {
    /// Answered once the broker delivers by the new credit.
    Consume(QueueId, u16, oneshot::Sender<()>),
    Acknowledge(Vec<Receipt>),
    /// Stops consuming, and is answered once earlier orders are on their way.
    Finish(oneshot::Sender<()>),
}

pub(crate) type Orders = mpsc::UnboundedReceiver<Order>;

/// The agent's end. An order to a task that has ended is dropped, and its link reports why.
pub(crate) struct Intake(mpsc::UnboundedSender<Order>);

impl Intake {
    pub fn new() -> (Self, Orders) {
        let (sender, orders) = mpsc::unbounded_channel();
        (Self(sender), orders)
    }

    pub async fn consume(&self, queue: QueueId, credit: u16) -> Result<(), Fault> {
        let (done, finished) = oneshot::channel();
        let _ = self.0.send(Order::Consume(queue, credit, done));
        answer(finished).await
    }

    pub async fn acknowledge(&self, receipts: Vec<Receipt>) -> Result<(), Fault> {
        let _ = self.0.send(Order::Acknowledge(receipts));
        Ok(())
    }

    pub async fn finish(&self) -> Result<(), Fault> {
        let (done, finished) = oneshot::channel();
        let _ = self.0.send(Order::Finish(done));
        answer(finished).await
    }
}
