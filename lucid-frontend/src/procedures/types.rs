//! What the types in a prototype mean.

use dmf_core::unit::{BaseType, Type};

use crate::diagnostic::Diagnostic;
use crate::syntax::ast::TypeName;

/// Words that change nothing about a value.
const QUALIFIERS: [&str; 8] =
    ["const", "final", "static", "public", "extern", "std", "java", "lang"];

pub(super) fn resolve(name: &TypeName<'_>) -> Type {
    let base = match (base(&unqualified(name)), name.pointers) {
        (base, 0) => base,
        (BaseType::Character, 1) => BaseType::Text,
        _ => BaseType::Any,
    };
    Type { base, rank: name.rank }
}

/// The name that follows the type of a parameter, if one does.
pub(super) fn parameter_name<'a>(name: &TypeName<'a>) -> Option<&'a str> {
    let [_, .., last] = unqualified(name)[..] else { return None };
    (!["int", "long", "short", "char", "double"].contains(&last)).then_some(last)
}

fn unqualified<'a>(name: &TypeName<'a>) -> Vec<&'a str> {
    name.words.iter().map(|word| word.text).filter(|word| !QUALIFIERS.contains(word)).collect()
}

/// The words may end with a parameter's name.
fn base(words: &[&str]) -> BaseType {
    let integer = |bits, signed| BaseType::Integer { bits, signed };
    match words {
        [sign @ ("signed" | "unsigned"), rest @ ..] => match base(rest) {
            BaseType::Integer { bits, .. } => integer(bits, *sign == "signed"),
            BaseType::Character => integer(8, *sign == "signed"),
            _ => integer(32, *sign == "signed"),
        },
        ["double" | "Double", ..] | ["long", "double", ..] => BaseType::Double,
        ["float" | "Float", ..] => BaseType::Float,
        ["void" | "None", ..] => BaseType::Void,
        ["bool" | "boolean" | "Boolean" | "_Bool", ..] => BaseType::Boolean,
        ["char" | "Character", ..] => BaseType::Character,
        ["string" | "String" | "str" | "string_view", ..] => BaseType::Text,
        ["byte" | "int8_t", ..] => integer(8, true),
        ["short" | "int16_t", ..] => integer(16, true),
        ["int" | "Integer" | "int32_t", ..] => integer(32, true),
        ["long" | "Long" | "BigInteger" | "int64_t" | "ssize_t", ..] => integer(64, true),
        ["uint8_t", ..] => integer(8, false),
        ["uint16_t", ..] => integer(16, false),
        ["uint32_t", ..] => integer(32, false),
        ["uint64_t" | "size_t", ..] => integer(64, false),
        _ => BaseType::Any,
    }
}

/// Refuses a type that does not cross to C and C++.
pub(super) fn check_for_c(name: &TypeName<'_>, is_result: bool) -> Result<(), Diagnostic> {
    let Type { base, rank } = resolve(name);
    if rank == 0 && base != BaseType::Any && (is_result || base != BaseType::Void) {
        return Ok(());
    }
    Err(Diagnostic::at(name.span, "this is not a type that C and C++ procedures can have")
        .hint("use an integer type, `float`, `double`, `bool`, `char` or `string`"))
}
