//! Finds the files that C source includes from beside it.

/// The paths that each `#include "…"` in the file `name` may mean, relative to the unit's folder. A
/// path that would leave that folder is left out.
pub fn includes(name: &str, source: &str) -> Vec<String> {
    let beside = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
    let included = source.lines().filter_map(|line| {
        let directive = line.trim_start_matches('\u{feff}').trim_start().strip_prefix('#')?;
        let path =
            directive.trim_start().strip_prefix("include")?.trim_start().strip_prefix('"')?;
        Some(path.split_once('"')?.0).filter(|path| !path.starts_with('/'))
    });
    included
        .flat_map(|path| [normalise(&format!("{beside}{path}")), normalise(path)])
        .flatten()
        .collect()
}

fn normalise(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_are_sought_beside_their_file_and_never_outside_the_folder() {
        let source = "# include \"./b.h\"\n#include <c.h>\n#include \"../d.h\"\n#include \"/e.h\"";
        assert_eq!(includes("lib/a.h", source), ["lib/b.h", "b.h", "d.h"]);
    }
}
