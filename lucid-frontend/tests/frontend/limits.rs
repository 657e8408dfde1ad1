//! Large programs. Test threads have 2 MiB of stack, so an overflow here fails the run.

use lucid_frontend::{MAX_NESTING, MAX_SOURCE_SIZE, Options, compile};

use crate::{errors, program};

#[test]
fn nesting_is_allowed_up_to_the_limit() {
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{a: ", "}"),
        ("1 + abs(", ")"),
        ("next ", ""),
        ("if true then ", " else 0 fi"),
        ("x where x = ", "; end"),
        ("", " where end"),
    ] {
        let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        assert!(!program(&nested(MAX_NESTING)).to_string().is_empty());
        let refusal = errors(&nested(MAX_NESTING + 1));
        assert!(
            refusal.contains("limit of 1,000") && refusal.matches("error").count() == 1,
            "{refusal}"
        );
    }
}

#[test]
fn a_long_chain_is_not_nesting() {
    for (link, count) in
        [(" + 1", 100_000), (" ** 1", 5000), (" or true", 5000), ("[0]", 5000), (" @.time 1", 5000)]
    {
        let source = format!("1{}", link.repeat(count));
        assert!(program(&source).to_string() == source, "{link}");
    }
    let branches = format!("if true then 1{} else 0 fi", " elseif true then 1".repeat(5000));
    assert!(program(&branches).to_string() == branches);
    for link in [" fby 1", " wvr true"] {
        let printed = program(&format!("1{}", link.repeat(5000))).to_string();
        assert_eq!(printed.matches("#.time <= 0").count(), 5000);
    }
}

#[test]
fn a_hundred_thousand_definitions_compile() {
    let definitions: String = (0..100_000).map(|n| format!("x{} = x{n};\n", n + 1)).collect();
    assert_eq!(program(&format!("x0 where x0 = 1; {definitions} end")).definitions.len(), 100_001);
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    for body in ["y{n}", "]"] {
        let definition = |n: u32| format!("x{n} = {};\n", body.replace("{n}", &n.to_string()));
        let source = format!("1 where {} end", (0..1000).map(definition).collect::<String>());
        let diagnostics = compile(&source, &Options::default()).unwrap_err();
        assert_eq!(diagnostics.len(), 51);
        assert_eq!(diagnostics[50].title, "stopped after 50 errors");
    }
}

#[test]
fn text_past_a_limit_is_refused_with_the_limit() {
    assert!(errors(&"1".repeat(MAX_SOURCE_SIZE + 1)).contains("limit of 16 MiB"));
    let diagnostics = compile(&"1".repeat(1_000_001), &Options::default()).unwrap_err();
    assert!(diagnostics[0].title.contains("limit of 1,000,000 digits"));
}
