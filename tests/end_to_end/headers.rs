//! A table's header is read rightly, or the table is refused with the `--header` flag that reads it.

use crate::tables::rows;

const TABLE: &str = "name,pay\nAnn,1\nBob,2\n";
const ROWS: &str = "{name: \"Ann\", pay: 1}\n{name: \"Bob\", pay: 2}\n";

#[track_caller]
fn needs(flag: &str, content: &str, expected: &str) {
    assert_eq!(rows(content, "").ends(2, &[&format!("`{flag}`")]).stdout, "");
    rows(content, flag).prints(expected);
}

#[test]
fn comments_are_skipped_however_many_there_are() {
    for comments in [
        "# from the lab, run 1\n".into(),
        "# a \"quote, and; more\n#\n\n".into(),
        "##field=<id=1,kind=text>\n".repeat(40),
        "# one, two\n".repeat(4000),
    ] {
        rows(format!("{comments}{TABLE}"), "").prints(ROWS);
        rows(format!("{comments}a\tb\nx\ty\n"), "").prints("{a: \"x\", b: \"y\"}\n");
    }
}

#[test]
fn a_header_may_start_like_a_comment() {
    rows("##fileformat=VCFv4.2\n##INFO=<ID=DP,Number=1>\n#CHROM\tPOS\nX\t7\n", "")
        .prints("{\"#CHROM\": \"X\", POS: 7}\n");
    rows("#,name\n1,Ann\n", "").prints("{\"#\": 1, name: \"Ann\"}\n");
    needs("--header 1", "#name,city\nAnn,Oslo\n", "{\"#name\": \"Ann\", city: \"Oslo\"}\n");
    needs("--header 2", &format!("#lab,north\n{TABLE}"), ROWS);
}

#[test]
fn a_long_preamble_is_never_read_as_rows() {
    for count in [40, 4000] {
        for (line, separator) in [
            ("a note", ","),
            ("a note", ";"),
            ("a note", "\t"),
            ("a note,", ","),
            ("key,value", ","),
            ("key,value", ";"),
        ] {
            let content = format!("{line}\n").repeat(count) + &TABLE.replace(',', separator);
            needs(&format!("--header {}", count + 1), &content, ROWS);
        }
        let content = format!("{}\n{TABLE}", "key,value\n".repeat(count));
        needs(&format!("--header {}", count + 2), &content, ROWS);
    }
}

#[test]
fn titles_as_wide_as_the_table_are_refused() {
    needs("--header 3", &format!("Wages, north\nMade by Kim, May\n{TABLE}"), ROWS);
    needs("--header 3", &format!("Wages,north\nMade,May\n{TABLE}"), ROWS);
    needs("--header 3", &format!("Rate,100\nGain,2\n{TABLE}"), ROWS);
    needs("--header 3", "Staff, north\n\na,b\nx,y\n", "{a: \"x\", b: \"y\"}\n");
    needs("--header 2", "From the lab, run 1\na,b\nx,y\n", "{a: \"x\", b: \"y\"}\n");
    needs("--header 2", "Staff,2024\na,b\nx,y\n", "{a: \"x\", b: \"y\"}\n");
    let years = "Sales,north,May\nland,2020,2021\nNO,1,2\n";
    needs("--header 2", years, "{land: \"NO\", \"2020\": 1, \"2021\": 2}\n");
    let station = "Station,Oslo\nHeight,94\nat,n\n10:30,1\n10:40,2\n";
    needs("--header 3", station, "{at: \"10:30\", n: 1}\n{at: \"10:40\", n: 2}\n");
    needs("--header 2", "Staff,\na,b\nx,y\n", "{a: \"x\", b: \"y\"}\n");
}

#[test]
fn a_row_of_units_is_skipped_when_the_header_has_two_lines() {
    needs("--header 1..2", "name,pay\n,EUR\nAnn,1\nBob,2\n", ROWS);
    needs("--header 1..2", "t,v\ns,m/s\n1,2\n", "{t: 1, v: 2}\n");
    needs("--header 1", "n\nnil\n1\n2\n", "{n: \"nil\"}\n{n: \"1\"}\n{n: \"2\"}\n");
    rows(TABLE, "--header 2..1").ends(2, &["3..4"]);
}

#[test]
fn row_names_from_r_are_the_first_column() {
    let expected = "{column_1: \"s1\", group: \"ctl\"}\n{column_1: \"s2\", group: \"trt\"}\n";
    rows("\"\",\"group\"\n\"s1\",\"ctl\"\n\"s2\",\"trt\"\n", "").prints(expected);
    needs("--header 1", "\"group\"\n\"s1\" \"ctl\"\n\"s2\" \"trt\"\n", expected);
    needs("--header 1", "group\ns1\tctl\ns2\ttrt\n", expected);
    let expected = "{column_1: 1, a: \"x y\", b: 5}\n{column_1: 2, a: \"z\", b: 6}\n";
    for separator in [",", "\t", ";", " "] {
        let content = "\"a\",\"b\"\n\"1\",\"x y\",5\n\"2\",\"z\",6\n".replace(',', separator);
        needs("--header 1", &content, expected);
    }
    let named: String = (0..50).map(|row| format!("r{row},1,2\n")).collect();
    rows(format!("a,b\n{named}3,4\n"), "--header 1").ends(2, &["line 52", "one cell more"]);
}

#[test]
fn a_clean_table_leaves_no_doubt() {
    for (content, count) in [
        ("name,score\nAnn,1\nBob,absent\nCy,3\nDi,4\n", 4),
        ("name,city\r\r\nAnn,Oslo\r\r\nBob,Rome\r\r\n", 2),
        ("name, city\nAnn,Oslo\nBob,Rome\n", 2),
        ("name,,city\nAnn,x,Oslo\nBob,y,Rome\n", 2),
        ("\"# Made: May 3, 2024\",\n# Source: payroll,\nname,city\nAnn,Oslo\n", 1),
        ("# Source: payroll,\nname,city\nAnn,Oslo\n", 1),
        ("Title\n\na,b,c\nx,,\ny,,\nz,1,2\n", 3),
        ("name,pay\nAnn,2000\nBob,1\nCy,3\n", 3),
        ("colour,n\n#fff,1\n#000,2\n", 2),
        ("note\n\"a;b\"\n\"c;d\"\n", 2),
    ] {
        assert_eq!(rows(content, "").ends(0, &[]).stdout.lines().count(), count, "{content:?}");
    }
}
