//! Parsers for the values of flags that several commands have.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use dmf_core::Value;
use gipsy_generator::{Axis, Tags};
use lucid_frontend::literal;

/// Parses one of these names, which help and completions then list.
pub fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

/// Parses `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
    let is_list = value.starts_with('[') && value.ends_with(']') && value.contains(',');
    match literal(value) {
        Value::Str(_) if is_list => Err("this is not an array of literals; write one as \
                                         [-1,2.5,\"a\"], or put text in double quotes"
            .into()),
        value => Ok((name.trim().into(), value)),
    }
}

/// Parses `DIM=TAGS`, or `DIM` for its declared tags.
pub fn axis(text: &str) -> Result<Axis, String> {
    let (dimension, tags) = match text.split_once('=') {
        Some((dimension, tags)) => (dimension, tags_of(tags.trim())?),
        None => (text, Tags::Declared),
    };
    Ok(Axis { dimension: dimension.trim().into(), tags })
}

/// Parses a range such as `0..9` or `0..`, or else a list.
fn tags_of(text: &str) -> Result<Tags, String> {
    let is_number = |text: &str| text.parse::<f64>().is_ok();
    let ends = text.split_once("..").map(|(first, last)| (first.trim(), last.trim()));
    if let Some((first, last)) = ends
        && (is_number(first) || first.is_empty() && is_number(last))
    {
        let why = "a range runs between whole numbers, such as 0..9; list other tags with commas";
        let end = |end: &str| end.parse().map_err(|_| why);
        let first = end(first)?;
        return Ok(if last.is_empty() {
            Tags::From(first)
        } else {
            Tags::Range(first, end(last)?)
        });
    }
    let list = |text: &str| match literal(text) {
        Value::Array(tags) => Some(Tags::List(tags.to_vec())),
        _ => None,
    };
    let in_brackets = list(&format!("[{text}]"));
    if let Some(tags) = list(text).or(in_brackets.clone().filter(|_| text.contains('['))) {
        return Ok(tags);
    }
    let is_slice = text.split(':').count() == 3
        && text.split(':').all(|part| matches!(literal(part), Value::Int(_) | Value::Float(_)));
    let opens_list = |tag: &str| {
        tag.starts_with('[') || tag.starts_with(['(', '{']) && !tag.contains([')', '}'])
    };
    let has_array = text.starts_with('[')
        || !text.contains('"') && text.split(',').map(str::trim).any(opens_list);
    if is_slice && text.contains('.') || text.starts_with("range(") || has_array {
        return Err("write a range as 0..9, a list as 0.1,0.2,0.5 and arrays as [1,2],[\"a\"]; put a tag like this one in double quotes".into());
    }
    // A comma inside quotes does not separate tags.
    if text.contains('"') {
        let why = "if one tag is in double quotes, every tag that is text must be";
        return in_brackets.ok_or(why.into());
    }
    let tag = |tag: &str| {
        if tag.is_empty() { Err("a tag is missing from the list".into()) } else { Ok(literal(tag)) }
    };
    text.split(',').map(str::trim).map(tag).collect::<Result<_, _>>().map(Tags::List)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_ranges_or_lists() {
        assert_eq!(tags_of("-2..3"), Ok(Tags::Range(-2, 3)));
        assert_eq!(tags_of("[1, 2]"), tags_of("1,2"));
        assert!(["0.1:0.5:0.1", "range(3)", "[a,b]"].iter().all(|text| tags_of(text).is_err()));
        assert_eq!(tags_of("5.."), Ok(Tags::From(5)));
        assert_eq!(
            tags_of("0.1, a,007"),
            Ok(Tags::List(vec![Value::Float(0.1), "a".into(), "007".into()]))
        );
        assert_eq!(tags_of(r#""a,b","c""#), Ok(Tags::List(vec!["a,b".into(), "c".into()])));
        assert_eq!(tags_of("../data"), Ok(Tags::List(vec!["../data".into()])));
    }

    #[test]
    fn tags_may_be_arrays_and_python_s_constants() {
        let shown = |text| match tags_of(text) {
            Ok(Tags::List(tags)) => Value::array(tags).unwrap().to_string(),
            other => format!("{other:?}"),
        };
        assert_eq!(shown("True,False,None,null,none"), r#"[true, false, null, null, "none"]"#);
        assert_eq!(shown("[64,32],[8]"), "[[64, 32], [8]]");
        assert_eq!(shown("[[64,32]]"), "[[64, 32]]");
        assert_eq!(shown("None, ['a,b', \"True\"], []"), r#"[null, ["a,b", "True"], []]"#);
        assert_eq!(shown("x[0],x[1]"), r#"["x[0]", "x[1]"]"#);
        assert!(["a,[1,2]", "(1,2),(3,4)"].iter().all(|text| tags_of(text).is_err()));
        assert!(["p=[1e-3,inf]", "p=[a,b]"].iter().all(|text| assignment(text).is_err()));
    }

    #[test]
    fn what_only_looks_like_a_range_is_refused() {
        for text in ["0.5..2", "0..n", "..9", "1..3,5", "1,,2", "", r#""a,b",c"#] {
            assert!(tags_of(text).is_err(), "{text}");
        }
    }
}
