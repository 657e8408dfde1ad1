//! Calls draw independent numbers, and a seed set while loading fixes a program's output.

use std::collections::BTreeSet;

use crate::process::Folder;

const TRIALS: usize = 12;

/// A program whose `draw` gives words, each from another generator.
fn program(segments: &str) -> Folder {
    let lucid = "out where dimension trial; out = draw(#.trial); end";
    Folder::new().with("p.ipl", format!("{segments}\n#LUCID\n{lucid}"))
}

fn draws(folder: &Folder, options: &str) -> Vec<String> {
    let run = folder.run(&format!("run p.ipl --over trial=1..{TRIALS} {options}"));
    let rows = run.ends(0, &[]).stdout.lines();
    rows.flat_map(|row| row.split_whitespace().skip(1)).map(str::to_owned).collect()
}

#[track_caller]
fn assert_distinct(draws: &[String], per_call: usize) {
    assert_eq!(draws.iter().collect::<BTreeSet<_>>().len(), TRIALS * per_call, "{draws:?}");
}

#[track_caller]
fn assert_repeatable(folder: &Folder, per_call: usize) {
    let alone = draws(folder, "--workers 1");
    assert_distinct(&alone, per_call);
    for options in ["--workers 4", "--workers 3 --distribute out"] {
        assert_eq!(draws(folder, options), alone, "{options}");
    }
}

#[test]
fn pythons_generators_are_found_wherever_they_are() {
    let folder = program(
        "#PYTHON
import random, time, helper
from random import gauss
random.seed(1)
class Own(random.Random): pass
nested = {'a': [Own(2)]}
closure = (lambda rng: lambda: rng.random())(random.Random(3))
secure = random.SystemRandom()
def draw(trial, rng=random.Random(4)):
    time.sleep(0.03)
    drawn = [gauss(0, 1), nested['a'][0].random(), closure(), rng.random(), helper.rng.random()]
    return ' '.join(map(str, drawn + [hash(str(trial))]))",
    );
    assert_repeatable(&folder.with("helper.py", "import random\nrng = random.Random(5)"), 6);
}

#[test]
fn numpys_generators_and_what_they_spawn() {
    let folder = program(
        "#PYTHON
import time, numpy as np
np.random.seed(1)
kinds = [np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64]
rngs = [np.random.Generator(kind(seed)) for seed, kind in enumerate(kinds)]
legacy, root = np.random.RandomState(5), np.random.SeedSequence(6)
children = np.random.SeedSequence(7).spawn(2)
import gc; gc.freeze()
def draw(trial):
    time.sleep(0.03)
    spawned = rngs[0].spawn(2) + [np.random.default_rng(it.spawn(1)[0]) for it in (root, children[0])]
    drawn = [rng.normal() for rng in [np.random, legacy, *rngs, *spawned]]
    return ' '.join(map(str, drawn + [rngs[0].integers(2**32, dtype=np.uint32)]))",
    );
    assert_repeatable(&folder, 11);
}

#[test]
fn a_module_that_a_call_imports_counts_as_loaded() {
    let helper = "import random, numpy as np
random.seed(1)
np.random.seed(2)
rng, OFFSET = np.random.default_rng(3), random.random()";
    let draw = "
def draw(trial):
    import time, helper, random, numpy as np
    time.sleep(0.03)
    return f'{random.random() + helper.OFFSET} {np.random.random()} {helper.rng.random()}'";
    for top in ["", "import random, numpy.random", "import random\nrandom.seed(9)"] {
        assert_repeatable(&program(&format!("#PYTHON\n{top}{draw}")).with("helper.py", helper), 3);
    }
}

#[test]
fn a_seed_inside_a_call_gives_plain_pythons_numbers_and_ends_with_the_call() {
    let draw = "
import random, numpy as np
seeds = np.random.SeedSequence(8).spawn(2)
def draw(trial):
    before = f'{random.random()} {np.random.random()}'
    random.seed(42)
    np.random.seed(42)
    own = np.random.default_rng(42)
    import helper
    drawn = [random.random(), np.random.random(), own.random()]
    assert drawn == [0.6394267984578837, 0.3745401188473625, 0.7739560485559633]
    assert np.random.default_rng(seeds[1]).random() == np.random.default_rng(np.random.SeedSequence(8).spawn(2)[1]).random()
    return before";
    let folder = |top| {
        program(&format!("#PYTHON\n{top}{draw}"))
            .with("helper.py", "import random\nrandom.random()")
    };
    assert_repeatable(&folder("import random, numpy\nrandom.seed(1); numpy.random.seed(2)"), 2);
    let unseeded = folder("");
    let twice = [draws(&unseeded, "--workers 1"), draws(&unseeded, "--workers 1")];
    assert_distinct(&twice.concat(), 4);
}

#[test]
fn an_unseeded_program_stays_unseeded() {
    let folder = program(
        "#PYTHON
import random, numpy as np
rng = np.random.default_rng()
def draw(trial): return f'{random.random()} {np.random.random()} {rng.random()}'",
    );
    assert_distinct(&[draws(&folder, "--workers 2"), draws(&folder, "--workers 2")].concat(), 6);
}

#[test]
fn the_c_librarys_generators() {
    let seeded_with = |seed: u32| {
        program(&format!(
            r#"#funcdecl
string draw(int);
#C
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int plain;
__attribute__((constructor)) static void load(void) {{
    srand(42), plain = rand();
    srand({seed}), srand48({seed});
}}
char *draw(int trial) {{
    static char text[99];
    usleep(30000);
    int first = rand();
    sprintf(text, "%d %ld %.15f", first, random(), drand48());
    srand(42);
    assert(rand() == plain);
    return text;
}}"#
        ))
    };
    assert_repeatable(&seeded_with(1), 3);
    assert_distinct(&[draws(&seeded_with(1), ""), draws(&seeded_with(2), "")].concat(), 6);
}

#[test]
fn javas_static_generators() {
    let folder = program(
        r#"#JAVA
Random rng = new Random(1);
class Agent { Random own = new Random(2); }
List<Agent> agents = List.of(new Agent());
class Dice { static final Random SHARED = new Random(3); }
class Unused { static int broken = 1 / Integer.parseInt("0"); }
String draw(int trial) throws Exception {
    Thread.sleep(30);
    String drawn = rng.nextGaussian() + " " + agents.get(0).own.nextLong() + " " + Dice.SHARED.nextLong();
    rng = new Random(42);
    if (rng.nextInt() != -1170105035) throw new AssertionError();
    return drawn;
}"#,
    );
    assert_repeatable(&folder, 3);
}

#[test]
fn the_shells_generator() {
    let draw = "draw() { sleep 0.03; echo $RANDOM.$RANDOM; }";
    assert_repeatable(&program(&format!("#SHELL\nRANDOM=1\n{draw}")), 1);
    let unseeded = program(&format!("#SHELL\n{draw}"));
    assert_distinct(&[draws(&unseeded, ""), draws(&unseeded, "")].concat(), 2);
}
