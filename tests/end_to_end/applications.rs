//! The applications in `examples/`, at their small size. Each `run.sh` checks its own answers.

use std::env;
use std::path::Path;

use crate::process::{Folder, repository};

fn run(name: &str) {
    let folder = Folder::new();
    let mut command = folder.command_for(&repository(&format!("examples/{name}/run.sh")), "");
    let binaries = Path::new(folder.command("").get_program()).parent().unwrap().to_owned();
    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths([binaries].into_iter().chain(env::split_paths(&path))).unwrap();
    command.env("PATH", path).env("WORK", folder.path(""));
    // The first run installs packages, which has no deadline.
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let last = stdout.lines().last().unwrap_or_default();
    assert!(output.status.success() && last.starts_with("ok:"), "{stdout}\n{stderr}");
}

#[test]
fn watchlist() {
    run("watchlist");
}

#[test]
fn xml_pipeline() {
    run("xml-pipeline");
}

#[test]
fn marathon() {
    run("marathon");
}

#[test]
fn stock_quotes() {
    run("stock-quotes");
}

#[test]
fn sweep() {
    run("sweep");
}
