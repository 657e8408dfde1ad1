//! The file of `--trace`, in the JSON trace event format: a process for each worker, a track for
//! each of its slots, and a slice for each demand. It is written as results arrive.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dmf_core::Dispatcher;
use dmf_core::agent::NodeId;
use dmf_core::dispatcher::Timeline;
use serde_json::json;

use crate::error::Error;

pub struct TraceFile {
    path: PathBuf,
    file: BufWriter<File>,
    /// Numbered from 1, since workers on different machines may share a process id.
    workers: HashMap<NodeId, usize>,
    /// When each slot's last slice ended.
    slots: HashMap<(usize, u32), Duration>,
}

impl TraceFile {
    pub fn create(path: &Path) -> Result<Self, Error> {
        let file =
            BufWriter::new(File::create(path).map_err(|error| Error::file("write", path, error))?);
        Ok(Self { path: path.into(), file, workers: HashMap::new(), slots: HashMap::new() })
    }

    /// Ends when the dispatcher has closed.
    pub async fn record(mut self, dispatcher: Option<Arc<Dispatcher>>) -> Result<(), Error> {
        let header =
            json!({"ph": "M", "name": "process_name", "pid": 0, "args": {"name": "gipsy run"}});
        let mut outcome = write!(self.file, "{{\"version\":1,\"traceEvents\":[\n{header}");
        // After an error it goes on reading, or the run would wait for it.
        while let Some(dispatcher) = &dispatcher
            && let Some(timelines) = dispatcher.read_timelines().await
        {
            outcome = outcome.and_then(|()| {
                timelines.iter().try_for_each(|timeline| self.add(timeline, dispatcher))
            });
            tokio::task::yield_now().await;
        }
        outcome =
            outcome.and_then(|()| writeln!(self.file, "\n]}}")).and_then(|()| self.file.flush());
        outcome.map_err(|error| Error::file("write", &self.path, error))
    }

    fn add(&mut self, timeline: &Timeline, dispatcher: &Dispatcher) -> io::Result<()> {
        let next = self.workers.len() + 1;
        let (pid, tid) = (*self.workers.entry(timeline.worker).or_insert(next), timeline.slot + 1);
        if pid == next {
            let status =
                dispatcher.workers().into_iter().find(|worker| worker.id == timeline.worker);
            let place = status
                .map(|worker| format!(" on {} (pid {})", worker.host, worker.pid))
                .unwrap_or_default();
            let name = format!("worker {}{place}", timeline.worker);
            write!(
                self.file,
                ",\n{}",
                json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}})
            )?;
        }
        if !self.slots.contains_key(&(pid, tid)) {
            let name = format!("slot {tid}");
            write!(
                self.file,
                ",\n{}",
                json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}})
            )?;
        }
        // A worker's times are estimates on the generator's clock, and slices of a track must not overlap.
        let free_from = self.slots.entry((pid, tid)).or_default();
        let (start, length) =
            (timeline.started.max(*free_from), timeline.finished.saturating_sub(timeline.started));
        *free_from = start + length + Duration::from_nanos(1);
        let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
        let name = json!(timeline.procedure.name);
        let (ts, dur, written, received) =
            (micros(start), micros(length), micros(timeline.written), micros(timeline.received));
        let signature = u128::from_be_bytes(timeline.signature.0);
        write!(
            self.file,
            ",\n{{\"ph\":\"X\",\"name\":{name},\"pid\":{pid},\"tid\":{tid},\"ts\":{ts},\"dur\":{dur},"
        )?;
        write!(
            self.file,
            "\"args\":{{\"signature\":\"{signature:032x}\",\"written_us\":{written},\"received_us\":{received}}}}}"
        )
    }
}
