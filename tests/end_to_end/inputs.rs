//! `--input` from JSON, text, folders and pipes; pLucid's standard input; `file`.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use rustix::process::Signal;

use crate::process::{Finished, Folder, Process, eventually, gipsy};

fn rows(name: &str, content: impl AsRef<[u8]>) -> Finished {
    Folder::new().with(name, content).run(&format!("run -e rows --input rows={name}"))
}

#[track_caller]
fn answers(process: &mut Process, input: &str, output: &str) {
    process.stdin().write_all(input.as_bytes()).unwrap();
    let seen = || format!("{output:?} after {:?} and {:?}", process.stdout(), process.stderr());
    eventually(seen, || (process.stdout() == output).then_some(()));
}

#[test]
fn json_keeps_its_digits_and_the_order_of_its_keys() {
    let expected = "{z: 123456789012345678901234567890, a: [1.0, \"é]\\\"\"]}\n-7\n";
    let first = r#"{"z": 123456789012345678901234567890, "a": [1.0, "\u00e9]\""]}"#;
    rows("a.json", format!("\u{feff} [\r\n{first} ,-7]\n")).prints(expected);
    rows("a.json", format!("{first}\n-7")).prints(expected);
    rows("a.jsonl", format!("{first}\r\n\r\n-7")).prints(expected);
    let piped = Folder::new().run_with_input("run -e x -i x=-", &format!("[{first}, -7]\n"));
    piped.prints(expected);
    rows("a.jsonl", "[1]\n[2]").prints("[1]\n[2]\n");
    rows("a.json", "[ ]").prints("");
}

