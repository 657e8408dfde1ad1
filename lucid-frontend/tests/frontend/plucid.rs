//! pLucid's syntax and notation.

use dmf_core::Value;
use insta::assert_snapshot;
use lucid_frontend::plucid::{ValueReader, show};
use lucid_frontend::{Dialect, Input, Options};

use crate::{compile_with, side_by_side};

pub fn options() -> Options {
    Options { dialect: Dialect::PLucid, ..Options::default() }
}

fn core(source: &str) -> String {
    compile_with(source, &options()).unwrap().to_string()
}

#[test]
fn operators_group_as_in_the_book() {
    for (plain, bracketed) in [
        ("a fby b asa c fby d attime e", "((a fby b) asa (c fby d)) attime e"),
        ("a :: b <> c or d fby e", "(a :: (b <> (c or d))) fby e"),
        ("not a eq b and c", "(not (a eq b)) and c"),
        ("a + b div c ** d ** hd e ^ f", "a + (b div ((c ** d) ** ((hd e) ^ f)))"),
    ] {
        assert_eq!(core(plain), core(bracketed));
    }
}

#[test]
fn every_free_variable_is_an_input() {
    let mut options = options();
    options.inputs.push(Input { name: "z".into(), dimension: None });
    options.settings.push(("n".into(), Value::Int(1)));
    let program = compile_with("y + index + n + z + (y where y = x; end)", &options).unwrap();
    assert_eq!(program.inputs, ["z", "x", "y"]);
}

#[test]
fn a_nested_loop_freezes_the_outer_time() {
    assert_snapshot!(core("x + y where x is current x; end"));
}

#[test]
fn faults_in_plucid_are_explained() {
    assert_snapshot!(side_by_side(
        &[
            "filter(`sort', x, `s')",
            "arg 1",
            "x == 1",
            "if x = 1 then 2 else 3",
            "\"two words\"",
            "`open",
            r"[% `\q', [a ! b] %]",
            "[a [b]",
            "sqr(1) + substr(1) where sq(x) = x; end",
            "x where x is y; end",
            "x where x is current 1; x = 2; end",
            "case x of 1: 2; end",
            "1 where hd = 2; end",
            "x fby.d y",
        ],
        |source| compile_with(source, &options()).unwrap_err()
    ));
}

#[test]
fn a_value_is_ready_once_its_last_line_is_fed() {
    let mut reader = ValueReader::default();
    reader.feed("1 [a\n");
    assert_eq!((reader.values.pop_front(), reader.values.pop_front()), (Some(Value::Int(1)), None));
    let rest = r"`it\'s\t\001' ~2.5 <= [[]] 123456789012345678901234567890 true]";
    reader.feed(rest);
    assert_eq!(show(&reader.values.pop_front().unwrap()).to_string(), format!("[a {rest}"));
}

#[test]
fn a_list_that_is_nested_too_deep_is_an_error() {
    let mut reader = ValueReader::default();
    reader.feed(&format!("{}{}", "[".repeat(100_000), "]".repeat(100_000)));
    assert!(reader.values.pop_front().unwrap().to_string().contains("limit of 256"));
}
