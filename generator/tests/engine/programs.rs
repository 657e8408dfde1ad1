//! Seeded programs over the outermost dimensions `d` and `e` and the input `given`, most of which terminate.

use fastrand::Rng;

/// The names that an expression may use.
#[derive(Clone, Default)]
struct Names {
    dimensions: Vec<String>,
    variables: Vec<String>,
    /// Defined later or being defined, so safe only behind `fby`.
    pending: Vec<String>,
    /// Each takes one dimension and two arguments, and comes with the second argument to give it.
    functions: Vec<(String, Option<String>)>,
}

struct Writer {
    rng: Rng,
    names_made: usize,
    procedures: bool,
    /// Whether to use contexts, tag sets, folds and the input.
    lucx: bool,
}

pub fn program(seed: u64) -> String {
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        names_made: 0,
        procedures: seed.is_multiple_of(2),
        lucx: seed % 5 < 3,
    };
    let mut names = Names { dimensions: vec!["d".into(), "e".into()], ..Names::default() };
    let definitions = writer.definitions(&mut names, 3, 4);
    format!("{}\nwhere dimension d, e;\ngiven = 0;\n{definitions}end", writer.number(&names, 2))
}

impl Writer {
    fn fresh(&mut self, stem: &str) -> String {
        self.names_made += 1;
        format!("{stem}{}", self.names_made)
    }

