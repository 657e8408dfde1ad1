//! Inputs of many files, compressed inputs, and programs with CR line ends.

use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::symlink;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::process::Folder;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_folder_has_each_of_its_subfolders_once() {
    let folder = Folder::new()
        .with("in/z.txt", "1")
        .with("in/b/c/d.gz", gzip("2"))
        .with("in/b/.git/e", "3")
        .with("outside/f", "4");
    for (link, target) in [("a", "b"), ("b/up", ".."), ("top", ".."), ("more", "../outside")] {
        symlink(target, folder.path("in").join(link)).unwrap();
    }
    folder.run("run -e 'x.name + x.content' -i x=in").prints("b/c/d.gz2\nmore/f4\nz.txt1\n");
    folder.run("run -e x -i 'x=in/**'").prints("2\n4\n1\n");
}

#[test]
fn the_tables_of_a_pattern_share_their_types() {
    let folder = Folder::new()
        .with("a.csv", "zip,n\n90210,1")
        .with("b.csv", "")
        .with("c.csv.gz", gzip("# A note\nn,zip\n2.5,02134\n"))
        .with("d.csv", "zip,n\n")
        .with(".e.csv", "other\n1\n");
    folder
        .run("run -e x -i 'x=*.csv*'")
        .prints("{zip: \"90210\", n: 1.0}\n{zip: \"02134\", n: 2.5}\n");
}

#[test]
fn a_pattern_that_cannot_be_read_names_the_file() {
    let folder = Folder::new()
        .with("a.csv", "n,m\n1,2\n")
        .with("b.csv", "n,k\n1,2\n")
        .with("c.csv", "n;m\n1;2\n")
        .with("a.jsonl", "1\n")
        .with("b.jsonl", "2\n{\n");
    let run = |pattern: &str| folder.run(&format!("run -e x -i 'x={pattern}'"));
    run("[ab].csv").ends(2, &["a.csv has a column `m`, and b.csv has not"]);
    run("[ac].csv").ends(2, &["different separators"]);
    run("a.*").ends(2, &["a.csv and a.jsonl differ in format"]);
    run("*.tsv").ends(2, &["*.tsv", "no file"]);
    assert_eq!(run("?.jsonl").ends(2, &["b.jsonl: line 2"]).stdout, "1\n2\n");
    folder.run("run -e x -i 'x=a*.csv' --stats a.csv").ends(2, &["the run reads it"]);
    assert_eq!(folder.read("a.csv"), "n,m\n1,2\n");
}

#[test]
fn a_name_with_a_wildcard_is_a_file_first() {
    let folder = Folder::new().with("a[1]/*.txt", "x\n").with("a[1]/b.txt", "y\n");
    folder.run("run -e x -i 'x=a[1]/*.txt'").prints("x\n");
    folder.run("run -e x -i 'x=a[1]/b*'").prints("y\n");
}

#[test]
fn many_files_need_few_descriptors_and_can_be_read_again() {
    let mut folder = Folder::new();
    for n in 0..600 {
        let text = format!("n,padding\n{n},{}\n", "x".repeat(8000));
        folder = match n % 2 {
            0 => folder.with(&format!("{n:03}.csv"), text),
            _ => folder.with(&format!("{n:03}.csv.gz"), gzip(&text)),
        };
    }
    let program = "sum.i(abs(x.n - #.i) + x.n @ [i: 599 - x.n]) where dimension i; end";
    let folder = folder.with("p.ipl", program);
    let script = format!("ulimit -n 100; {} run p.ipl -i x=*.csv*", env!("CARGO_BIN_EXE_gipsy"));
    let command = folder.command_for("/bin/sh".as_ref(), &format!("-c '{script}'"));
    folder.spawn(command).finish().prints("179700\n");
}

