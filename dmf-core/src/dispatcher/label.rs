//! Names a call for people, as in `train(3, rate=0.1)`.

use std::fmt::{self, Write};

use itertools::Itertools;

use crate::fusion::Operand;
use crate::{Code, Procedure, Value};

/// The most characters that are shown of one argument, and the most arguments.
const ARGUMENT_CHARACTERS: usize = 24;
const ARGUMENTS: usize = 6;

/// Refuses text past [`ARGUMENT_CHARACTERS`], so that a large value is never formatted whole.
struct ShortText(String);

impl Write for ShortText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let mut characters = text.chars();
        let room = ARGUMENT_CHARACTERS - self.0.chars().count();
        self.0.extend(characters.by_ref().take(room));
        characters.next().map_or(Ok(()), |_| Err(fmt::Error))
    }
}

fn shortened(argument: &Value) -> String {
    let mut text = ShortText(String::new());
    // No argument is `eod`, so one stands for a large part that travels apart from the call.
    if matches!(argument, Value::Eod) || write!(text, "{argument}").is_err() {
        text.0.push('…');
    }
    text.0
}

/// The procedure's name with its arguments, each cut short. The label of a fused demand has its calls
/// inside each other, as in `score(load(7))`.
pub fn call_label(procedure: &Procedure, arguments: &[Value]) -> String {
    let Code::Fused(fused) = &procedure.code else {
        return label(procedure, arguments, shortened);
    };
    let mut labels: Vec<String> = Vec::new();
    for call in &fused.calls {
        let show = |operand: &Operand| match *operand {
            Operand::Given(index) => arguments.get(index).map(shortened).unwrap_or_default(),
            Operand::ResultOf(index) => labels.get(index).cloned().unwrap_or_default(),
        };
        labels.push(label(&call.procedure, &call.operands, show));
    }
    labels.pop().unwrap_or_default()
}

fn label<T>(procedure: &Procedure, arguments: &[T], show: impl Fn(&T) -> String) -> String {
    let first_keyword = arguments.len().saturating_sub(procedure.keywords.len());
    let shown = |(index, argument): (usize, &T)| match index.checked_sub(first_keyword) {
        Some(keyword) => format!("{}={}", procedure.keywords[keyword], show(argument)),
        None => show(argument),
    };
    let more = (arguments.len() > ARGUMENTS).then(|| "…".to_string());
    let shown = arguments.iter().enumerate().take(ARGUMENTS).map(shown).chain(more).join(", ");
    format!("{}({shown})", procedure.name.trim_end_matches("()"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_keywords_and_only_the_start_of_a_long_argument() {
        let procedure =
            Procedure { keywords: vec!["rate".into()], ..Procedure::new("fit", Code::BuiltIn) };
        let arguments = ["é\n".repeat(1000).as_str().into(), Value::Eod, Value::Float(0.5)];
        let label = r#"fit("é\né\né\né\né\né\né\né\…, …, rate=0.5)"#;
        assert_eq!(call_label(&procedure, &arguments), label);
    }
}
