//! The core that programs become.

use insta::assert_snapshot;
use lucid_frontend::core::{DimensionId, ExprKind};

use crate::{compile_with, options, program, side_by_side};

fn core(source: &str) -> String {
    program(source).to_string()
}

#[test]
fn stream_operators_have_the_shapes_that_the_engine_knows() {
    assert_snapshot!(side_by_side(
        &["[first 7, next 7, prev 7]", "7 fby 8", "7 asa true", "7 wvr true", "7 upon true",],
        core
    ));
}

#[test]
fn prelude_functions_are_copied_in_place_of_their_calls() {
    assert_snapshot!(side_by_side(
        &[
            "sum([#.time])",
            "sum.time(#.time)",
            "count.d(x) where dimension d; x = 1; end",
            "elements([1, 2]) where length(x) = 0; end",
            "sum(1) + echo(2) where sum(x) = x; echo(x) = x; end",
        ],
        core
    ));
}

#[test]
fn hidden_names_are_printed_apart() {
    assert_snapshot!(core(
        "x + f[d, d](x) where dimension d; x = (x + #.d where dimension d; x = 1; end); f[d, e](x) = x; end"
    ));
}

#[test]
fn every_part_of_a_prelude_function_points_at_the_call() {
    for name in ["sum", "product", "min", "max", "mean", "count", "last", "collect", "elements"] {
        let call = format!("{name}.time(x)");
        let program = program(&format!("{call} where x = 1; end"));
        let elsewhere =
            program.expressions.iter().filter(|each| each.span.end as usize != call.len());
        assert_eq!(elsewhere.count(), 2, "only `1` and the `where` are outside {call}");
        assert!(program.definitions[1..].iter().all(|each| each.generated && each.name == name));
    }
}

#[test]
fn outermost_dimensions_are_left_to_whoever_runs_the_program() {
    let program = program("(#.e where dimension d, time, e; end)");
    assert_eq!(program.outermost, [DimensionId::TIME, DimensionId(1), DimensionId(2)]);
    assert_eq!(program.dimensions, ["time", "d", "e"]);
    assert!(
        matches!(&program[program.result].kind, ExprKind::Where { dimensions, .. } if dimensions.is_empty())
    );
}

#[test]
fn settings_define_and_replace() {
    let settings = options(&[("a", 5), ("b", 7), ("a", 6)]);
    for source in ["a * b", "a * b where a = 1 wvr c where c = true; end; end"] {
        let program = compile_with(source, &settings).unwrap();
        assert_eq!(program.to_string(), "a * b\nwhere\n  a = 6;\n  b = 7;\nend");
        assert_eq!((program.definitions.len(), program.expressions.len()), (2, 6));
    }
}

#[test]
fn a_tag_set_turns_tags_into_positions() {
    assert_snapshot!(core("(next #d @.d b) @ [d: a to b] where dimension d : {a, b}; end"));
}

#[test]
fn the_dataflow_graph_marks_moves_between_contexts() {
    let source = "twice(n wvr.d n > 1) where dimension d; n = 0 fby.d echo(n) + step; step = 1; twice(x) = 2 * x; end";
    assert_snapshot!(program(source).to_dot());
}
