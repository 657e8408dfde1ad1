//! Criterion benchmarks of the parser, the engine, the codec and the dispatcher.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{BatchSize, Criterion, Throughput};
use dmf_core::dispatcher::{Fleet, GeneratorSettings, WorkerSettings};
use dmf_core::memory::MemoryTransport;
use dmf_core::{
    Code, Demand, Dispatcher, IDemandDispatcher, Procedure, Signature, Value, WorkerDispatcher,
    codec,
};
use gipsy_generator::{Environment, Generator};
use gipsy_worker::Pool;
use lucid_frontend::{Options, compile};

/// Programs, each with a size that takes it some milliseconds.
const PROGRAMS: [(&str, &str, i64); 5] = [
    ("calls", include_str!("../workloads/calls.ipl"), 22),
    ("lattice", include_str!("../workloads/lattice.ipl"), 300),
    ("primes", include_str!("../workloads/primes.ipl"), 2000),
    ("recurrence", include_str!("../workloads/recurrence.ipl"), 100_000),
    ("sieve", include_str!("../workloads/sieve.ipl"), 200),
];

fn parser(criterion: &mut Criterion) {
    let definitions = (1..=1000)
        .map(|n| format!("x{n} = {n} fby.d if x{} > 0 then x{n} * 2 else 1 fi;\n", n - 1));
    let long =
        format!("x1000 where dimension d; x0 = #.d; {} end", definitions.collect::<String>());
    let mut group = criterion.benchmark_group("parser");
    for (name, source) in [("short", PROGRAMS[2].1), ("long", &long)] {
        group.throughput(Throughput::Bytes(source.len() as u64));
        group.bench_function(name, |timer| {
            timer.iter(|| compile(black_box(source), &Options::default()).unwrap())
        });
    }
}

fn engine(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("engine");
    for (name, source, size) in PROGRAMS {
        let options =
            Options { settings: vec![("size".into(), Value::Int(size))], ..Options::default() };
        let program = compile(source, &options).unwrap();
        let prepare =
            || Generator::new(&program, &Default::default(), &Default::default()).unwrap();
        let evaluate = |generator: Generator| {
            let mut rows = Vec::new();
            generator.run(&Environment::default(), &mut rows).unwrap();
            assert!(matches!(rows[..], [(_, Value::Int(_))]));
        };
        group.bench_function(name, |timer| {
            timer.iter_batched(prepare, evaluate, BatchSize::SmallInput)
        });
    }
}

fn codec(criterion: &mut Criterion) {
    let record = |n| {
        Value::record(vec![("n".into(), Value::Int(n)), ("name".into(), "Lima".into())]).unwrap()
    };
    let mut group = criterion.benchmark_group("codec");
    for (name, value) in [
        ("integers", Value::array((0..1000).map(Value::Int).collect()).unwrap()),
        ("records", Value::array((0..1000).map(record).collect()).unwrap()),
        ("bytes", Value::Bytes(vec![7; 1 << 20].into())),
    ] {
        let bytes = codec::encode(&value);
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        group.bench_function(format!("encode {name}"), |timer| {
            timer.iter(|| codec::encode(black_box(&value)))
        });
        group.bench_function(format!("decode {name}"), |timer| {
            timer.iter(|| codec::decode::<Value>(black_box(&bytes)).unwrap());
        });
    }
}

/// Round trips to one slot, through a broker in memory.
fn dispatcher(criterion: &mut Criterion) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let fleet = Fleet::new(vec![Arc::new(MemoryTransport::default())]);
    let generator =
        runtime.block_on(Dispatcher::connect(&fleet, GeneratorSettings::default())).unwrap();
    let settings = WorkerSettings { slots: 1, ..WorkerSettings::default() };
    Pool::start(
        Arc::new(runtime.block_on(WorkerDispatcher::connect(&fleet, settings)).unwrap()),
        1,
    );

    let procedure = Arc::new(Procedure::new("echo", Code::BuiltIn));
    let mut demands = (0..).map(|number| {
        let arguments = vec![Value::Int(number)];
        Demand {
            signature: Signature::of_call(&procedure, &arguments),
            procedure: procedure.clone(),
            arguments,
            seed: 0,
        }
    });
    let mut group = criterion.benchmark_group("dispatcher");
    for count in [1, 10_000] {
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(format!("{count} at once"), |timer| {
            timer.iter(|| {
                generator.write_demands(demands.by_ref().take(count).collect());
                let mut missing = count;
                while missing > 0 {
                    missing -= runtime.block_on(generator.read_results()).unwrap().len();
                }
            });
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for benchmark in [parser, engine, codec, dispatcher] {
        benchmark(&mut criterion);
    }
    criterion.final_summary();
}
