//! The life of one agent: its tasks, what they received, and the first fault, which ends them all.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use dmf_core::agent::{Incoming, TransportError};
use futures::FutureExt;
use tokio::sync::{Mutex, SetOnce, mpsc, oneshot};

use super::Fault;

const CLOSED: &str = "it was closed";

/// Where an agent's tasks put what they receive. Credit and the dispatcher's window bound it.
#[derive(Clone)]
pub(crate) struct Inbox(mpsc::UnboundedSender<Incoming>);

impl Inbox {
    pub fn push(&self, incoming: Incoming) {
        // Without a receiver the agent is gone, and its tasks are about to end.
        let _ = self.0.send(incoming);
    }
}

pub(crate) struct Link {
    label: String,
    inbox: Inbox,
    received: Mutex<mpsc::UnboundedReceiver<Incoming>>,
    ended: Arc<SetOnce<TransportError>>,
}

impl Link {
    pub fn new(label: String) -> Self {
        let (inbox, received) = mpsc::unbounded_channel();
        Self { label, inbox: Inbox(inbox), received: Mutex::new(received), ended: Arc::default() }
    }

    pub fn inbox(&self) -> Inbox {
        self.inbox.clone()
    }

    /// Runs a task until the link ends. The link ends with it.
    pub fn spawn(&self, task: impl Future<Output = Result<(), Fault>> + Send + 'static) {
        let (ended, label) = (self.ended.clone(), self.label.clone());
        tokio::spawn(async move {
            let fault = tokio::select! {
                biased;
                _ = ended.wait() => return,
                outcome = AssertUnwindSafe(task).catch_unwind() => match outcome {
                    Ok(Ok(())) => "the broker closed it".into(),
                    Ok(Err(fault)) => fault,
                    Err(_) => "the client panicked".into(),
                },
            };
            let _ = ended.set(loss(&label, fault));
        });
    }

    /// Runs an operation unless or until the link ends. Its failure ends the link.
    pub async fn run<T>(
        &self,
        operation: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, TransportError> {
        tokio::select! {
            biased;
            lost = self.lost() => Err(lost),
            outcome = operation => match outcome {
                Ok(value) => Ok(value),
                Err(fault) => {
                    let _ = self.ended.set(loss(&self.label, fault));
                    Err(self.lost().await)
                }
            },
        }
    }

    /// Everything received. What arrived before a fault comes before the fault.
    pub async fn receive(&self) -> Result<Vec<Incoming>, TransportError> {
        let mut received = self.received.lock().await;
        let mut batch = Vec::new();
        tokio::select! {
            biased;
            _ = received.recv_many(&mut batch, usize::MAX) => Ok(batch),
            lost = self.lost() => Err(lost),
        }
    }

    /// Ends the link and its tasks.
    pub fn end(&self) {
        let _ = self.ended.set(loss(&self.label, CLOSED.into()));
    }

    async fn lost(&self) -> TransportError {
        self.ended.wait().await.clone()
    }
}

/// The error that a fault stands for, unless it is one already.
fn loss(label: &str, fault: Fault) -> TransportError {
    match fault.downcast() {
        Ok(error) => *error,
        Err(fault) => TransportError::Lost { label: label.into(), cause: fault.to_string() },
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.end();
    }
}

/// Waits, inside [`Link::run`], for a task's answer. A task that gives none has ended the link,
/// and its fault is the one to report.
pub(crate) async fn answer<T>(answer: oneshot::Receiver<T>) -> Result<T, Fault> {
    match answer.await {
        Ok(value) => Ok(value),
        Err(_) => pending().await,
    }
}
