//! A fleet for one test, and a record of the calls that it makes.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;

use dmf_core::agent::NodeId;
use serde_json::Value;

use super::server::Server;
use crate::brokers::fleet_name;
use crate::process::{Folder, Process, eventually, has_ended};

/// A procedure that began.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub number: u32,
    pub worker: u32,
    pub host: u32,
}

/// Its workers and runs share a folder.
pub struct Fleet {
    pub folder: Folder,
    pub name: String,
    flags: String,
}

/// The broker of a transport, and a fleet on it.
pub fn fleet_on(transport: &str) -> (Server, Fleet) {
    with_fleet(Server::plain(transport))
}

pub fn with_fleet(server: Server) -> (Server, Fleet) {
    let fleet = Fleet::at(&[server.url()]);
    (server, fleet)
}

/// What a run of `job` over these tags prints.
pub fn squares(tags: impl IntoIterator<Item = u32>) -> String {
    tags.into_iter().map(|tag| format!("{tag}\t{}\n", u64::from(tag).pow(2))).collect()
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| what.into(), || holds().then_some(()));
}

impl Call {
    #[track_caller]
    pub fn is_cancelled(&self) {
        until("the end of a host", || has_ended(self.host));
    }
}

impl Fleet {
    pub fn at(urls: &[String]) -> Self {
        let folder = Folder::new();
        let name = fleet_name();
        let transports: String = urls.iter().map(|url| format!("--transport '{url}' ")).collect();
        Self { folder, flags: format!("{transports}--fleet {name}"), name }
    }

    /// Starts any command that talks to the fleet.
    pub fn start(&self, arguments: &str) -> Process {
        self.start_with(arguments, &[])
    }

    pub fn start_with(&self, arguments: &str, environment: &[(&str, &str)]) -> Process {
        let mut command = self.folder.command(&format!("{arguments} {}", self.flags));
        command.envs(environment.iter().copied());
        self.folder.spawn(command).vital()
    }

    /// Starts a worker with one slot, and waits until it has joined.
    pub fn worker(&self) -> Process {
        self.worker_with("--jobs 1", &[])
    }

    pub fn worker_with(&self, flags: &str, environment: &[(&str, &str)]) -> Process {
        let worker = self.start_with(&format!("worker {flags}"), environment);
        worker.says("is ready");
        worker
    }

    /// Starts a run that has no slots of its own, of an expression in the dimension `i`.
    pub fn run(&self, expression: &str, flags: &str) -> Process {
        let procedures = include_str!("procedures.py");
        let program = format!("#PYTHON\n{procedures}#LUCID\n{expression} where dimension i; end");
        let name = format!("{}.ipl", fleet_name());
        fs::write(self.folder.path(&name), program).unwrap();
        self.start(&format!("run {name} --workers 0 {flags}"))
    }

    /// Starts a run of `job` for each of these tags.
    pub fn jobs(&self, tags: Range<u32>, flags: &str) -> Process {
        self.run("job(#.i)", &format!("--over i={}..{} {flags}", tags.start, tags.end - 1))
    }

    /// Makes calls with this number wait until they are released.
    pub fn hold(&self, number: u32) {
        fs::write(self.folder.path(&format!("hold-{number}")), "").unwrap();
    }

    pub fn release(&self, number: u32) {
        fs::remove_file(self.folder.path(&format!("hold-{number}"))).unwrap();
    }

    pub fn calls(&self) -> Vec<Call> {
        let call = |line: &str| {
            let mut fields = line.strip_suffix('\n')?.split(' ').map(|it| it.parse().unwrap());
            Some(Call { number: fields.next()?, worker: fields.next()?, host: fields.next()? })
        };
        self.folder.read("calls").split_inclusive('\n').filter_map(call).collect()
    }

    /// Waits for the call with this number to begin for the `nth` time, from 1.
    #[track_caller]
    pub fn call(&self, number: u32, nth: usize) -> Call {
        eventually(
            || format!("try {nth} of call {number}"),
            || self.calls().into_iter().filter(|call| call.number == number).nth(nth - 1),
        )
    }

    #[track_caller]
    pub fn await_calls(&self, count: usize) {
        until(&format!("{count} calls"), || self.calls().len() >= count);
    }

    /// Asserts that just these calls ran, each once, but for those `repeated` so many times.
    #[track_caller]
    pub fn ran(&self, numbers: impl IntoIterator<Item = u32>, repeated: &[(u32, usize)]) {
        let mut counts = BTreeMap::new();
        self.calls().iter().for_each(|call| *counts.entry(call.number).or_default() += 1);
        let mut expected: BTreeMap<_, _> = numbers.into_iter().map(|number| (number, 1)).collect();
        expected.extend(repeated.iter().copied());
        counts.retain(|number, count| expected.remove(number) != Some(*count));
        assert!(counts.is_empty(), "these calls ran another number of times: {counts:?}");
        assert!(expected.is_empty(), "these calls did not run: {expected:?}");
    }

    pub fn id_of(&self, run: &Process) -> NodeId {
        let is_it = |status: &&Value| status["pid"] == run.pid();
        let runs = self.shows("run", |runs| runs.iter().any(|status| is_it(&status)));
        runs.iter().find(is_it).unwrap()["id"].as_str().unwrap().parse().unwrap()
    }

    /// Starts a run whose first call does not end, and waits for that call.
    pub fn stuck_run(&self, flags: &str) -> (Process, Call) {
        (0..5).for_each(|number| self.hold(number));
        let run = self.jobs(0..5, flags);
        self.await_calls(1);
        (run, self.calls()[0])
    }

    /// Waits until `fleet status` shows members of a kind, `worker` or `run`, that pass a test.
    #[track_caller]
    pub fn shows(&self, kind: &str, test: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let look = || {
            let status = self.start("fleet status --format jsonl").finish();
            let lines = status.ends(0, &[]).stdout.lines();
            let members = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
            let members: Vec<_> = members.filter(|member| member["kind"] == kind).collect();
            test(&members).then_some(members)
        };
        eventually(|| format!("the right {kind}s in the status"), look)
    }
}