    /// Later entries, which are the nearer ones, are likelier.
    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len()).max(self.rng.usize(..from.len()))].clone()
    }

    fn definitions(&mut self, names: &mut Names, depth: u32, most: usize) -> String {
        let variables: Vec<String> =
            (0..self.rng.usize(1..=most)).map(|_| self.fresh("v")).collect();
        names.pending.extend(variables.clone());
        let mut text = String::new();
        for variable in variables {
            if self.rng.u8(..3) == 0 {
                text += &self.function(names, depth);
            }
            let body = if self.rng.bool() {
                self.recurrence(names, depth, &variable)
            } else {
                self.number(names, depth)
            };
            text += &format!("{variable} = {body};\n");
            names.variables.push(variable);
        }
        text
    }

    fn recurrence(&mut self, names: &Names, depth: u32, variable: &str) -> String {
        let (along, across) = (self.pick(&names.dimensions), self.pick(&names.dimensions));
        let mut later = names.clone();
        later.variables.extend(names.pending.clone());
        let (start, step) = (self.number(names, depth / 2), self.number(&later, depth / 2));
        match self.rng.u8(..4) {
            0 => format!("{start} fby.{along} {step}"),
            1 => format!(
                "if #.{along} <= 0 or #.{across} < 1 then {start} else prev.{along} {variable} + prev.{across} {variable} fi"
            ),
            _ => format!("{start} fby.{along} ({variable} + {step})"),
        }
    }

    fn function(&mut self, names: &mut Names, depth: u32) -> String {
        let [function, along, x, n] = ["f", "t", "x", "n"].map(|stem| self.fresh(stem));
        let mut inner = Names { pending: vec![], ..names.clone() };
        inner.dimensions.push(along.clone());
        inner.variables.extend([n.clone(), x.clone()]);
        let mut body = self.number(&inner, depth.saturating_sub(1));
        if self.rng.u8(..3) != 0 {
            inner.functions.push((function.clone(), Some(format!("{n} - 1"))));
            let (step, again) = (self.number(&inner, depth), self.call(&inner, 1));
            body = format!("if {n} <= 0 then {body} else {step} + {again} fi");
        }
        names.functions.push((function.clone(), None));
        format!("{function}.{along}({x}, {n}) = {body};\n")
    }

    fn call(&mut self, names: &Names, depth: u32) -> String {
        let (function, count) = self.pick(&names.functions);
        let count = count.unwrap_or_else(|| self.pick(&["#.e".into(), "1".into(), "2".into()]));
        format!(
            "{function}.{}({}, {count})",
            self.pick(&names.dimensions),
            self.number(names, depth)
        )
    }

    fn number(&mut self, names: &Names, depth: u32) -> String {
        let along = self.pick(&names.dimensions);
        let Some(depth) = depth.checked_sub(1) else {
            return match self.rng.u8(..60) {
                0 => self
                    .pick(&["eod", "(1 / 0)", "([null][0])", "0.5", "\"a\"", "9223372036854775807"])
                    .into(),
                1..10 => self.rng.u8(..5).to_string(),
                10..45 if !names.variables.is_empty() => self.pick(&names.variables),
                _ => format!("(#.{along})"),
            };
        };
        let text = match self.rng.u8(..if self.lucx { 32 } else { 22 }) {
            22.. => self.lucx(names, depth, &along),
            0..3 => format!(
                "{} {} {}",
                self.number(names, depth),
                self.pick(&["/", "%", "*", "-", "+"]),
                self.number(names, depth)
            ),
            3 | 4 => format!(
                "if {} then {} else {} fi",
                self.truth(names, depth),
                self.number(names, depth),
                self.number(names, depth)
            ),
            5 | 6 => format!(
                "{}.{along} {}",
                self.pick(&["first", "next", "prev"]),
                self.number(names, depth)
            ),
            7 => format!("{} fby.{along} {}", self.number(names, depth), self.number(names, depth)),
            8 => format!(
                "{} @.{along} ({} % 4)",
                self.number(names, depth),
                self.number(names, depth)
            ),
            9 => {
                format!(
                    "{} @.{along} {}",
                    self.number(names, depth),
                    self.pick(&["(1 / 2.0)", "3", "2"])
                )
            }
            10 | 11 => {
                let (stream, operator) =
                    (self.number(names, depth), self.pick(&["wvr", "asa", "upon"]));
                format!(
                    "{stream} {operator}.{along} ({} or #.{along} % 3 == 2)",
                    self.truth(names, depth)
                )
            }
            12 => format!(
                "[{}, {}][{} % 2]",
                self.number(names, depth),
                self.number(names, depth),
                self.number(names, 0)
            ),
            13 | 14 => {
                let (mut inner, local) = (names.clone(), self.fresh("k"));
                inner.dimensions.push(local.clone());
                let definitions = self.definitions(&mut inner, depth, 2);
                let tags = self.pick(&[
                    "{INF- to INF+}",
                    "{<2, 0, 1, 3> : 2}",
                    "{3, 1, 0, 2}",
                    "{3 to 0 step -1}",
                ]);
                let tags =
                    if self.lucx && self.rng.bool() { format!(": {tags}") } else { String::new() };
                format!(
                    "{} @.{local} {} where dimension {local}{tags};\n{definitions}end",
                    self.number(&inner, depth),
                    self.rng.u8(..3)
                )
            }
            15..18 if !names.functions.is_empty() => self.call(names, depth),
            18..22 if self.procedures => {
                format!("{}({})", self.pick(&["pure", "plain"]), self.number(names, depth))
            }
            _ => return self.number(names, depth / 2),
        };
        format!("({text})")
    }

    fn lucx(&mut self, names: &Names, depth: u32, along: &str) -> String {
        let body = self.number(names, depth);
        match self.rng.u8(..10) {
            0 | 1 => format!("{body} @ {}", self.literal(names, depth, false)),
            2 => format!("sum({body} @ {})", self.literal(names, depth, true)),
            3 | 4 => format!("{body} @ ({})", self.context(names, depth)),
            5 | 6 => {
                let (left, right) =
                    (self.literal(names, depth / 2, true), self.context(names, depth / 2));
                let operator = self.pick(&["union", "override", "difference", "undirectedRange"]);
                format!("sum({body} @ {{{left} \\{operator} ({right})}})")
            }
            7 | 8 => {
                let stream = format!("if #.{along} < 3 then {body} else eod fi");
                match self.pick(&["sum", "max", "count", "last", "collect"]) {
                    "collect" => format!("sum(collect.{along}({stream}))"),
                    fold => format!("{fold}.{along}({stream})"),
                }
            }
            _ => format!("{body} + given"),
        }
    }

    fn literal(&mut self, names: &Names, depth: u32, ranges: bool) -> String {
        let mut dimensions = vec![self.pick(&names.dimensions), self.pick(&names.dimensions)];
        dimensions.dedup();
        let pair = |(place, dimension): (usize, &String)| {
            let tag = format!("{} % 3", self.number(names, depth / 2));
            if ranges && (place == 0 || self.rng.bool()) {
                format!("{dimension}: {tag} to {}", self.rng.u8(1..3))
            } else if self.rng.u8(..4) == 0 {
                format!("{dimension}: #.{dimension} + 1")
            } else {
                format!("{dimension}: {tag}")
            }
        };
        format!("[{}]", dimensions.iter().enumerate().map(pair).collect::<Vec<_>>().join(", "))
    }

    /// One context, which is not a literal.
    fn context(&mut self, names: &Names, depth: u32) -> String {
        let (one, other) = (self.literal(names, depth, false), self.literal(names, depth, false));
        match self.rng.u8(..4) {
            0 => format!("if {} then {one} else {other} fi", self.truth(names, 0)),
            1 => format!("[{one}, {other}][{} % 2]", self.number(names, 0)),
            2 => format!("{one} \\hiding {{{}}}", self.pick(&names.dimensions)),
            _ => format!("{one} \\override {other}"),
        }
    }

    fn truth(&mut self, names: &Names, depth: u32) -> String {
        let lower = depth.saturating_sub(1);
        match self.rng.u8(..10) {
            0..3 if depth > 0 => format!(
                "({} {} {})",
                self.truth(names, lower),
                self.pick(&["and", "or"]),
                self.truth(names, lower)
            ),
            3 => format!("(not {})", self.truth(names, lower)),
            4 => format!(
                "({}({}))",
                self.pick(&["iseod", "iserror", "isnull"]),
                self.number(names, depth)
            ),
            _ => format!(
                "({} {} {})",
                self.number(names, depth),
                self.pick(&["<", "<=", "==", "!=", ">", ">="]),
                self.number(names, 0)
            ),
        }
    }
}
