//! A slow or distant line between nodes and their broker. Each direction moves one thing at a time
//! at its rate, for all the nodes that share the line, and then delays it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::ITransportAgent;
use dmf_core::agent::{Address, Incoming, QueueId, Receipt, TransportError};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

/// Clones share the line. The default is perfect.
#[derive(Clone, Default)]
pub struct Line(Option<[Arc<Direction>; 2]>);

struct Direction {
    delay: Duration,
    bytes_a_second: f64,
    free_at: Mutex<Instant>,
}

impl Direction {
    /// When bytes that are sent now arrive.
    fn arrival(&self, bytes: usize) -> Instant {
        let mut free_at = self.free_at.lock();
        let sending = Duration::from_secs_f64(bytes as f64 / self.bytes_a_second);
        *free_at = Instant::now().max(*free_at) + sending;
        *free_at + self.delay
    }
}

type Received = Result<Vec<Incoming>, TransportError>;

impl Line {
    /// `delay` is for one direction.
    pub fn new(delay: Duration, bytes_a_second: f64) -> Self {
        let direction = || Direction { delay, bytes_a_second, free_at: Instant::now().into() };
        Self(Some([direction().into(), direction().into()]))
    }

    /// Puts the line between an agent and its user.
    pub fn carry(&self, broker: Arc<dyn ITransportAgent>) -> Arc<dyn ITransportAgent> {
        let Some([up, down]) = self.0.clone() else { return broker };
        let (requests, mut travelling) = mpsc::unbounded_channel::<(Instant, BoxFuture<()>)>();
        let (sent, mut arriving) = mpsc::unbounded_channel();
        let (arrived, incoming) = mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            while let Some((arrival, request)) = travelling.recv().await {
                sleep_until(arrival).await;
                request.await;
            }
        });
        let source = broker.clone();
        tasks.spawn(async move {
            let error = loop {
                match source.receive().await {
                    Ok(items) => items.into_iter().for_each(|item| {
                        let (Incoming::Message(frame) | Incoming::Delivery { frame, .. }) = &item
                        else {
                            return;
                        };
                        let _ = sent.send((down.arrival(frame.len()), Ok(vec![item])));
                    }),
                    Err(error) => break error,
                }
            };
            let _ = sent.send((down.arrival(0), Err(error)));
        });
        tasks.spawn(async move {
            while let Some((arrival, received)) = arriving.recv().await {
                sleep_until(arrival).await;
                let _ = arrived.send(received);
            }
        });
        Arc::new(LineAgent { broker, up, requests, incoming: incoming.into(), _tasks: tasks })
    }
}

struct LineAgent {
    broker: Arc<dyn ITransportAgent>,
    up: Arc<Direction>,
    requests: mpsc::UnboundedSender<(Instant, BoxFuture<'static, ()>)>,
    incoming: tokio::sync::Mutex<mpsc::UnboundedReceiver<Received>>,
    _tasks: JoinSet<()>,
}

impl LineAgent {
    /// Carries out a request of so many bytes when it reaches the broker, and gives its answer.
    fn post<T: Send + 'static>(
        &self,
        bytes: usize,
        request: impl FnOnce(Arc<dyn ITransportAgent>) -> BoxFuture<'static, T>,
    ) -> oneshot::Receiver<T> {
        let ((answer, answered), request) = (oneshot::channel(), request(self.broker.clone()));
        let request = async move { drop(answer.send(request.await)) };
        let _ = self.requests.send((self.up.arrival(bytes), request.boxed()));
        answered
    }
}

#[async_trait]
impl ITransportAgent for LineAgent {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> Result<(), TransportError> {
        for frame in frames {
            self.post(frame.1.len(), |to| async move { to.send(vec![frame]).await }.boxed());
        }
        Ok(())
    }

    async fn receive(&self) -> Received {
        self.incoming.lock().await.recv().await.expect("nothing is received after an error")
    }

    async fn declare(&self, queue: QueueId) -> Result<u64, TransportError> {
        let waiting = self.post(0, |to| async move { to.declare(queue).await }.boxed()).await;
        sleep(self.up.delay).await;
        waiting.unwrap()
    }

    async fn consume(&self, queue: QueueId, credit: u16) -> Result<(), TransportError> {
        self.post(0, |to| async move { to.consume(queue, credit).await }.boxed());
        Ok(())
    }

    async fn acknowledge(&self, receipts: Vec<Receipt>) -> Result<(), TransportError> {
        self.post(0, |to| async move { to.acknowledge(receipts).await }.boxed());
        Ok(())
    }

    async fn close(&self) -> Result<(), TransportError> {
        self.post(0, |to| async move { to.close().await }.boxed()).await.unwrap()
    }
}
