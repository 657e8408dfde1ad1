//! Large arguments and results.

use std::fs::File;

use crate::brokers::{on_every_transport, private_fleet};
use crate::process::Folder;

const LIMIT: u64 = 256 << 20;

/// Makes a file of zeros, which takes no room.
fn with_data(folder: Folder, size: u64) -> Folder {
    File::create(folder.path("data")).unwrap().set_len(size).unwrap();
    folder
}

fn a_shared_argument_reaches_each_worker_once(transport: &str) {
    const SIZE: u64 = 20_000_000;
    let program = "
sum.d(if #.d < 2000 then f({data: data, n: #.d}) else eod fi) where dimension d; data = file(\"data\"); end
#PYTHON
def f(r): return len(r['data']) + r['n']";
    let (fleet, folder) = (private_fleet(transport), Folder::new().with("p.ipl", program));
    let folder = with_data(folder, SIZE);
    let _workers = [(); 2].map(|()| folder.start(&format!("worker --jobs 2 {fleet}")));
    let run = folder.run(&format!("run p.ipl --workers 0 --stats stats.json {fleet}"));
    run.prints(&format!("{}\n", 2000 * SIZE + 1999 * 1000));
    let sent = folder.json("stats.json")["transports"][0]["bytes_sent"].as_u64().unwrap();
    assert!((1..=2).contains(&(sent / SIZE)), "{sent} bytes were sent");
}

fn an_array_passes_between_the_processes_of_a_machine_without_travelling(transport: &str) {
    let program = "
sum(look(table(), #.i) @ [i: 0 to 99]) where dimension i; end
#funcdecl
immutable table;
#PYTHON
import numpy as np
def table(): return {'rows': np.arange(2_000_000)}
def look(table, i):
    table['rows'][:100] += 1
    return int(table['rows'][i])";
    let (fleet, folder) = (private_fleet(transport), Folder::new().with("p.ipl", program));
    let _workers = [(); 2].map(|()| folder.start(&format!("worker --jobs 2 {fleet}")));
    folder.run(&format!("run p.ipl --workers 0 --stats stats.json {fleet}")).prints("5050\n");
    let link = &folder.json("stats.json")["transports"][0];
    let travelled = link["bytes_sent"].as_u64().unwrap() + link["bytes_received"].as_u64().unwrap();
    assert!(travelled < 16_000_000, "{travelled} bytes travelled");
}

#[test]
fn many_large_arrays_leave_descriptors_for_procedures() {
    let program = "
sum(corner(make(#.i)) @ [i: 0 to 149]) + sum(corner(make(#.i % 75), 1) @ [i: 0 to 299]) where dimension i; end
#funcdecl
immutable make;
#PYTHON
import numpy as np
kept = []
def make(i): return [np.full(33_000, i)]
def corner(arrays, _=0):
    kept.append(arrays)
    files = [open('/dev/null') for _ in range(20)]
    return int(arrays[0][0])";
    let folder = Folder::new().with("p.ipl", program);
    let run =
        format!(r#"-c 'ulimit -n 100; exec "$0" run p.ipl -w 2' {}"#, env!("CARGO_BIN_EXE_gipsy"));
    let command = folder.command_for("sh".as_ref(), &run);
    folder.spawn(command).finish().prints(&format!("{}\n", 149 * 75 + 4 * 74 * 75 / 2));
}

fn the_largest_value_goes_there_and_back(transport: &str) {
    let run =
        format!("run -e 'echo(x) == x where x = file(\"data\"); end' {}", private_fleet(transport));
    with_data(Folder::new(), LIMIT).run(&run).prints("true\n");
}

on_every_transport!(
    a_shared_argument_reaches_each_worker_once,
    an_array_passes_between_the_processes_of_a_machine_without_travelling,
    #[ignore = "slow: it moves 512 MiB"]
    the_largest_value_goes_there_and_back,
);

#[test]
fn a_value_past_the_limit_is_refused() {
    let program = format!("f()\n#PYTHON\ndef f(): return bytes({})", LIMIT + 1);
    let folder = with_data(Folder::new().with("p.ipl", program), LIMIT + 1);
    for program in ["p.ipl", "-e 'echo(file(\"data\"))'"] {
        folder.run(&format!("run {program}")).ends(1, &["limit of 256 MiB"]);
    }
}
