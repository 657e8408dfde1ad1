//! CSV and TSV inputs, as people save them.

use crate::process::{Finished, Folder};

pub fn rows(content: impl AsRef<[u8]>, flags: &str) -> Finished {
    Folder::new().with("t.csv", content).run(&format!("run -e rows --input rows=t.csv {flags}"))
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let expected = "{name: \"Ng, Zoë\", pay: 1200.5}\n{name: \"Kim\", pay: -3.0}\n";
    let clean = "name,pay\n\"Ng, Zoë\",1200.5\nKim,-3\n";
    for content in [
        clean,
        "\u{feff}name;pay\r\nNg, Zoë;1200,5\r\n;\r\n\r\nKim;-3",
        "name\tpay\rNg, Zoë\t1200.5\rKim\t−3\r",
        "sep=|\nname|pay\nNg, Zoë|1200.5\nKim|-3\n",
        "Wages,\n,\nname,pay\n\"Ng, Zoë\",\"1,200.5\"\nKim,-3\n",
        "Wages, by person\n\nname;pay\nNg, Zoë;1.200,5\nKim;-3\n",
        "# Exported: May 3, 2024\n# Source: payroll\nname,pay\n\"Ng, Zoë\",1.2005E+3\nKim,-3\n",
        " name , pay ,\n \"Ng, Zoë\" , \"1200.5\",\nKim , -3,,\n",
    ] {
        assert_eq!(rows(content, "").stdout, expected, "{content:?}");
        let piped = Folder::new().run_with_input("run -e rows --input rows=csv:-", content);
        assert_eq!(piped.stdout, expected, "{content:?}");
    }
    let wide: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    rows(wide, "").prints(expected);
}

#[test]
fn the_header_is_found_below_a_title_and_never_among_the_rows() {
    rows("Report,,\nland,2020,2021\nNO,1,2\n", "")
        .prints("{land: \"NO\", \"2020\": 1, \"2021\": 2}\n");
    rows("Report\n\npay\n1\n", "").prints("{pay: 1}\n").ends(0, &["line 3", "--header"]);
    rows("May, 2024\na,b,c\nx,y,1\n", "").prints("{a: \"x\", b: \"y\", c: 1}\n");
    rows("a,b\nx,\n\ny,z\nw,2\n", "--take 1").prints("{a: \"x\", b: \"\"}\n");
}

#[test]
fn a_separator_inside_one_column_does_not_split_it() {
    rows("note\nsalt; pepper\nmilk\neggs\n", "--take 1").prints("{note: \"salt; pepper\"}\n");
    rows("pay\n1,5\n2,5\n", "").ends(2, &["line 2", "under no header"]);
    rows("pay\n1,5\n", "--separator ';'").prints("{pay: 1.5}\n");
}

#[test]
fn quotes_hold_line_ends_and_a_stray_one_is_refused() {
    rows("a,b\r\n\"1\r\n\"\"2\"\"\",\"Stop\" she said\r\n", "")
        .prints("{a: \"1\\r\\n\\\"2\\\"\", b: \"\\\"Stop\\\" she said\"}\n");
    for end in ["\r\n", "\n", "\r"] {
        rows(format!("a,b{end}\"1\r\n2\r3\n\n4\r\",5{end}"), "")
            .prints("{a: \"1\\r\\n2\\r3\\n\\n4\\r\", b: 5}\n");
    }
    rows("a,b\n1,x\n2,\"y\n3,z\n", "").ends(2, &["line 3", "quote"]);
}

