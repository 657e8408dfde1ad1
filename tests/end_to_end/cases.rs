//! The programs in `tests/cases`, whose answers are known.

use std::collections::BTreeMap;
use std::fs;

use regex_lite::Regex;
use serde::Deserialize;

use crate::brokers::{on_every_transport, private_fleet};
use crate::process::{Folder, repository};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    program: String,
    suffix: Option<String>,
    files: BTreeMap<String, String>,
    /// The arguments of an earlier run in the same folder.
    before: Option<String>,
    args: String,
    stdin: String,
    stdout: String,
    exit: i32,
    /// Phrases, in either case.
    stderr: Vec<String>,
    /// How many lines the run leaves in each file.
    lines: BTreeMap<String, usize>,
}

/// The words of an output, with floats to six decimals.
fn words(text: &str) -> Vec<String> {
    let word = Regex::new(r"[\[\]{},:]|[^\s\[\]{},:]+").unwrap();
    let rounded = |word: &str| {
        word.parse::<f64>()
            .ok()
            .filter(|_| word.contains('.'))
            .map_or(word.into(), |float| format!("{float:.6}"))
    };
    word.find_iter(text).map(|word| rounded(word.as_str())).collect()
}

fn check(group: &str, flags: &str) {
    let text = fs::read_to_string(repository(&format!("tests/cases/{group}.toml"))).unwrap();
    for (name, case) in toml::from_str::<BTreeMap<String, Case>>(&text).unwrap() {
        let program = format!("case{}", case.suffix.as_deref().unwrap_or(".ipl"));
        let folder = case
            .files
            .iter()
            .fold(Folder::new().with(&program, &case.program), |folder, (path, text)| {
                folder.with(path, text)
            });
        let run = |args: &str| {
            folder.run_with_input(&format!("run {program} {args} {flags}"), &case.stdin)
        };
        case.before.as_deref().map(run);
        let finished = run(&case.args);
        assert_eq!(
            (finished.code, words(&finished.stdout)),
            (Some(case.exit), words(&case.stdout)),
            "{name}: {}",
            finished.stderr
        );
        for phrase in &case.stderr {
            assert!(
                finished.stderr.to_lowercase().contains(&phrase.to_lowercase()),
                "{name}: {}",
                finished.stderr
            );
        }
        for (file, &count) in &case.lines {
            assert_eq!(folder.read(file).lines().count(), count, "{name}: {file}");
        }
    }
}

#[test]
fn every_case_is_right() {
    for file in fs::read_dir(repository("tests/cases")).unwrap() {
        check(file.unwrap().path().file_stem().unwrap().to_str().unwrap(), "");
    }
}

fn the_python_cases_are_right(transport: &str) {
    for group in ["python", "values"] {
        check(group, &private_fleet(transport));
    }
}

on_every_transport!(the_python_cases_are_right);
