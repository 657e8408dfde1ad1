//! A generator's dispatcher and its workers, in a fleet that nothing else belongs to.

use std::ffi::OsStr;
use std::ops::Range;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use dmf_core::dispatcher::{self, GeneratorSettings, WorkerSettings};
use dmf_core::{Dispatcher, IDemandDispatcher, WorkerDispatcher};
use gipsy_worker::Pool;

use super::channel::{DemandChannel, POLL_INTERVAL};
use super::context::TrialContext;
use super::demands::BuiltInDemands;
use super::error::{STALL_LIMIT, TrialError, TrialResult};
use super::usage::UsageMeter;

/// How long workers have to leave by themselves, which clears their traces from the broker.
const EXIT_LIMIT: Duration = Duration::from_secs(3);

pub struct TrialFleet<'a> {
    context: &'a TrialContext<'a>,
    name: String,
    calls: BuiltInDemands,
    pub generator: Dispatcher,
    /// The slots of a transport that cannot leave this process.
    slots: Option<Arc<WorkerDispatcher>>,
    processes: Vec<Child>,
    killed: usize,
}

impl<'a> TrialFleet<'a> {
    /// Returns when the generator knows every worker.
    pub fn start(context: &'a TrialContext) -> TrialResult<Self> {
        let (case, runtime) = (&context.spec.case, context.runtime);
        let transport = context.registry.open_hosting(&context.spec.url)?;
        let is_remote = transport.is_remote();
        let membership = dispatcher::Fleet {
            name: format!("bench-{:016x}", fastrand::u64(..)),
            durable: case.durable,
            ..dispatcher::Fleet::new(vec![transport])
        };
        let settings = GeneratorSettings {
            title: "gipsy bench".into(),
            batch: case.batch(),
            ..Default::default()
        };
        let mut fleet = Self {
            context,
            name: membership.name.clone(),
            calls: BuiltInDemands::new(case),
            generator: runtime.block_on(Dispatcher::connect(&membership, settings))?,
            slots: None,
            processes: Vec::new(),
            killed: 0,
        };
        let slots = case.workers as usize;
        if is_remote {
            for _ in 0..slots {
                let mut worker =
                    fleet.command(["worker", "--supervised", "--jobs=1", "--quiet"])?;
                fleet.processes.push(worker.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?);
            }
        } else {
            let settings = WorkerSettings { slots, ..Default::default() };
            let worker =
                Arc::new(runtime.block_on(WorkerDispatcher::connect(&membership, settings))?);
            Pool::start(fleet.slots.insert(worker).clone(), slots);
        }
        let started = Instant::now();
        while fleet.generator.progress().slots < slots {
            context.study.check()?;
            fleet.check_workers()?;
            if started.elapsed() > STALL_LIMIT {
                return Err(TrialError::Stalled("word from every worker"));
            }
            thread::sleep(Duration::from_millis(2));
        }
        Ok(fleet)
    }

    /// Whether other processes can join the fleet.
    pub fn is_remote(&self) -> bool {
        self.slots.is_none()
    }

    /// A command of this executable, as a member of the fleet.
    pub fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> io::Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        // A command line is public, and a URL may hold a password.
        command.args(arguments).env("GIPSY_TRANSPORT", &self.context.spec.url);
        command.env("GIPSY_FLEET", &self.name);
        command.env("GIPSY_DURABLE", self.context.spec.case.durable.to_string());
        Ok(command)
    }

    pub fn meter(&self) -> UsageMeter {
        UsageMeter::new(self.context, self.processes.iter().map(Child::id).collect())
    }

    pub fn kill_worker(&mut self) -> io::Result<()> {
        self.killed += 1;
        self.processes[self.killed - 1].kill()
    }

    /// Fails if a worker has ended that should not have.
    pub fn check_workers(&mut self) -> TrialResult<()> {
        for process in &mut self.processes[self.killed..] {
            if let Some(status) = process.try_wait()? {
                return Err(TrialError::Failed(format!("a worker ended ({status})")));
            }
        }
        Ok(())
    }
}

impl DemandChannel for TrialFleet<'_> {
    fn window(&self) -> usize {
        self.generator.window()
    }

    fn send(&self, numbers: Range<u64>) -> TrialResult<()> {
        self.generator.write_demands(numbers.map(|number| self.calls.demand(number)).collect());
        Ok(())
    }

    fn receive(&self) -> TrialResult<Vec<u64>> {
        let results =
            self.context.within(POLL_INTERVAL, self.generator.read_results()).transpose()?;
        results.iter().flatten().map(|result| self.calls.check(result)).collect()
    }
}

impl Drop for TrialFleet<'_> {
    /// The workers go first, since the generator may be hosting their broker.
    fn drop(&mut self) {
        let closed = Instant::now();
        self.processes.iter_mut().for_each(|process| process.stdin = None);
        for process in &mut self.processes {
            while matches!(process.try_wait(), Ok(None)) && closed.elapsed() < EXIT_LIMIT {
                thread::sleep(Duration::from_millis(2));
            }
            let _ = process.kill().and_then(|()| process.wait());
        }
        if let Some(slots) = &self.slots {
            self.context.runtime.block_on(slots.close());
        }
        self.context.runtime.block_on(self.generator.close());
    }
}