#[test]
fn a_backslash_escapes_a_quote_only_where_it_cannot_be_text() {
    for (row, first, second) in [
        (r#""say \"hi\"","x""#, r#"say "hi""#, "x"),
        (r#""5\"",x"#, r#"5""#, "x"),
        (r#""\"a\", b",x"#, r#""a", b"#, "x"),
        (r#""a\", b",x"#, r#"a", b"#, "x"),
        (r#""C:\dir\","x""#, r"C:\dir\", "x"),
        (r#""C:\dir\",12""#, r"C:\dir\", r#"12""#),
        (r#""\""a\""",x"#, r#"\"a\""#, "x"),
    ] {
        let folder = Folder::new().with("t.csv", format!("a,b\n{row}\n\"y\",\"z\"\n"));
        folder.run("run -e 'x.a + x.b' -i x=t.csv").prints(&format!("{first}{second}\nyz\n"));
        folder.run("run -e x.b -i x=t.csv").prints(&format!("{second}\nz\n"));
    }
    rows("a\n\"x\\\"\ny\"\n", "").ends(2, &["line 2", "--quotes"]);
    rows("a,b\n\"5\\\" disk\",\"C:\\\"\n", "").ends(2, &["line 2", "--quotes"]);
}

#[test]
fn every_column_gets_a_name_of_its_own() {
    rows(",a,a,a_2\n0,1,2,3\n", "").prints("{column_1: 0, a: 1, a_3: 2, a_2: 3}\n");
    rows("1,2\n3,4\n", "").ends(2, &["line 1", "--header 0"]);
    rows("1,2\n", "--header 0").prints("{column_1: 1, column_2: 2}\n");
    rows("a,b\nc,d\n1,2\n", "--header 2").prints("{c: 1, d: 2}\n");
    rows("a,b\n", "").prints("");
    rows("", "").prints("");
}

#[test]
fn a_column_s_type_depends_on_all_its_rows() {
    let content = format!(
        "zip,n,x,id,ok\n{}02134,{},0.5,A7,false\n",
        "90210,1,2,3,TRUE\n".repeat(20_000),
        "9".repeat(30)
    );
    let finished = rows(&content, "--over time=0,20000");
    finished.prints(&format!(
        "0\t{{zip: \"90210\", n: 1, x: 2.0, id: \"3\", ok: true}}\n20000\t{{zip: \"02134\", n: {}, x: 0.5, id: \"A7\", ok: false}}\n",
        "9".repeat(30)
    ));
    finished.ends(0, &["column `id` is read as text", "line 20002", "\"A7\""]);
    rows(&content, "--column id=integer").ends(2, &["line 20002", "\"A7\""]);
    rows("x\n0.5\n9007199254740993\n", "").prints("{x: 0.5}\n{x: 9007199254740993}\n");
}

#[test]
fn a_number_that_could_be_read_two_ways_is_refused_until_the_mark_is_named() {
    rows("a;b\nx;1.234\n", "").ends(2, &["line 2", "\"1.234\"", "--decimal point"]);
    rows("a,b\nx,\"1,234\"\n", "").ends(2, &["line 2", "--decimal"]);
    rows("a,b\n\"1,2\",1.234\n", "").ends(2, &["\"1.234\"", "--decimal"]);
    rows("a;b\nx;1.234\n", "--decimal comma").prints("{a: \"x\", b: 1234}\n");
    rows("a;b\n0.5;1.234\n", "").prints("{a: 0.5, b: 1.234}\n");
    rows("a,b\n192.168.100.200,1.234\n", "").prints("{a: \"192.168.100.200\", b: 1.234}\n");
}

#[test]
fn a_missing_number_is_null_and_missing_text_is_empty() {
    let folder = Folder::new().with("t.csv", "name,pay\nA,1\n,\nB\n,n/a\nC,4\n");
    let run = |program: &str| folder.run(&format!("run --input rows=t.csv -e {program}"));
    run("'sum.time(rows.pay)'").ends(1, &["null"]);
    run("rows --at time=2").prints("{name: \"\", pay: null}\n");
    run("'sum.time(rows.pay wvr not iserror rows.pay)'").prints("5\n");
    run("rows --format csv").prints("time,name,pay\n0,A,1\n1,B,\n2,,\n3,C,4\n");
    run("rows --at time=1 --format jsonl").prints("{\"name\":\"B\",\"pay\":null}\n");
}

#[test]
fn what_cannot_be_read_is_refused_with_its_line() {
    rows("a,b\n1,2\n3,4,5\n", "").ends(2, &["t.csv", "line 3", "\"5\" is under no header"]);
    rows(b"a,b\n1,Zo\xeb\n", "").ends(2, &["line 2", "UTF-8"]);
    rows(",".repeat(100_000), "--separator ,").ends(2, &["limit of 65536 cells"]);
    rows("```csv\na,b\nx,1\n```\n", "").ends(2, &["line 4", "Markdown"]);
    rows("a,b\nx,1\nTotal,1\n", "").ends(0, &["line 3 looks like a total"]);
}

#[test]
fn a_column_of_marks_for_missing_values_is_null() {
    let folder = Folder::new().with("t.csv", "id,score\n1,NA\n2,NA\n");
    folder.run("run -e 'isnull(x.score)' -i x=t.csv").prints("true\ntrue\n");
}

#[test]
fn a_column_of_amounts_is_text_with_a_warning() {
    for cell in ["$12.5", "\"1.200,50 €\"", "5%"] {
        let folder = Folder::new().with("t.csv", format!("id,price\n1,{cell}\n"));
        let run = folder.run("run -e x.price -i x=t.csv");
        run.prints(&format!("{}\n", cell.trim_matches('"')))
            .ends(0, &["`price` is read as text", "line 2"]);
    }
}

#[test]
fn stray_quotes_between_tabs_hide_no_rows() {
    let content = "id\ttext\n1\t\"Hi\n2\ta 12\"\n";
    rows(content, "").ends(2, &["line 2", "--quotes text"]);
    rows(content, "--quotes text")
        .prints("{id: 1, text: \"\\\"Hi\"}\n{id: 2, text: \"a 12\\\"\"}\n");
    rows(content, "--quotes enclose").prints("{id: 1, text: \"Hi\\n2\\ta 12\"}\n");
    rows("a\tb\tc\n1\t\"x\ny\"\t3\n", "").prints("{a: 1, b: \"x\\ny\", c: 3}\n");
}

#[test]
fn one_column_of_words_is_not_taken_for_a_title_and_a_table() {
    for content in
        ["cmd\nls | wc\nps | sort\n", "tags\nnone\na;b\nc;d\n", "name\nNg, Zoë\nKim, Al\n"]
    {
        rows(content, "").ends(2, &["--header", "`--separator tab` for one column"]);
    }
    rows("tags\na;b\nc;d\n", "--separator ,").prints("{tags: \"a;b\"}\n{tags: \"c;d\"}\n");
    rows("tags\na;b\nc;d\n", "--header 2").prints("{a: \"c\", b: \"d\"}\n");
}

#[test]
fn a_tsv_file_may_have_another_separator() {
    let read = |content| Folder::new().with("t.tsv", content).run("run -e x -i x=t.tsv");
    read("a,b\n1,2\n").prints("{a: 1, b: 2}\n");
    read("a,z\tb\n1,2,3\t4\n").prints("{\"a,z\": \"1,2,3\", b: 4}\n");
    read("name\nNg, Zoë\nKim, Al\n").prints("{name: \"Ng, Zoë\"}\n{name: \"Kim, Al\"}\n");
}

#[test]
fn commas_beside_decimal_points_are_text_with_a_warning() {
    let content = "layers,rate\n\"64,32\",0.1\n";
    rows(content, "")
        .prints("{layers: \"64,32\", rate: 0.1}\n")
        .ends(0, &["`layers` is read as text"]);
    rows(content, "--column layers=float").prints("{layers: 64.32, rate: 0.1}\n");
}

#[test]
fn no_row_goes_missing_in_silence() {
    rows("n\n1\n\"\"\n\n3\n", "--format csv").prints("time,n\n0,1\n1,\n2,3\n");
    rows("a\n1\n", "--header 5").ends(2, &["line 5", "ends before the header"]);
    rows("0.1,adam\n0.2,sgd\n", "").ends(2, &["\"0.1\" above a column of numbers", "--header 0"]);
    assert_eq!(rows("land,2020\nNO,1\n", "").stderr, "");
}

#[test]
fn quotes_keep_the_spaces_of_a_passage_or_of_declared_text() {
    let content = "a,b\n\"  if x:\n  y\", \" z \" \n";
    rows(content, "").prints("{a: \"  if x:\\n  y\", b: \"z\"}\n");
    rows(content, "--column b=text").prints("{a: \"  if x:\\n  y\", b: \" z \"}\n");
}

#[test]
fn odd_rows_change_neither_the_separator_nor_the_header() {
    for (content, first) in [
        ("name;price\nAnn;1,5;\nBob;2,5;\nCy;3,5;\n", "{name: \"Ann\", price: 1.5}"),
        ("a;b;c\nNg, Z;Rome\nKim, A;Oslo\nRoe, C;Bonn\n", "{a: \"Ng, Z\", b: \"Rome\", c: \"\"}"),
        ("name,\nAnn,\nBob,late\nCy,\n", "{name: \"Ann\", column_2: \"\"}"),
        (",n,zip\na,Ann,SW1A\nb,Bob,10001\n", "{column_1: \"a\", n: \"Ann\", zip: \"SW1A\"}"),
        ("code\nAB\n\"\"\nEF\n12\n", "{code: \"AB\"}"),
        ("tags\nred\n\"\"\nred|green\nblue\n", "{tags: \"red\"}"),
        ("a;b\n\"x, y\n\nz\";1,5\n\"u, v\n\nw\";2,5\n", "{a: \"x, y\\n\\nz\", b: 1.5}"),
        ("a;b;c\n1,5;\"x, y\nz\";2,5\n1,5;\"u\nv\";2,5\n", "{a: 1.5, b: \"x, y\\nz\", c: 2.5}"),
        ("Price; net\n1\n2\n", "{\"Price; net\": 1}"),
        ("id,\"a;b\"\n1,x;y\n2,z;w\n", "{id: 1, \"a;b\": \"x;y\"}"),
        ("ip;n\n192.168.100.200;1\n", "{ip: \"192.168.100.200\", n: 1}"),
    ] {
        rows(content, "--take 1").prints(&format!("{first}\n"));
    }
    rows("name,zip\nAnn,1\nBob,Oslo, Norway\nCy,2\n", "").ends(2, &["line 3", "under no header"]);
}

#[test]
fn csv_output_reads_back_as_the_same_text() {
    let record = r#"{a: "-x", b: "=1+2", c: "\u0027@me", d: "\u0027tis"}"#;
    let folder = Folder::new().with("p.ipl", record);
    let written = folder.run("run p.ipl --format csv");
    rows(&written.stdout, "").prints(&folder.run("run p.ipl").stdout);
}

#[test]
fn a_field_that_is_named_like_a_dimension_gets_a_column_of_its_own() {
    rows("time,value.time\n7,8\n", "--format csv")
        .prints("time,value.value.time,value.time\n0,7,8\n");
}