#[test]
fn every_format_may_be_compressed_in_several_members() {
    for (name, first, second, expected) in [
        ("t.tsv.gz", "\u{feff}a\tb\n1", "\t2\n", "{a: 1, b: 2}\n"),
        ("t.JSON.GZ", "[1,", "2]", "1\n2\n"),
        ("t.jsonl.gz", "1\n", "2\n", "1\n2\n"),
        ("t.gz", "a\n", "b\n", "a\nb\n"),
    ] {
        let folder = Folder::new().with(name, [gzip(first), gzip(second)].concat());
        folder.run(&format!("run -e x -i x={name}")).prints(expected);
    }
    let folder = Folder::new().with("t.gz", gzip("1 2"));
    folder.run("run -e 'x + 1' --dialect plucid -i x=t.gz").prints("2\n3\n");
}

#[test]
fn a_damaged_compressed_file_is_an_error() {
    let whole = gzip(&format!("n\n{}", "1\n".repeat(50_000)));
    let mut wrong_checksum = whole.clone();
    wrong_checksum[whole.len() - 6] ^= 1;
    for bytes in [&whole[..whole.len() - 20], &wrong_checksum, b"n\n1\n", b""] {
        let folder = Folder::new().with("in/t.gz", bytes);
        for input in ["in/t.gz", "csv:in/t.gz", "in", "in/*"] {
            let run = folder.run(&format!("run -e 'count.time(x)' -i 'x={input}'"));
            run.ends(2, &["t.gz", "damaged"]);
        }
    }
}

#[test]
fn a_store_notices_a_change_in_a_subfolder_or_a_match() {
    for (input, cell) in [("in", "x.content"), ("in/**/*.txt", "x")] {
        let program = format!("#SHELL\nsame() {{ echo \"$1\"; }}\n#LUCID\nsame({cell})");
        let mut folder = Folder::new().with("p.ipl", program);
        for content in ["one", "two"] {
            folder = folder.with("in/a/b.txt", content);
            folder
                .run(&format!("run p.ipl -i 'x={input}' --store s"))
                .prints(&format!("{content}\n"));
        }
    }
}

#[test]
fn a_program_may_have_carriage_returns_for_line_ends() {
    let program = "#funcdecl\rint three() : \"three.py\";\r#PYTHON\rdef one():\r    return 1\r\
                   #SHELL\rtwo() {\r echo 2\r}\r#LUCID\r// A comment\rone() + int(two()) + three()\r";
    let folder = Folder::new()
        .with("p.ipl", program)
        .with("three.py", "# A comment\rdef three():\r    return 3\r")
        .with("bad.ipl", "1 +\r2 +\rx\r");
    folder.run("run p.ipl").prints("6\n");
    folder.run(&format!("run -e '{program}'")).prints("6\n");
    folder.run("run bad.ipl").ends(2, &["bad.ipl:3:1"]);
}

/// The rows are too many to stay in memory, so most are parsed again one at a time.
#[test]
fn rows_at_computed_tags_are_the_rows_that_were_written() {
    const ROWS: usize = 30_000;
    let padding = "x".repeat(200);
    let text = |rows: Range<usize>, head: &str, row: &dyn Fn(usize) -> String| {
        head.to_owned() + &rows.map(row).collect::<String>()
    };
    let csv = |rows| text(rows, "n,note\r\n", &|n| format!("{n},\"a\r\n{padding}\"\r\n"));
    let json = text(0..ROWS, "", &|n| format!("{{\"n\": {n}, \"note\": \"{padding}\"}}\n\n"));
    let folder = Folder::new()
        .with("whole.csv", csv(0..ROWS))
        .with("whole.jsonl.gz", gzip(&json))
        .with("part1.csv", csv(0..1001))
        .with("part2.csv", csv(1001..ROWS));
    let program = format!(
        "sum.i(if #.i >= {ROWS} then eod elseif (x @.i tag).n == tag then 1 else 0 fi) \
         where dimension i; tag = #.i * 7001 % {ROWS}; end"
    );
    for input in ["whole.csv", "whole.jsonl.gz", "part*.csv"] {
        folder.run(&format!("run -e '{program}' -i 'x={input}'")).prints(&format!("{ROWS}\n"));
    }
}
