//! A transport whose broker is a folder. Each inbox and queue is a folder in it, and each frame a
//! file there, named so that older ones sort first.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use gipsy::dmf::ITransportAgent;
use gipsy::dmf::agent::{
    Address, Incoming, Membership, NodeId, QueueId, Receipt, Transport, TransportError,
};
use gipsy::transports::Middleware;

pub const MIDDLEWARE: Middleware = Middleware {
    name: "folder",
    other_schemes: &[],
    default_url: "folder:///tmp/gipsy-spool",
    description: "Files in a folder on this machine",
    self_hosted: false,
    open: |endpoint| Ok(Arc::new(Spool(endpoint.url().path().into()))),
};

const POLL: Duration = Duration::from_millis(2);
/// A file in each queue, whose time of modification is when the queue expires.
const LEASE: &str = "lease";

#[derive(Clone)]
struct Spool(PathBuf);

impl Spool {
    fn inbox(&self, node: NodeId) -> PathBuf {
        self.0.join(format!("nodes/{node}"))
    }

    fn queue(&self, QueueId { owner, lane }: QueueId) -> PathBuf {
        self.0.join(format!("queues/{owner}-{lane}"))
    }

    fn attempt<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T, TransportError> {
        work()
            .map_err(|error| TransportError::Lost { label: self.label(), cause: error.to_string() })
    }

    /// Removes expired queues, and the inboxes that no agent has locked.
    fn sweep(&self) -> io::Result<()> {
        let expired = |queue: &PathBuf| {
            let expiry = queue.join(LEASE).metadata().and_then(|lease| lease.modified());
            expiry.is_ok_and(|expiry| expiry < SystemTime::now())
        };
        let unlocked = |inbox: &PathBuf| File::open(inbox).is_ok_and(|it| it.try_lock().is_ok());
        let queues = list(&self.0.join("queues"))?.into_iter().filter(expired);
        let inboxes = list(&self.0.join("nodes"))?.into_iter().filter(unlocked);
        queues.chain(inboxes).for_each(|folder| _ = fs::remove_dir_all(folder));
        Ok(())
    }
}

#[async_trait]
impl Transport for Spool {
    fn label(&self) -> String {
        format!("folder://{}", self.0.display())
    }

    async fn connect(
        &self,
        member: &Membership,
    ) -> Result<Box<dyn ITransportAgent>, TransportError> {
        let lock = self.attempt(|| {
            // The inbox is locked before it is where a sweep would look.
            let new = self.0.join(format!("inbox-{}", member.node));
            fs::create_dir_all(self.0.join("nodes"))?;
            fs::create_dir(&new)?;
            let lock = File::open(&new)?;
            lock.lock()?;
            present(fs::remove_dir_all(self.inbox(member.node)))?;
            fs::rename(new, self.inbox(member.node)).map(|()| lock)
        })?;
        let (spool, member) = (self.clone(), member.clone());
        Ok(Box::new(Agent { spool, member, taps: Mutex::default(), _lock: lock }))
    }
}

struct Agent {
    spool: Spool,
    member: Membership,
    taps: Mutex<Taps>,
    _lock: File,
}

#[derive(Default)]
struct Taps {
    /// For each queue, its credit and its unacknowledged receipts.
    queues: BTreeMap<QueueId, (u16, BTreeSet<u64>)>,
    receipts: u64,
}

impl Agent {
    /// A frame appears whole, and is dropped if its folder does not exist.
    fn post(&self, folder: &Path, frame: &[u8]) -> io::Result<()> {
        let name = format!("{}-{}", now(), self.member.node);
        let draft = self.spool.0.join(&name);
        fs::write(&draft, frame)?;
        present(fs::rename(&draft, folder.join(name)))?.map_or_else(|| fs::remove_file(draft), Ok)
    }

    fn collect(&self) -> io::Result<Vec<Incoming>> {
        let mut all = Vec::new();
        for file in frames(&self.spool.inbox(self.member.node))? {
            all.extend(claim(&file)?.map(Incoming::Message));
        }
        let Taps { queues, receipts } = &mut *self.taps.lock().unwrap();
        for (&queue, (credit, held)) in queues {
            let room = usize::from(*credit).saturating_sub(held.len());
            for file in frames(&self.spool.queue(queue))?.into_iter().take(room) {
                if let Some(frame) = claim(&file)? {
                    *receipts += 1;
                    held.insert(*receipts);
                    all.push(Incoming::Delivery { queue, receipt: Receipt(*receipts), frame });
                }
            }
        }
        Ok(all)
    }
}

#[async_trait]
impl ITransportAgent for Agent {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> Result<(), TransportError> {
        let send = |(address, frame): (Address, Bytes)| match address {
            Address::Queue(queue) => self.post(&self.spool.queue(queue), &frame),
            Address::Node(node) => self.post(&self.spool.inbox(node), &frame),
            Address::Everyone => {
                let inboxes = list(&self.spool.0.join("nodes"))?;
                inboxes.iter().try_for_each(|inbox| self.post(inbox, &frame))
            }
        };
        // An agent that is closed has no inbox.
        self.spool.attempt(|| self.spool.inbox(self.member.node).metadata())?;
        self.spool.attempt(|| frames.into_iter().try_for_each(send))
    }

    async fn receive(&self) -> Result<Vec<Incoming>, TransportError> {
        loop {
            match self.spool.attempt(|| self.collect())? {
                nothing if nothing.is_empty() => tokio::time::sleep(POLL).await,
                all => return Ok(all),
            }
        }
    }

    async fn declare(&self, queue: QueueId) -> Result<u64, TransportError> {
        self.spool.attempt(|| {
            self.spool.sweep()?;
            let (folder, draft) =
                (self.spool.queue(queue), self.spool.inbox(queue.owner).join(LEASE));
            fs::create_dir_all(&folder)?;
            File::create(&draft)?.set_modified(SystemTime::now() + self.member.expiry)?;
            fs::rename(draft, folder.join(LEASE))?;
            Ok(frames(&folder)?.len() as u64)
        })
    }

    async fn consume(&self, queue: QueueId, credit: u16) -> Result<(), TransportError> {
        self.taps.lock().unwrap().queues.entry(queue).or_default().0 = credit;
        self.spool.attempt(|| self.spool.sweep())
    }

    async fn acknowledge(&self, receipts: Vec<Receipt>) -> Result<(), TransportError> {
        for (_, held) in self.taps.lock().unwrap().queues.values_mut() {
            held.retain(|receipt| !receipts.contains(&Receipt(*receipt)));
        }
        Ok(())
    }

    async fn close(&self) -> Result<(), TransportError> {
        let node = self.member.node;
        let mut folders = self.spool.attempt(|| list(&self.spool.0.join("queues")))?;
        folders.retain(|queue| queue.to_string_lossy().contains(&format!("/{node}-")));
        folders.insert(self.spool.inbox(node));
        // If a frame arrives meanwhile, a later sweep removes what is left.
        folders.into_iter().for_each(|folder| _ = fs::remove_dir_all(folder));
        Ok(())
    }
}

fn now() -> String {
    format!("{:020}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos())
}

/// Turns a file that another node has removed into `None`.
fn present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn list(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    present(fs::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}

/// A listing may miss a file that comes while it is made, so it must leave out all later ones.
fn frames(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let limit = folder.join(now());
    Ok(list(folder)?.into_iter().take_while(|file| *file < limit).collect())
}

/// Of several consumers, the one that removes the file has the frame.
fn claim(file: &Path) -> io::Result<Option<Bytes>> {
    present(fs::read(file).and_then(|frame| fs::remove_file(file).map(|()| frame.into())))
}
