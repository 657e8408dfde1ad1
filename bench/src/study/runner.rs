//! Runs single trials on their brokers, and checks what programs print.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::time::{Duration, Instant};

use super::Surroundings;
use super::process::Process;
use super::site::Site;
use super::target::{Place, Target};
use crate::experiment::{Cell, Measure, Method, Workload};
use crate::results::Sample;
use crate::trial::{Order, Task, Word};

/// A program, and the flags that it runs with.
type Run = (String, Vec<String>);

pub struct Runner<'a> {
    around: &'a Surroundings<'a>,
    /// By target, and by whether the broker is set up specially.
    sites: BTreeMap<(String, bool), Site>,
    /// The hash of what each prints on the transport `local`, unless that changes from run to run.
    outputs: BTreeMap<Run, Option<String>>,
}

impl<'a> Runner<'a> {
    pub fn new(around: &'a Surroundings) -> Self {
        Self { around, sites: BTreeMap::new(), outputs: BTreeMap::new() }
    }

    /// The broker for a cell, which is started if need be.
    pub fn site(&mut self, target: &Target, cell: &Cell) -> io::Result<&mut Site> {
        Ok(match self.sites.entry((target.name.clone(), Site::is_special(target, cell))) {
            Entry::Occupied(site) => site.into_mut(),
            Entry::Vacant(place) => place.insert(Site::open(target, cell, self.around.executable)?),
        })
    }

    /// Learns what a cell's program should print, if it has one.
    pub fn rehearse(
        &mut self,
        cell: &Cell,
        method: &Method,
        timeout: Duration,
    ) -> Result<(), String> {
        if let Some(run) = run_of(cell, method).filter(|run| !self.outputs.contains_key(run)) {
            tracing::info!("running {} in one process, to learn what it should print", run.0);
            let output = self.reference(cell, method, timeout)?;
            self.outputs.insert(run, output);
        }
        Ok(())
    }

    fn reference(
        &self,
        cell: &Cell,
        method: &Method,
        timeout: Duration,
    ) -> Result<Option<String>, String> {
        let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let task = Task {
            cell: Cell { workers, batch: None, durable: false, ..cell.clone() },
            method: Method { warm_up: Duration::ZERO, ..method.clone() },
            url: "local".into(),
            broker: None,
            broker_is_capped: false,
        };
        Ok(supervise(self.around, task, timeout, || Ok(()))?.output)
    }

    pub fn trial(
        &mut self,
        target: &Target,
        cell: &Cell,
        method: &Method,
        timeout: Duration,
    ) -> Result<Sample, String> {
        let (around, mut fresh) = (self.around, None);
        let site = match cell.measure {
            Measure::Capacity { .. } => {
                Site::open(target, cell, around.executable).map(|site| fresh.insert(site))
            }
            _ => self.site(target, cell),
        };
        let site = site.map_err(|error| error.to_string())?;
        let mut sample = supervise(around, site.task(cell, method), timeout, || site.crash())?;

        let Some(run) = run_of(cell, method) else { return Ok(sample) };
        if self.outputs[&run].is_some() && self.outputs[&run] != sample.output {
            if self.reference(cell, method, timeout)? == self.outputs[&run] {
                return Err("wrong result: the program printed something else on `local`".into());
            }
            self.outputs.insert(run.clone(), None);
        }
        if self.outputs[&run].is_none() {
            sample.notes.push(
                "its output differs from run to run, so it was checked only for errors".into(),
            );
        }
        if target.place == Place::Hosted {
            sample.notes.push("the store was outside the process of `gipsy run`".into());
        }
        Ok(sample)
    }
}

fn run_of(cell: &Cell, method: &Method) -> Option<Run> {
    match &cell.workload {
        Workload::Program(path) => Some((path.clone(), method.arguments.clone())),
        _ => None,
    }
}

/// Has a process carry out a task, and restarts the broker when it asks.
fn supervise(
    around: &Surroundings,
    task: Task,
    timeout: Duration,
    mut crash: impl FnMut() -> io::Result<()>,
) -> Result<Sample, String> {
    let limit = timeout.saturating_add(2 * (task.method.warm_up + task.method.duration));
    let is_calm = matches!(task.cell.measure, Measure::Throughput { .. } | Measure::Latency { .. });
    let started = Process::start(around.executable, &Order::Measure(task.into()));
    let mut process = started.map_err(|error| format!("cannot start a trial: {error}"))?;
    let mut converse = || loop {
        match process.hear(limit, around.interrupt)? {
            Word::Done(outcome) => return outcome.map_err(io::Error::other),
            Word::RestartBroker => {
                let killed = Instant::now();
                crash()?;
                process.tell(&killed.elapsed().as_secs_f64())?;
            }
        }
    };
    match converse() {
        // Where a fault is the point of the trial, warnings of it are no news.
        Ok(mut sample) => {
            let log = process.log();
            let warnings = log.iter().filter_map(|line| line.strip_prefix("warning: "));
            sample.notes.extend(warnings.filter(|_| is_calm).map(String::from));
            Ok(sample)
        }
        Err(error) => Err([vec![error.to_string()], process.log()].concat().join("\n")),
    }
}
