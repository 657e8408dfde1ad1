//! Input streams and files.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};

use dmf_core::Value;
use gipsy_generator::{Environment, Generator, InputSource, Optimisations, Query, RunError, Sink};
use lucid_frontend::{Input, Options};

use crate::fleet::Fleet;
use crate::harness::{compile, compile_with, environment};

/// A run of a program whose input `x` has this source.
fn prepare(source: &str, x: Arc<dyn InputSource>) -> (Generator, Environment) {
    let inputs = vec![Input { name: "x".into(), dimension: None }];
    let program = compile_with(source, &Options { inputs, ..Options::default() });
    let generator = Generator::new(&program, &Query::default(), &Optimisations::default()).unwrap();
    let mut environment = environment(&program, &generator, Arc::new(Fleet::new(100, 1)));
    environment.inputs.insert("x".into(), x);
    (generator, environment)
}

fn printed(rows: &[(Vec<Value>, Value)]) -> String {
    Vec::from_iter(rows.iter().map(|(_, value)| value.to_string())).join(" ")
}

/// 0, 1, 2 and so on up to an end or a fault.
#[derive(Default)]
struct Numbers {
    count: u64,
    faulty: bool,
    furthest: AtomicU64,
    /// How far behind the furthest a read has been.
    lag: AtomicU64,
}

impl InputSource for Numbers {
    fn get(&self, index: u64) -> Result<Value, String> {
        self.lag.fetch_max(self.furthest.fetch_max(index, Relaxed).saturating_sub(index), Relaxed);
        match index {
            _ if index < self.count => Ok(Value::Int(index as i64)),
            _ if self.faulty => Err("bad line".into()),
            _ => Ok(Value::Eod),
        }
    }
}

#[test]
fn an_input_is_eod_outside_its_values() {
    for (source, output) in [
        ("total where total = x fby total + next x; end", "0 1 3"),
        (
            "[iseod prev x, x @.i 2, iserror(x @.i \"a\")] where dimension i; x = 9; end",
            "[true, 2, true]",
        ),
    ] {
        let (generator, environment) =
            prepare(source, Arc::new(Numbers { count: 3, ..Numbers::default() }));
        let mut rows = Vec::new();
        generator.run(&environment, &mut rows).unwrap();
        assert_eq!(printed(&rows), output);
    }
}

#[test]
fn a_fold_goes_over_its_input_once() {
    for fold in ["sum", "product", "min", "max", "mean", "count", "last"] {
        let numbers = Arc::new(Numbers { count: 5000, ..Numbers::default() });
        let (generator, environment) =
            prepare(&format!("{fold}.time(x wvr x % 3 == 0)"), numbers.clone());
        generator.run(&environment, &mut Vec::new()).unwrap();
        assert!(numbers.furthest.load(Relaxed) == 5000 && numbers.lag.load(Relaxed) < 10, "{fold}");
    }
}

#[test]
fn a_source_that_fails_ends_the_run_after_the_rows_before_it() {
    let (generator, environment) =
        prepare("plain(x)", Arc::new(Numbers { count: 3, faulty: true, ..Numbers::default() }));
    let mut rows = Vec::new();
    assert_eq!(generator.run(&environment, &mut rows).unwrap_err().to_string(), "bad line");
    assert_eq!(printed(&rows), "0 1 2");
}

/// A pipe whose values come through a channel.
struct Pipe(Mutex<(mpsc::Receiver<Value>, Vec<Value>)>);

impl InputSource for Pipe {
    fn get(&self, index: u64) -> Result<Value, String> {
        let (channel, values) = &mut *self.0.lock().unwrap();
        values.extend(channel.iter().take((index as usize + 1).saturating_sub(values.len())));
        Ok(values.get(index as usize).cloned().unwrap_or(Value::Eod))
    }

    fn would_block(&self, index: u64) -> bool {
        !self.0.try_lock().is_ok_and(|state| index < state.1.len() as u64)
    }
}

/// Calls a function with each row, but only once that has been flushed.
struct Buffered<F>(Vec<Value>, F);

impl<F: FnMut(Value)> Sink for Buffered<F> {
    fn row(&mut self, _: &[Value], value: &Value) -> ControlFlow<()> {
        self.0.push(value.clone());
        ControlFlow::Continue(())
    }

    fn flush(&mut self) -> ControlFlow<()> {
        self.0.drain(..).for_each(&mut self.1);
        ControlFlow::Continue(())
    }
}

#[test]
fn rows_appear_and_a_run_can_be_interrupted_while_a_pipe_is_silent() {
    for source in ["x + 1", "plain(pure(x) + 1)"] {
        let (writer, channel) = mpsc::channel();
        let (generator, environment) =
            prepare(source, Arc::new(Pipe(Mutex::new((channel, Vec::new())))));
        writer.send(Value::Int(0)).unwrap();
        let answer = |row| match row {
            Value::Int(5) => environment.interrupt.cancel(),
            row => writer.send(row).unwrap(),
        };
        let outcome = generator.run(&environment, &mut Buffered(Vec::new(), answer));
        assert!(matches!(outcome, Err(RunError::Interrupted)), "{outcome:?}");
    }
}

/// 0, 1, 2 and so on, and from this index what is sent.
struct Late(u64, Pipe);

impl InputSource for Late {
    fn get(&self, index: u64) -> Result<Value, String> {
        index.checked_sub(self.0).map_or(Ok(Value::Int(index as i64)), |late| self.1.get(late))
    }

    fn would_block(&self, index: u64) -> bool {
        index.checked_sub(self.0).is_some_and(|late| self.1.would_block(late))
    }
}

#[test]
fn a_task_that_waits_for_a_pipe_does_not_hold_up_a_row_that_waits_for_room() {
    // Row 0 fills the window. Meanwhile `ahead`, which no row waits for, gets to the silent pipe.
    let source =
        "if iseod ahead then 0 else sum(plain(2 * #.k) @ [k: 1 to 300] where dimension k; end) fi
where ahead = plain(if pure(0) == 0 then iseod next x else false fi); end";
    let (writer, channel) = mpsc::channel();
    let (generator, environment) =
        prepare(source, Arc::new(Late(1, Pipe(Mutex::new((channel, Vec::new()))))));
    let mut rows = Vec::new();
    let answer = |row| {
        rows.push(row);
        environment.interrupt.cancel();
    };
    let outcome = generator.run(&environment, &mut Buffered(Vec::new(), answer));
    assert!(matches!(outcome, Err(RunError::Interrupted)), "{outcome:?}");
    assert_eq!(rows, [Value::Int(90_300)]);
    drop(writer);
}

#[test]
fn a_file_is_read_once() {
    let program = compile(
        r#"[text(file("a")), length(file("a")), file("b")[0] == 1 or true, iserror file("b")]"#,
    );
    let (asked, paths) = mpsc::channel();
    let read_file = Box::new(move |path: &str| {
        asked.send(path.to_owned()).unwrap();
        if path == "a" { Ok("é".into()) } else { Err(std::io::ErrorKind::NotFound.into()) }
    });
    let (generator, mut rows) = (
        Generator::new(&program, &Query::default(), &Optimisations::default()).unwrap(),
        Vec::new(),
    );
    generator.run(&Environment { read_file, ..Environment::default() }, &mut rows).unwrap();
    assert_eq!(printed(&rows), r#"["é", 2, true, true]"#);
    assert_eq!(Vec::from_iter(paths.try_iter()), ["a", "b"]);
}
