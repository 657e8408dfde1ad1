//! Takes results in, and hands rows out.

use std::pin::pin;

use dmf_core::{Computed, Outcome, Value};
use futures::future::{Either, pending, select};
use smallvec::SmallVec;

use super::{Halt, Scheduler, heed};
use crate::RunError;
use crate::plan::Dim;

impl Scheduler<'_> {
    pub(super) fn wait(&mut self) -> Result<(), Halt> {
        let had_room = self.machine.demands.has_room();
        self.machine.demands.flush();
        if !had_room && self.machine.demands.has_room() {
            return Ok(());
        }
        heed(self.sink.flush())?;
        let dispatcher = self.machine.demands.dispatcher();
        let read = self.parked.last_mut().and_then(|last| last.read.as_mut());
        let results = self.eager.wait(
            self.machine.demands.is_chain(),
            self.environment.interrupt.run_until_cancelled(async {
                let results = dispatcher
                    .map_or(Either::Right(pending()), |link| Either::Left(link.read_results()));
                let read =
                    read.map_or(Either::Right(pending()), |read| Either::Left(read.changed()));
                match select(pin!(read), results).await {
                    Either::Left(_) => Ok(Vec::new()),
                    Either::Right((results, _)) => results,
                }
            }),
        );
        self.receive(results.ok_or(RunError::Interrupted)?.map_err(RunError::from)?)
    }

    pub(super) fn receive(&mut self, results: Vec<Computed>) -> Result<(), Halt> {
        for Computed { signature, outcome, printed, computing, observation } in results {
            self.sink.observed(observation);
            if !printed.is_empty() {
                self.sink.printed(&printed);
            }
            let value = match outcome {
                Outcome::Returned(value) | Outcome::Recovered(value) => value,
                Outcome::Crashed(cause) => Value::error(cause),
                Outcome::Unusable(message) => return Err(RunError::Unusable(message).into()),
            };
            if matches!(value, Value::Error(_)) {
                self.sink.call_failed();
            }
            for task in self.machine.demands.answer(signature, &value, computing) {
                self.machine.receive(task, value.clone());
            }
        }
        Ok(())
    }

    pub(super) fn hand_over_rows(&mut self) -> Result<(), Halt> {
        for (row, news) in self.machine.tasks.news.drain(..) {
            self.rows.learn(row, news);
        }
        // Once a worker has answered, the run may end and stop the calls that no value waited for.
        if self.machine.demands.is_worker() && self.machine.tasks.wanted > 0 {
            return Ok(());
        }
        while let Some((row, value)) = self.rows.pop_finished() {
            if value != Value::Eod || self.machine.demands.is_worker() {
                let tag = |(&dim, position): (&Dim, &Value)| {
                    self.code.dimensions[dim].tag(position.clone())
                };
                let tags: SmallVec<[Value; 2]> = self.axes.iter().zip(&row.tags).map(tag).collect();
                heed(self.sink.row(&tags, &value))?;
            }
            if self.rows.seem_endless() {
                return Err(RunError::Endless.into());
            }
            if let Some((detail, rows)) = &mut self.explaining
                && let Some(cell) = rows.pop_front().filter(|_| value != Value::Eod)
            {
                let machine = &self.machine;
                self.sink.explained(&machine.trace.explain(&cell, &value, *detail, &|context| {
                    machine.printed(context.iter().copied())
                }));
            }
        }
        Ok(())
    }
}
