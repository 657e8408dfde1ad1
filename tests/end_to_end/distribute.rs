//! `--distribute`.

use crate::brokers::{on_every_transport, private_fleet};
use crate::process::{Folder, gipsy};

const CHAIN: &str = r#"
#PYTHON
def stage(name, text):
    open("calls", "a").write(name + "\n")
    print("in", name)
    if text == "bad":
        raise ValueError("a bad line")
    return text + name
#LUCID
out where out = stage("c", middle); middle = stage("b", stage("a", line)); end"#;

fn a_chain_takes_one_trip_and_gives_the_same(transport: &str) {
    let (fleet, elsewhere) = (private_fleet(transport), Folder::new());
    let _worker = elsewhere.start(&format!("worker {fleet}"));
    let home = Folder::new().with("p.ipl", CHAIN).with("lines.txt", "x\nbad\ny\n");
    let run = home.run(&format!(
        "run p.ipl --input line=lines.txt --distribute out --workers 0 --stats stats.json {fleet}"
    ));
    assert_eq!(run.ends(1, &["in c", "a bad line", "p.ipl"]).stdout, "xabc\nyabc\n");
    assert_eq!(elsewhere.read("calls").lines().count(), 7);
    let stats = home.json("stats.json");
    assert_eq!(
        (stats["procedures"].as_array().unwrap().len(), &stats["procedures"][0]["name"]),
        (1, &"out".into())
    );
}

on_every_transport!(a_chain_takes_one_trip_and_gives_the_same);

#[test]
fn what_cannot_be_distributed_is_said() {
    gipsy("run -e 'x where x = 1; end' --distribute y")
        .ends(2, &["no outermost variable `y`", "it has x"]);
    let sum = "run -e 'S @.d 4 where dimension d; S = 0 fby.d S + echo(#.d); end' --distribute S";
    gipsy(sum).prints("6\n").ends(0, &["`S` is evaluated here"]);
}

#[test]
fn a_runaway_variable_fails_its_row() {
    let program = "up where dimension d; up = if #.d == 0 then 7 else next.d up + 1 fi; end";
    let run = gipsy(&format!(
        "run -e '{program}' --over d=0..1 --distribute up --workers 1 --max-memory 200MiB"
    ));
    assert!(run.ends(1, &["out of memory"]).stdout.starts_with("0\t7\n"));
}

#[test]
fn only_the_part_that_is_used_is_sent_and_only_once() {
    let program = "#PYTHON\nclass Unused: pass\n#LUCID\n\
        v where dimension d; v = echo(length(row.a)) + length(row.a) + length(row.a); end";
    let row = format!(r#"{{"a": "{}", "b": "{}"}}"#, "a".repeat(5000), "b".repeat(9000));
    let folder = Folder::new().with("p.ipl", program).with("rows.jsonl", row);
    folder
        .run("run p.ipl -i row=rows.jsonl --over d --distribute v -w 1 --stats s.json")
        .prints("0\t15000\n");
    let sent = folder.json("s.json")["transports"][0]["bytes_sent"].as_u64().unwrap();
    assert!((5000..9000).contains(&sent), "{sent}");
}

#[test]
fn calls_that_the_value_does_not_wait_for_are_still_made() {
    let program = "#PYTHON\nimport time\ndef save(n): time.sleep(0.2); open('calls', 'a').write('x')\n#LUCID\n\
        v where dimension d, e; v = count.e(if #.e < 3 then save(#.d) else eod fi); end";
    let folder = Folder::new().with("p.ipl", program);
    folder.run("run p.ipl --over d=0..0 --distribute v -w 1").prints("0\t3\n");
    assert_eq!(folder.read("calls"), "xxx");
}
