//! The algebra of the stream and context operators, on seeded operands.

use fastrand::Rng;
use gipsy_generator::Tags;

use crate::harness::{over, run};

/// Checks that the sides of each law give the same rows, with random definitions in scope.
fn assert_laws(laws: &[(&str, &str)], definitions: fn(&mut Rng) -> String) {
    for seed in 0..40 {
        let clause = definitions(&mut Rng::with_seed(seed));
        for (left, right) in laws {
            let source = format!("({left}) == ({right}) where dimension d, e, f; {clause} end");
            let truths = run(&source, &over(&[("d", Tags::Range(0, 5))])).values();
            assert_eq!(truths, ["true"; 6].join(" "), "{source}");
        }
    }
}

fn streams(rng: &mut Rng) -> String {
    let mut cycle = || format!("{:?}[#d % 5]", [0; 5].map(|_| rng.u8(..9)));
    format!(
        "x = {} + #d; y = {}; p = {} > 4 or #d % 7 == 6; q = y < 5 or #d % 4 == 3;",
        cycle(),
        cycle(),
        cycle()
    )
}

fn contexts(rng: &mut Rng) -> String {
    let mut context = || {
        let tags = ["d", "e", "f"].map(|name| (name, rng.u8(..6)));
        let pairs =
            tags.iter().filter(|(_, tag)| *tag < 3).map(|(name, tag)| format!("{name}: {tag}"));
        let pairs = pairs.collect::<Vec<_>>().join(", ");
        if pairs.is_empty() { "[:]".into() } else { format!("[{pairs}]") }
    };
    format!("x = 100 * #d + 10 * #e + #f; a = {}; b = {}; c = {};", context(), context(), context())
}

#[test]
fn the_stream_operators_obey_their_laws() {
    assert_laws(
        &[
            ("first.d (x fby.d y)", "first.d x"),
            ("next.d (x fby.d y)", "y"),
            ("first.d x fby.d next.d x", "x"),
            ("prev.d next.d x", "x"),
            ("next.d (x + y)", "next.d x + next.d y"),
            ("x @.d #d", "x"),
            ("(x @.d y) @.d x", "x @.d (y @.d x)"),
            ("[x wvr.d true, x upon.d true, x upon.d false]", "[x, x, first.d x]"),
            ("x asa.d p", "first.d (x wvr.d p)"),
            ("p wvr.d p", "true"),
            ("(x + y) wvr.d p", "(x wvr.d p) + (y wvr.d p)"),
            ("(x upon.d p) wvr.d p", "x"),
            (
                "x wvr.d p",
                "if first.d p then x fby.d (next.d x wvr.d next.d p) else next.d x wvr.d next.d p fi",
            ),
            (
                "x upon.d q",
                "x fby.d if first.d q then next.d x upon.d next.d q else x upon.d next.d q fi",
            ),
            ("sum.d(if #d < 4 then x else eod fi)", "sum(x @ [d: 0 to 3])"),
            ("collect.d(elements.d(gather.d(x, 7)))", "x @ [d: 0 to 6]"),
        ],
        streams,
    );
}

#[test]
fn the_context_operators_obey_their_laws() {
    assert_laws(
        &[
            (r"(a \override b) \override c", r"a \override (b \override c)"),
            (r"x @ a \override b", "x @ b @ a"),
            (
                r"[a \intersection b, a \union b, a \undirectedRange b]",
                r"[b \intersection a, b \union a, b \undirectedRange a]",
            ),
            (r"(a \difference b) \union (a \intersection b)", "a"),
            (r"(a \projection {d, e}) \union (a \hiding {d, e})", "a"),
            (r"[a \union a, a \intersection a, a \override a, a \difference a]", "[a, a, a, [:]]"),
            (r"a \isSubContext b", r"a \intersection b == a"),
            (r"b \isSubContext (a \override b)", "true"),
            ("x @ {a}", "[x @ a]"),
            ("x @ [e: #d, d: 0 to 2]", "x @ {[e: #d, d: 0 to 2]}"),
        ],
        contexts,
    );
}
