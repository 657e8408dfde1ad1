//! The background tasks of one agent, and what they have received. The first error ends them all.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use dmf_core::agent::{Incoming, TransportError};
use futures::FutureExt;
use tokio::sync::{Mutex, SetOnce, mpsc, oneshot};

/// Why an operation on a broker failed.
pub(crate) type ClientError = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type ClientResult<T = ()> = Result<T, ClientError>;

/// Where an agent's tasks put what they receive. Credit and the dispatcher's window bound it.
#[derive(Clone)]
pub(crate) struct Inbox(mpsc::UnboundedSender<Incoming>);

impl Inbox {
    pub fn push(&self, incoming: Incoming) {
        // Without a receiver the agent is gone, and its tasks are about to end.
        let _ = self.0.send(incoming);
    }
}

pub(crate) struct AgentTasks {
    label: String,
    inbox: Inbox,
    received: Mutex<mpsc::UnboundedReceiver<Incoming>>,
    ended: Arc<SetOnce<TransportError>>,
}

impl AgentTasks {
    pub fn new(label: String) -> Self {
        let (inbox, received) = mpsc::unbounded_channel();
        Self { label, inbox: Inbox(inbox), received: Mutex::new(received), ended: Arc::default() }
    }

    pub fn inbox(&self) -> Inbox {
        self.inbox.clone()
    }

    /// Runs a task in the background. When it ends, with or without an error, the agent has failed.
    pub fn spawn(&self, task: impl Future<Output = ClientResult> + Send + 'static) {
        let (ended, label) = (self.ended.clone(), self.label.clone());
        tokio::spawn(async move {
            let error = tokio::select! {
                biased;
                _ = ended.wait() => return,
                outcome = AssertUnwindSafe(task).catch_unwind() => match outcome {
                    Ok(Ok(())) => "the broker closed it".into(),
                    Ok(Err(error)) => error,
                    Err(_) => "the client panicked".into(),
                },
            };
            let _ = ended.set(loss(&label, error));
        });
    }

    /// Runs an operation, unless or until the agent fails. Its failure is the agent's too.
    pub async fn run<T>(
        &self,
        operation: impl Future<Output = ClientResult<T>>,
    ) -> Result<T, TransportError> {
        tokio::select! {
            biased;
            lost = self.lost() => Err(lost),
            outcome = operation => match outcome {
                Ok(value) => Ok(value),
                Err(error) => {
                    let _ = self.ended.set(loss(&self.label, error));
                    Err(self.lost().await)
                }
            },
        }
    }

    /// Waits for what the tasks receive. What arrived before an error is returned before the error.
    pub async fn receive(&self) -> Result<Vec<Incoming>, TransportError> {
        let mut received = self.received.lock().await;
        let mut batch = Vec::new();
        tokio::select! {
            biased;
            _ = received.recv_many(&mut batch, usize::MAX) => Ok(batch),
            lost = self.lost() => Err(lost),
        }
    }

    /// Ends the tasks, and makes every later operation fail.
    pub fn end(&self) {
        let _ = self.ended.set(loss(&self.label, "it was closed".into()));
    }

    async fn lost(&self) -> TransportError {
        self.ended.wait().await.clone()
    }
}

/// Makes a client's error a lost connection, unless it is a `TransportError` already.
fn loss(label: &str, error: ClientError) -> TransportError {
    match error.downcast() {
        Ok(error) => *error,
        Err(error) => TransportError::Lost { label: label.into(), cause: error.to_string() },
    }
}

impl Drop for AgentTasks {
    fn drop(&mut self) {
        self.end();
    }
}

/// Waits, inside [`AgentTasks::run`], for a task's reply. A task that gives none has failed, and
/// `run` reports that task's error.
pub(crate) async fn await_reply<T>(reply: oneshot::Receiver<T>) -> ClientResult<T> {
    let Ok(value) = reply.await else { return pending().await };
    Ok(value)
}
