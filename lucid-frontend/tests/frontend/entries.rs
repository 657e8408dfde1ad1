//! What is made of a text typed at a prompt.

use lucid_frontend::Dialect::{Ipl, PLucid};
use lucid_frontend::{PromptEntry, classify, outline};

#[test]
fn a_text_that_more_lines_could_finish_is_incomplete() {
    for text in [
        "1 +",
        "f(1,",
        "x where x = 1;",
        "x =",
        "if a then b",
        "1 /* so",
        "dimension",
        "x = y where",
    ] {
        assert_eq!(classify(text, Ipl), PromptEntry::Incomplete, "{text}");
    }
    for text in ["[a [b]", "if a then b else c", "case x of 1: 2;", "[% 1,"] {
        assert_eq!(classify(text, PLucid), PromptEntry::Incomplete, "{text}");
    }
}

#[test]
fn other_texts_are_told_apart() {
    assert_eq!(classify(" // nothing", Ipl), PromptEntry::Empty);
    assert_eq!(classify("unknown == 1", Ipl), PromptEntry::Expression);
    assert_eq!(classify("x where x = 1; end;", PLucid), PromptEntry::Expression);
    for text in ["1 + )", "x = 1; 2 + 3", "x where a = ]; b ="] {
        assert!(matches!(classify(text, Ipl), PromptEntry::Invalid(_)), "{text}");
    }
}

#[test]
fn each_declaration_comes_with_its_name_and_its_own_source() {
    let text = "dimension d : {1, 2}, e; f.t(x) = y where y = x; end; n = (1) // one";
    let PromptEntry::Declarations(found) = classify(text, Ipl) else { panic!() };
    assert_eq!(
        Vec::from_iter(found.iter().map(|each| (&*each.name, each.is_dimension, &*each.text))),
        [
            ("d", true, "dimension d : {1, 2};"),
            ("e", true, "dimension e;"),
            ("f", false, "f.t(x) = y where y = x; end;"),
            ("n", false, "n = (1);")
        ]
    );
}

#[test]
fn a_program_comes_apart_into_subject_declarations_and_segments() {
    let segment = "#PYTHON\ndef f(x):\n    return x\n#LUCID\n";
    let parts = outline(&format!("{segment}f(a) where dimension d; a = (#.d); end;"), Ipl).unwrap();
    let texts: Vec<&str> = parts.declarations.iter().map(|it| &*it.text).collect();
    assert_eq!(parts.subject.as_deref(), Some("f(a)"));
    assert_eq!((&texts[..], &*parts.segments), (&["dimension d;", "a = (#.d);"][..], segment));
}
