//! Runs a program that may call `plain(x)`, `pair(x, y)` and the immutable `pure(x)`.

use std::sync::Arc;

use dmf_core::{Code, Language, Procedure, ResourceId, Value};
use gipsy_generator::{
    Axis, Environment, Generator, Optimisations, ProcedureDispatch, Query, Summary, Tags,
};
use lucid_frontend::core::{ProcedureId, Program};
use lucid_frontend::{Dialect, Options};

use crate::fleet::Fleet;

const PROCEDURES: &str = "\n#funcdecl\nimmutable pure;\n#PYTHON\ndef plain(x): pass\ndef pure(x): pass\ndef pair(x, y): pass\n";

pub struct Run {
    pub rows: Vec<(Vec<Value>, Value)>,
    /// Sorted.
    pub calls: Vec<String>,
    pub most_outstanding: usize,
    pub summary: Summary,
}

impl Run {
    pub fn values(&self) -> String {
        self.rows.iter().map(|(_, value)| value.to_string()).collect::<Vec<_>>().join(" ")
    }

    /// Each row's tags and then its value.
    pub fn table(&self) -> String {
        let cells = self.rows.iter().flat_map(|(tags, value)| tags.iter().chain([value]));
        cells.map(Value::to_string).collect::<Vec<_>>().join(" ")
    }
}

pub fn compile(source: &str) -> Program {
    compile_with(source, &Options::default())
}

pub fn compile_with(source: &str, options: &Options) -> Program {
    let source =
        format!("{source}{}", if options.dialect == Dialect::Ipl { PROCEDURES } else { "" });
    lucid_frontend::compile(&source, options)
        .unwrap_or_else(|errors| panic!("{}", errors[0].render("test", &source, false)))
}

/// Compiles every entry at its first demand, for a small memory. The interpreter does not race it.
pub fn eager() -> Optimisations {
    Optimisations {
        hot_steps: 0,
        head_start: u64::MAX,
        native_memory: 8 << 20,
        ..Optimisations::default()
    }
}

pub fn over(axes: &[(&str, Tags)]) -> Query {
    let over = axes
        .iter()
        .map(|(dimension, tags)| Axis { dimension: (*dimension).into(), tags: tags.clone() })
        .collect();
    Query { over, ..Query::default() }
}

pub fn run_with(
    program: &Program,
    query: &Query,
    optimisations: &Optimisations,
    fleet: Fleet,
) -> Run {
    run_generator(program, Generator::new(program, query, optimisations).unwrap(), fleet)
}

pub fn run_generator(program: &Program, generator: Generator, fleet: Fleet) -> Run {
    let (fleet, mut rows) = (Arc::new(fleet), Vec::new());
    let environment = environment(program, &generator, fleet.clone());
    let summary = generator.run(&environment, &mut rows).unwrap();
    let mut log = fleet.log.lock().unwrap();
    log.calls.sort();
    Run {
        rows,
        calls: std::mem::take(&mut log.calls),
        most_outstanding: log.most_outstanding,
        summary,
    }
}

pub fn environment(program: &Program, generator: &Generator, fleet: Arc<Fleet>) -> Environment {
    let code = Code::Hosted {
        language: Language::Python,
        resource: ResourceId::of(b""),
        digest: Default::default(),
    };
    let procedure =
        |id: ProcedureId| (id, Arc::new(Procedure::new(program[id].name.clone(), code.clone())));
    let dispatch = ProcedureDispatch {
        dispatcher: fleet,
        procedures: generator.procedures().into_iter().map(procedure).collect(),
    };
    Environment { dispatch: Some(dispatch), max_memory: 4 << 30, ..Environment::default() }
}

pub fn run(source: &str, query: &Query) -> Run {
    run_with(&compile(source), query, &Optimisations::default(), Fleet::new(100, 1))
}

pub fn value(source: &str) -> String {
    run(source, &Query::default()).values()
}

/// Checks the values of programs that share the clause `where clause end`.
#[track_caller]
pub fn assert_values(clause: &str, cases: &[(&str, &str)]) {
    for (subject, expected) in cases {
        let query = Query { take: Some(20), ..Query::default() };
        assert_eq!(
            run(&format!("{subject} where {clause} end"), &query).values(),
            *expected,
            "{subject}"
        );
    }
}
