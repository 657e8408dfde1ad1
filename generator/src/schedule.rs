//! Runs a compiled program: chooses what the machine does next, and feeds it results.
//!
//! Finishing what has started comes before starting more, which keeps memory flat.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use dmf_core::{Computed, Outcome, Value};
use futures::FutureExt;

use crate::demands::Demands;
use crate::machine::{Cursor, Machine, Parked, RowNews, Stop};
use crate::plan::Dim;
use crate::retirement::Retirement;
use crate::rows::Rows;
use crate::{Environment, Generator, RunError, Sink, Summary};

/// How long the machine runs between looks at memory, interruption and buffered output.
const TICK: Duration = Duration::from_millis(4);
/// One evaluation that explores and one that finishes what it found.
const MAX_PARKED: usize = 2;

/// Why a run stops early.
enum Halt {
    Satisfied,
    Failed(RunError),
}

impl From<RunError> for Halt {
    fn from(error: RunError) -> Self {
        Self::Failed(error)
    }
}

fn heed(flow: ControlFlow<()>) -> Result<(), Halt> {
    flow.continue_value().ok_or(Halt::Satisfied)
}

pub fn run(
    generator: Generator,
    environment: &Environment,
    sink: &mut dyn Sink,
) -> Result<Summary, RunError> {
    let Generator { code, heap, at, axes, take, reach, .. } = generator;
    let attention = AtomicBool::new(false);
    let (ticked, next_tick) = mpsc::channel();
    let mut machine =
        Machine::new(&code, heap, Demands::new(environment.link.as_ref()), &attention);
    let scheduler = Scheduler {
        retirement: reach.map(|reach| Retirement::new(&reach, &code, &mut machine)),
        machine,
        rows: Rows::new(axes.iter().map(|(_, tags)| tags.clone()), take),
        fixed: at,
        axes: axes.iter().map(|(dim, _)| *dim).collect(),
        waits: code.variables[code.result()].waits,
        parked: Vec::new(),
        results_due: false,
        environment,
        sink,
        attention: &attention,
        ticked,
    };
    std::thread::scope(|threads| {
        let attention = &attention;
        threads.spawn(move || keep_time(attention, &next_tick));
        scheduler.finish()
    })
}

