//! Literals in source text and on a command line.

use dmf_core::Value;
use lucid_frontend::literal;

use crate::program;

#[test]
fn source_literals_are_javas() {
    for (source, value) in [
        ("[0x1F, 0Xe, 0b101, 010, 1_000, 10L, 0]", "[31, 14, 5, 8, 1000, 10, 0]"),
        (
            "[2., .5, 1e-3, 1.E+2, 1.5f, 2d, 0x1.8p1, 01.5]",
            "[2.0, 0.5, 0.001, 100.0, 1.5, 2.0, 3.0, 1.5]",
        ),
        (
            "[-9223372036854775808, 0xFFFFFFFFFFFFFFFF]",
            "[-9223372036854775808, 18446744073709551615]",
        ),
        ("0xE+1", "14 + 1"),
        (
            r#"['c', '\'', "\t\\\"\101\u00e9\ud83d\ude00", "// /*"]"#,
            r#"["c", "'", "\t\\\"Aé😀", "// /*"]"#,
        ),
    ] {
        assert_eq!(program(source).to_string(), value);
    }
}

#[test]
fn a_command_line_literal_is_its_value() {
    for text in
        ["0", "-3", "0.5", "-1e-7", "true", "eod", "\"007\"", "[1, [-2.0]]", "{a: {}, \"b c\": []}"]
    {
        assert_eq!(literal(text).to_string(), text);
    }
    assert_eq!(literal("-9223372036854775808"), Value::Int(i64::MIN));
    assert_eq!(literal(" 0x10 "), Value::Int(16));
}

#[test]
fn a_command_line_literal_may_be_spelt_as_in_python() {
    for (text, value) in [
        ("True", "true"),
        ("None", "null"),
        ("null", "null"),
        ("[[False], None]", "[[false], null]"),
        (r#"['a"b', 'it\'s', "None", '']"#, r#"["a\"b", "it's", "None", ""]"#),
        ("{'k': True, None: 1}", "{k: true, None: 1}"),
        ("None of it", r#""None of it""#),
        ("['open]", r#""['open]""#),
    ] {
        assert_eq!(literal(text).to_string(), value);
    }
}

#[test]
fn any_other_command_line_text_is_a_string() {
    for text in [
        "",
        "Oslo",
        "007",
        "30d",
        "2F",
        "-01",
        "[010]",
        "1+2",
        "(1)",
        "--1",
        "+4712",
        "1;",
        "5//3",
        "1.2.3",
        "2024-01-05",
        "1e999",
        "[a]",
        "'ab'",
        "a b",
        "#LUCID\n1",
    ] {
        assert_eq!(literal(text), text.into());
    }
}