#[test]
fn faulty_json_is_refused_with_its_line_after_the_rows_before_it() {
    let finished = rows("a.jsonl", "1\n2\n{\"a\": 3\n4\n");
    assert_eq!(finished.ends(2, &["a.jsonl", "line 3", "not JSON"]).stdout, "1\n2\n");
    rows("a.json", "[1,\n2").ends(2, &["line 2", "`]`"]);
    rows("a.json", "[1]\n[2]").ends(2, &["jsonl:"]);
    rows("a.json", r#"{"a": 1, "a": 2}"#).ends(2, &["\"a\" twice"]);
    rows("a.jsonl", "[".repeat(9999) + &"]".repeat(9999)).ends(2, &["limit of 256"]);
    rows("a.json", "[1,\nnull]").prints("1\nnull\n");
}

#[test]
fn text_gives_its_lines_as_they_are() {
    Folder::new()
        .with("a.txt", "007\r\n\r\n b ")
        .run("run -e 'collect.time(x)' -i x=a.txt")
        .prints("[\"007\", \"\", \" b \"]\n");
}

#[test]
fn a_folder_gives_text_or_bytes_and_no_hidden_file() {
    let folder =
        Folder::new().with("in/b", b"\xff").with("in/a", "é").with("in/.c", "").with("in/.d/e", "");
    folder
        .run("run -e x -i x=in")
        .prints("{name: \"a\", content: \"é\"}\n{name: \"b\", content: b\"\\xff\"}\n");
    folder.run(r#"run -e 'text(file("in/a"))'"#).prints("é\n");
    folder.run(r#"run -e 'file("in/z")'"#).ends(1, &["in/z"]);
    folder.run("run -e x -i x=out").ends(2, &["cannot read out"]);
}

#[test]
fn results_appear_as_lines_arrive() {
    let folder = Folder::new();
    for (arguments, first, second) in [
        ("-e 'int(x) * 2' -i x=-", "1\n", "2\n"),
        ("-e 'x.n * 2' -i x=-", "{\"n\": 1}\n", "{\"n\": 2}\n"),
        ("-e 'x.n * 2' -i x=json:-", "[{\"n\": 1}", ", {\"n\": 2}]"),
        ("-e 'echo(x.n) * 2' -i x=csv:-", "n,m\r\n1,a\r\n", "2,b\r\n"),
        // The first line is read again while the run waits for the second.
        ("-e 'sleep_ms(50) - 50 + x * 2' -i x=jsonl:-", "1\n", "2\n"),
        ("-e 'sleep_ms(50) - 50 + x * 2 wvr x > 0' -i x=jsonl:-", "1\n0\n", "2\n"),
        ("-e 'x * 2' --dialect plucid", "1\n", "2\n"),
    ] {
        let mut process = folder.start(&format!("run {arguments}"));
        answers(&mut process, first, "2\n");
        answers(&mut process, second, "2\n4\n");
        process.finish().prints("2\n4\n");
    }
}

#[test]
fn a_late_misfit_on_a_pipe_ends_the_run_with_the_fix() {
    let folder = Folder::new();
    for (late, fix) in [("02134\n", "--column 'n=text'"), ("2.5\n", "--column 'n=float'")] {
        let mut process = folder.start("run -e x.n -i x=csv:-");
        answers(&mut process, "n\n1\n", "1\n");
        process.stdin().write_all(late.as_bytes()).unwrap();
        process.finish().ends(2, &["line 3", late.trim(), fix]);
    }
}

#[test]
fn a_named_pipe_is_read_and_waiting_for_it_can_be_interrupted() {
    let folder = Folder::new();
    assert!(Command::new("mkfifo").arg(folder.path("p.csv")).status().unwrap().success());
    let process = folder.start("run -e 'sum.time(x.n)' -i x=p.csv");
    File::create(folder.path("p.csv")).unwrap().write_all(b"n\n1\n2\n").unwrap();
    process.finish().prints("3\n");

    let mut process = folder.start("run -e '0 fby x.n' -i x=p.csv");
    answers(&mut process, "", "0\n");
    process.signal(Signal::INT);
    process.finish().ends(130, &[]);
}

#[test]
fn rows_that_have_left_memory_are_found_again() {
    let text: String = (0..60_000).map(|n| format!("{n},{}\r\n", "x".repeat(n % 200))).collect();
    let text = format!("n,padding\r\n{text}");
    let program = "-e '[count.i(x), sum.i(x.n - #.i), x.n @ [i: 7], x.n @ [i: 30001]] where dimension i; end'";
    let folder = Folder::new().with("t.csv", &text);
    folder.run(&format!("run {program} -i x=t.csv")).prints("[60000, 0, 7, 30001]\n");
    folder
        .run_with_input(&format!("run {program} -i x=csv:-"), &text)
        .prints("[60000, 0, 7, 30001]\n");
}

#[test]
fn a_fold_does_not_hold_its_input() {
    let folder = Folder::new().with("big.txt", ("x".repeat(9999) + "\n").repeat(12_000));
    folder
        .run("run -e 'sum.time(length(x))' -i x=big.txt --max-memory 80MiB")
        .prints("119988000\n");
}

#[test]
fn only_inputs_in_plucid_s_notation_share_standard_input() {
    gipsy("run -e 'a + b' -i a=- -i b=-").ends(2, &["both read standard input"]);
    let folder = Folder::new().with("p.lu", "[% a, b, c %]").with("c.txt", "~1 [x]");
    folder.run_with_input("run p.lu -i b=- -i c=c.txt", "1 2 3 4").prints("[1 2 ~1]\n[3 4 [x]]\n");
}

#[test]
fn a_procedure_finds_nothing_where_a_record_lacks_a_value() {
    let program = "#PYTHON\ndef lacks(row): return row['n'] is None\n\
                   #JAVA\nboolean absent(java.util.Map<String, Object> row) { return row.get(\"n\") == null; }\n\
                   #LUCID\n[lacks(rows), absent(rows)]";
    let folder = Folder::new().with("p.ipl", program).with("rows.csv", "name,n\na,1\nb,\n");
    folder.run("run p.ipl --input rows=rows.csv").prints("[false, false]\n[true, true]\n");
}

#[test]
fn a_dimension_alone_goes_over_the_rows_of_its_inputs() {
    let folder =
        Folder::new().with("a.txt", "1\n2\n").with("b.txt", "x\ny\nz\n").with("none.txt", "");
    let program = "run -e '[iseod a, iseod b] where dimension d, e; end' --over d";
    folder
        .run(&format!("{program} -i a.d=a.txt -i b.d=b.txt"))
        .prints("0\t[false, false]\n1\t[false, false]\n2\t[true, false]\n");
    folder.run(&format!("{program} -i a.d=none.txt -i b.e=b.txt")).prints("");
    folder.run(&format!("{program} -i a.e=a.txt -i b.e=b.txt")).ends(2, &["no tag set"]);
    folder.run_with_input("run -e x --over time -i x=-", "p\nq\n").prints("0\tp\n1\tq\n");
}

#[test]
fn a_filter_on_a_missing_cell_is_an_error() {
    let folder = Folder::new().with("t.csv", "a,b\n1,5\n2,\n3,7\n");
    folder.run("run -e 'count.time(x.a wvr x.b > 1)' -i x=t.csv").ends(1, &["null"]);
    let run = folder.run("run -e 'x.a wvr x.b > 1' -i x=t.csv");
    run.ends(1, &["null", "not listed", "may never end"]);
    assert!(run.stdout == "1\n" && run.stderr.lines().count() < 40);
    folder.run("run -e 'x.a wvr not iserror x.b and x.b > 1' -i x=t.csv").prints("1\n3\n");
}

#[test]
fn a_missing_cell_is_still_missing_after_a_procedure_and_a_store() {
    let python = "#PYTHON\ndef same(row): return row\ndef cell(row): return row['v']\ndef save(row): return True\n";
    let java = "#JAVA\nObject same(Object row) { return row; }\n\
        Object cell(java.util.Map<String, Object> row) { return row.get(\"v\"); }\nvoid save(Object row) {}\n";
    for segment in [python, java] {
        let lucid = "#LUCID\nput(put(same(x), \"lacks\", iserror cell(x)), \"saved\", save(x))";
        let folder = Folder::new()
            .with("p.ipl", format!("{segment}{lucid}"))
            .with("x.csv", "id,v\n1,5\n2,\n");
        for computed in [6, 0] {
            let run = folder.run("run p.ipl -i x=x.csv --format csv --store s --stats s.json");
            run.prints("time,id,v,lacks,saved\n0,1,5,false,true\n1,2,,true,true\n");
            assert_eq!(folder.json("s.json")["written"], computed);
        }
    }
}

#[test]
fn a_search_for_missing_cells_ends_with_the_input() {
    let folder = Folder::new().with("x.csv", "id,v\n1,5\n2,\n3,7\n");
    folder.run("run -e 'x.id wvr iserror x.v' -i x=x.csv").prints("2\n");
    folder.run("run -e 'count.time(x wvr x.id > 9 or not iserror x.v)' -i x=x.csv").prints("2\n");
}

#[test]
fn a_fold_that_cannot_end_and_a_forgotten_dimension_are_pointed_out() {
    let folder = Folder::new().with("x.txt", "a\n");
    for (program, warning) in [
        ("sum.time(length(x)) where dimension d; end", "`sum.time(length(x))` cannot end"),
        ("count.time(iserror x)", "`count.time(iserror x)` cannot end"),
        ("count.time(x wvr not iseod x)", "rows past the end of `x`"),
    ] {
        let process = folder.start(&format!("run -e '{program}' -i x=x.txt"));
        process.says(warning);
    }
    folder.run("run -e 'x where dimension d; end' -i x=x.txt").prints("a\n").ends(0, &["--over d"]);
}
