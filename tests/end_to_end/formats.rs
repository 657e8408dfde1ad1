//! `--format`.

use crate::process::{Folder, gipsy};

#[test]
fn text_has_tags_except_for_a_plain_stream() {
    gipsy(r#"run -e '#.s + "!" where dimension s; end' --over s=a,b"#).prints("a\ta!\nb\tb!\n");
    gipsy("run -e '#.time * 0.5' --take 3").prints("0.0\n0.5\n1.0\n");
    gipsy("run -e '#.time + #.d where dimension d; end' --over d=10,20 --take 3")
        .prints("0\t10\t10\n0\t20\t20\n1\t10\t11\n");
}

#[test]
fn csv_quotes_what_needs_it_and_keeps_text_from_running_as_a_formula() {
    let program =
        r#"{n: -#.n, text: ["a,\"b\"", "=1+1"][#.n], list: [1, 2]} where dimension n; end"#;
    gipsy(&format!("run -e '{program}' --over n=0..1 --format csv"))
        .prints("n,value.n,text,list\n0,0,\"a,\"\"b\"\"\",\"[1, 2]\"\n1,-1,'=1+1,\"[1, 2]\"\n");
}

#[test]
fn csv_never_drops_a_field_in_silence() {
    let finished = gipsy("run -e '[{a: 1, b: 2}, {b: 3}, {c: 4}][#.time]' --take 3 --format csv");
    assert_eq!(finished.ends(1, &["no column `c`"]).stdout, "time,a,b\n0,1,2\n1,,3\n");
}

#[test]
fn a_null_among_records_leaves_its_cells_empty() {
    let run = |rows| {
        gipsy(&format!("run -e '[null, {{a: 1, b: 2}}, null][#.time]' --take {rows} --format csv"))
    };
    run(3).prints("time,a,b\n0,,\n1,1,2\n2,,\n");
    run(1).prints("time,value\n0,\n");
}

#[test]
fn json_lines_keep_every_digit_and_stay_valid() {
    gipsy(r#"run -e '[2 ** 70, 1e300, sqrt(-1), "é\n", {a: true}]' --format jsonl"#)
        .prints("{\"value\":[1180591620717411303424,1e300,\"NaN\",\"é\\n\",{\"a\":true}]}\n");
}

#[test]
fn contexts_sets_and_words_have_a_form_in_each_format() {
    let run = |format: &str| {
        gipsy(&format!(
            "run -e '{{c: [d: 1], s: [d: 1 to 2], n: {{d}}}} where dimension d; end' --format {format}"
        ))
    };
    run("text").prints("{c: [d: 1], s: {[d: 1], [d: 2]}, n: {d}}\n");
    run("csv").prints("c,s,n\n[d: 1],\"{[d: 1], [d: 2]}\",{d}\n");
    run("jsonl").prints("{\"c\":{\"d\":1},\"s\":[{\"d\":1},{\"d\":2}],\"n\":[\"d\"]}\n");
    gipsy("run --dialect plucid -e 'hd [=] fby ~1' --take 2 --format csv")
        .prints("time,value\n0,'=\n1,-1\n");
}

#[test]
fn failed_rows_can_be_written_with_their_cause() {
    let rows = |program, format| {
        let flags = format!("--over n=0..1 --failed-rows --format {format}");
        let run = gipsy(&format!("run -e '{program} where dimension n; end' {flags}"));
        run.ends(1, &["1 of 2 rows failed"]).stdout.replace("division by zero in 6 / 0", "WHY")
    };
    assert_eq!(rows("6 / #.n", "text"), "0\t\tWHY\n1\t6\n");
    assert_eq!(rows("{error: 6 / #.n}", "csv"), "n,value.error,error\n0,,WHY\n1,6,\n");
    assert_eq!(
        rows("6 / #.n", "jsonl"),
        "{\"n\":0,\"value\":null,\"error\":\"WHY\"}\n{\"n\":1,\"value\":6,\"error\":null}\n"
    );
}

#[test]
fn an_unordered_row_does_not_wait_for_earlier_ones() {
    // The first row ends only once the second has been printed.
    let program = "#PYTHON
import time
def f(n):
    while n == 0 and not open('rows').read(): time.sleep(0.01)
    return n
#LUCID
f(#.n) where dimension n; end";
    let folder = Folder::new().with("p.ipl", program);
    let mut command = folder.command_for("bash".as_ref(), "-c");
    command.arg("\"$0\" run p.ipl --over n=0..1 -w 2 --batch 1 --unordered >rows; cat rows");
    command.arg(folder.command("").get_program());
    folder.spawn(command).finish().prints("1\t1\n0\t0\n");
}

#[test]
fn unordered_rows_are_the_same_rows() {
    let sorted = |flags| {
        let program = "if #.n > 40 then eod else echo(#.n * #.m) fi where dimension n, m; end";
        let run = gipsy(&format!("run -e '{program}' --over n=0.. --over m=1..3 {flags}"));
        let mut rows: Vec<_> = run.ends(0, &[]).stdout.lines().map(String::from).collect();
        rows.sort();
        rows
    };
    assert_eq!(sorted("").len(), 123);
    assert_eq!(sorted("--unordered"), sorted(""));
    assert_eq!(sorted("--unordered --take 50"), sorted("--take 50"));
    gipsy("run -e '0 * #.time / 0' --unordered").ends(1, &["may never end"]);
}
