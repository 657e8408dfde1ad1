//! The tree of demands behind a row.

use std::ops::ControlFlow;
use std::sync::Arc;

use dmf_core::Value;
use gipsy_generator::{Detail, Explanation, Generator, Query, Sink};

use crate::fleet::Fleet;
use crate::harness::{compile, environment};

struct Trees(String);

impl Sink for Trees {
    fn row(&mut self, _: &[Value], _: &Value) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn explained(&mut self, explanation: &Explanation) {
        self.0 += &explanation.render(&Value::to_string);
    }
}

fn explain(source: &str, detail: Detail) -> String {
    let program = compile(source);
    let generator = Generator::explaining(&program, &Query::default(), detail).unwrap();
    let environment = environment(&program, &generator, Arc::new(Fleet::new(2, 1)));
    let mut trees = Trees("\n".into());
    generator.run(&environment, &mut trees).unwrap();
    trees.0
}

#[test]
fn a_shared_subtree_is_shown_once() {
    let tree = "
the result = 3
└─ F @ [n: 4] = 3
   ├─ F @ [n: 2] = 1
   │  ├─ F @ [n: 0] = 0
   │  └─ F @ [n: 1] = 1
   └─ F @ [n: 3] = 2
      ├─ F @ [n: 1] = 1
      └─ F @ [n: 2] = 1 (see above)
";
    assert_eq!(
        explain("F @.n 4 where dimension n; F = 0 fby 1 fby F + next F; end", Detail::default()),
        tree
    );
}

#[test]
fn calls_are_shown_and_the_tree_is_bounded() {
    let tree = "
the result = 7
├─ x @ [d: 0] = 0
│  └─ plain @ [d: 0] = 0
├─ x @ [d: 1] = 1
│  └─ plain @ [d: 1] = 1
└─ …
";
    let source = "sum(x @ [d: 0 to 3]) + 1 where dimension d; x = plain(#d); end";
    assert_eq!(explain(source, Detail { depth: 5, width: 2 }), tree);
    let tree = "
the result = 6
└─ f = 6
   ├─ n = 3
   └─ f = 2
      └─ …
";
    let source = "f(3) where f(n) = if n == 0 then 1 else n * f(n - 1) fi; end";
    assert_eq!(explain(source, Detail { depth: 2, width: 5 }), tree);
}