/// Asks for attention once a tick. It sleeps until it has been given it, so that a run that only
/// waits costs nothing, and it ends with the channel.
fn keep_time(attention: &AtomicBool, ticked: &mpsc::Receiver<()>) {
    loop {
        match ticked.recv_timeout(TICK) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) => {
                attention.store(true, Ordering::Relaxed);
                let _ = ticked.recv();
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

struct Scheduler<'a> {
    machine: Machine<'a>,
    rows: Rows,
    fixed: Vec<(Dim, Value)>,
    axes: Vec<Dim>,
    /// Whether a row can wait.
    waits: bool,
    retirement: Option<Retirement<'a>>,
    parked: Vec<Parked>,
    /// Whether it is time to look for results, though there is other work.
    results_due: bool,
    environment: &'a Environment,
    sink: &'a mut dyn Sink,
    attention: &'a AtomicBool,
    ticked: mpsc::Sender<()>,
}

impl Scheduler<'_> {
    fn finish(mut self) -> Result<Summary, RunError> {
        let outcome = self.all_rows();
        let _ = self.sink.flush();
        match outcome {
            Err(Halt::Failed(error)) => Err(error),
            _ => Ok(Summary { repeated: self.machine.demands.repeated.drain().collect() }),
        }
    }

    fn all_rows(&mut self) -> Result<(), Halt> {
        loop {
            if self.attention.load(Ordering::Relaxed) {
                self.tick()?;
            }
            if std::mem::take(&mut self.results_due)
                && let Some(results) = self
                    .machine
                    .demands
                    .dispatcher()
                    .and_then(|link| link.read_results().now_or_never())
            {
                self.receive(results.map_err(RunError::from)?)?;
            }
            self.hand_over_rows()?;
            let has_room = self.machine.demands.has_room();
            if self.parked.len() < MAX_PARKED
                && let Some(cursor) = self.machine.start_ready_task()
            {
                self.evaluate(cursor, None)?;
            } else if has_room && let Some(parked) = self.parked.pop() {
                let cursor = self.machine.unpark(parked);
                self.evaluate(cursor, None)?;
            } else if has_room && let Some((row, tags)) = self.rows.start() {
                let fixed = self.fixed.iter().map(|(dim, tag)| (dim, tag));
                for (&dim, tag) in self.axes.iter().zip(tags).chain(fixed) {
                    self.machine.context[dim] =
                        self.machine.tags.number(tag).expect("the query's tags are checked");
                }
                let origin = self.axes.first().map_or(0, |&dim| self.machine.context[dim]);
                let cursor = self.machine.start_row(row, origin);
                self.evaluate(cursor, (!self.waits).then_some(row))?;
            } else if self.machine.demands.dispatcher().is_some() {
                self.wait()?;
            } else if self.rows.any_unfinished() {
                self.machine.break_cycle();
            } else {
                return Ok(());
            }
        }
    }

    /// Runs the machine until it is done or must be parked. `row` is one that has no task.
    fn evaluate(&mut self, mut cursor: Cursor, row: Option<u64>) -> Result<(), Halt> {
        loop {
            match self.machine.execute(cursor) {
                Stop::Paused(paused) => {
                    self.tick()?;
                    cursor = paused;
                }
                Stop::Full(full) => {
                    self.parked.push(self.machine.park(full));
                    return Ok(());
                }
                Stop::Done(word) => {
                    if let Some(row) = row {
                        self.rows.learn(row, RowNews::Finished(self.machine.heap.value(word)));
                    }
                    return Ok(());
                }
            }
        }
    }

    fn tick(&mut self) -> Result<(), Halt> {
        self.attention.store(false, Ordering::Relaxed);
        let _ = self.ticked.send(());
        if self.environment.interrupt.is_cancelled() {
            return Err(RunError::Interrupted.into());
        }
        self.machine.collect_garbage();
        let limit = self.environment.max_memory;
        if self.machine.is_at_capacity()
            || memory_stats::memory_stats().is_some_and(|used| used.physical_mem as u64 > limit)
        {
            let (name, depth) = self.machine.glutton();
            return Err(RunError::OutOfMemory {
                name: name.text.to_string(),
                span: name.span,
                depth,
            }
            .into());
        }
        self.results_due = true;
        self.machine.demands.flush();
        heed(self.sink.flush())
    }

    fn wait(&mut self) -> Result<(), Halt> {
        let had_room = self.machine.demands.has_room();
        self.machine.demands.flush();
        let Some(dispatcher) = self
            .machine
            .demands
            .dispatcher()
            .filter(|_| had_room || !self.machine.demands.has_room())
        else {
            return Ok(());
        };
        heed(self.sink.flush())?;
        let results = futures::executor::block_on(
            self.environment.interrupt.run_until_cancelled(dispatcher.read_results()),
        );
        self.receive(results.ok_or(RunError::Interrupted)?.map_err(RunError::from)?)
    }

    fn receive(&mut self, results: Vec<Computed>) -> Result<(), Halt> {
        for Computed { signature, outcome, printed, computing } in results {
            if !printed.is_empty() {
                self.sink.printed(&printed);
            }
            let value = match outcome {
                Outcome::Returned(value) => value,
                Outcome::Crashed(cause) => Value::error(cause),
                Outcome::Unusable(message) => return Err(RunError::Unusable(message).into()),
            };
            for task in self.machine.demands.answer(signature, &value, computing) {
                self.machine.receive(task, value.clone());
            }
        }
        Ok(())
    }

    fn hand_over_rows(&mut self) -> Result<(), Halt> {
        for (row, news) in self.machine.tasks.news.drain(..) {
            self.rows.learn(row, news);
        }
        while let Some((row, value)) = self.rows.pop_finished() {
            if value != Value::Eod {
                heed(self.sink.row(&row.tags, &value))?;
            }
            if let (Some(retirement), [Value::Int(tag), ..]) = (&mut self.retirement, &row.tags[..])
            {
                retirement.row_finished(*tag, &mut self.machine);
            }
        }
        Ok(())
    }
}
