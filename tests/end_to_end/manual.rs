//! Runs the programs that the manual shows.
//!
//! One is a block marked `lucid` or `plucid` with the comment `// => OUTPUT`, in which ` | ` stands
//! for a line end and a space for a tab. `// args:` and `// stdin:` give it those.

use std::fs;

use regex_lite::Regex;

use crate::process::{Folder, repository};

#[test]
fn the_manual_s_examples_print_what_they_say() {
    let block = Regex::new(r"(?s)```(p?lucid)\n(.*?)```").unwrap();
    let pages = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut checked = 0;
    for page in pages
        .filter(|page| page.extension().is_some_and(|it| it == "md"))
        .chain([repository("README.md")])
    {
        for found in block.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let (program, file) =
                (&found[2], if &found[1] == "plucid" { "example.lu" } else { "example.ipl" });
            let comment = |start: &str| {
                program.lines().find_map(|line| line.strip_prefix(start)).map(str::trim)
            };
            let Some(expected) = comment("// =>") else { continue };
            let arguments = format!("run {file} {}", comment("// args:").unwrap_or_default());
            let finished = Folder::new()
                .with(file, program)
                .run_with_input(&arguments, comment("// stdin:").unwrap_or_default());
            let printed =
                finished.stdout.replace('\t', " ").lines().collect::<Vec<_>>().join(" | ");
            assert_eq!(printed, expected, "{}:\n{program}\n{}", page.display(), finished.stderr);
            checked += 1;
        }
    }
    assert!(checked >= 10, "only {checked} examples were found");
}
