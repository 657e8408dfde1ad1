//! Writes the functions through which the host calls the user's.
//!
//! They follow the user's source in one file, so the compiler checks each call against the real
//! definition, and reports a mismatch at the prototype's line.

use dmf_core::unit::{BaseType, Prototype, Type};

pub fn write(program: &str, prototypes: &[Prototype]) -> String {
    let file = program.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', " ");
    let entries = prototypes.iter().map(|prototype| {
        let Prototype { name, target, line, .. } = prototype;
        let arguments: Vec<_> = prototype.parameters.iter().enumerate().map(argument).collect();
        let call = format!("{target}({})", arguments.join(", "));
        let body = match prototype.result.base {
            BaseType::Void => format!("(void){call}; gipsy_put(gipsy, (gipsy_bool)1);"),
            BaseType::Boolean => format!("gipsy_put(gipsy, (gipsy_bool){call});"),
            BaseType::Character => format!("gipsy_put_char(gipsy, {call});"),
            _ => format!("gipsy_put(gipsy, {call});"),
        };
        format!(
            "#line {line} \"{file}\"\nGIPSY_EXPORT void prototype_of_{name}(const gipsy_call *gipsy) \
             {{ GIPSY_TRY {body} GIPSY_CATCH }}\n"
        )
    });
    // An unclosed brace would otherwise first be reported inside the glue.
    let sentinel =
        "static inline void gipsy_sentinel(void) {} /* an error here: a } is missing above */";
    format!("\n{sentinel}\n#include <gipsy_glue.h>\n{}", entries.collect::<String>())
}

fn argument((index, declared): (usize, &Type)) -> String {
    let given = format!("gipsy->gipsy_arguments[{index}]");
    match declared.base {
        BaseType::Integer { bits, signed } => {
            let sign = if signed { "" } else { "U" };
            format!("(__{sign}INT{bits}_TYPE__){given}.gipsy_integer")
        }
        BaseType::Boolean => format!("(gipsy_bool){given}.gipsy_integer"),
        BaseType::Float => format!("(float){given}.gipsy_real"),
        BaseType::Double => format!("{given}.gipsy_real"),
        BaseType::Character => format!("{given}.gipsy_text[0]"),
        BaseType::Text | BaseType::Any | BaseType::Void => format!("{given}.gipsy_text"),
    }
}
