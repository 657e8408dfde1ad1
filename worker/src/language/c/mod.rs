//! C and C++. The user's source becomes a shared library, with a small function for each prototype
//! that unpacks arguments for it. The host, `gipsy_host.c`, loads that library.

mod glue;

use std::borrow::Cow;
use std::path::Path;

use dmf_core::Value;
use dmf_core::unit::{BaseType, Prototype};
use num_traits::ToPrimitive;

use super::folder::{HostFiles, HostFolder};
use super::support::{CommandLine, LanguageSupport, Tool, command, embed};
use crate::conform::described;
use crate::package::Package;

/// What differs between C and C++.
pub struct CFamily {
    compiler: Tool,
    extension: &'static str,
    options: &'static [&'static str],
}

pub const C: CFamily = CFamily {
    compiler: Tool { program: "cc", variable: "GIPSY_CC" },
    extension: "c",
    // Older compilers let these pass, and the function then returns nonsense.
    options: &["-Werror=implicit-function-declaration", "-Werror=int-conversion"],
};

pub const CPP: CFamily = CFamily {
    compiler: Tool { program: "c++", variable: "GIPSY_CXX" },
    extension: "cpp",
    options: &["-std=gnu++2a"],
};

const HOST: &str = "gipsy_host";
const LIBRARY: &str = "gipsy_program.so";

impl LanguageSupport for CFamily {
    fn tool(&self) -> Tool {
        self.compiler
    }

    fn extension(&self) -> &'static str {
        self.extension
    }

    fn host_files(&self) -> HostFiles {
        embed!["gipsy_host.c", "gipsy_call.h", "gipsy_random.h", "gipsy_glue.h"]
    }

    fn epilogue(&self, package: &Package) -> String {
        glue::write(&package.program, &package.prototypes)
    }

    fn compilations(&self, compiler: &Path, folder: &HostFolder) -> Option<[CommandLine; 2]> {
        let (source, built) = (folder.host.join("gipsy_host.c"), folder.built_host.join(HOST));
        let host = command![compiler, "-O1", "-pthread", "-x", "c", source, "-o", built, "-ldl"];
        // Hidden symbols cannot clash with the C library's. Without fused multiply-add, every
        // machine rounds alike. The prefix maps make `__FILE__`, and so `assert`, show the user's
        // file names.
        let mut code = command![
            compiler,
            "-O2",
            "-shared",
            "-fPIC",
            "-pthread",
            "-fvisibility=hidden",
            "-ffp-contract=off",
            "-fmax-errors=3",
            format!("-fmacro-prefix-map={}/={}", folder.code.display(), folder.users_folder()),
            format!("-fmacro-prefix-map={}={}", folder.source.display(), folder.file_name),
            "-I",
            folder.host,
            "-iquote",
            folder.code,
            folder.source,
            "-o",
            folder.built_code.join(LIBRARY),
            "-lm",
        ];
        code.extend(self.options.iter().map(Into::into));
        Some([host, code])
    }

    fn command(&self, _: &Path, folder: &HostFolder) -> CommandLine {
        command![folder.built_host.join(HOST), folder.built_code.join(LIBRARY)]
    }

    /// Each prototype has glue of its own, since two may name one overloaded function.
    fn target<'a>(&self, prototype: &'a Prototype) -> &'a str {
        &prototype.name
    }

    fn argument<'a>(
        &self,
        index: usize,
        value: &'a Value,
        prototype: Option<&Prototype>,
    ) -> Result<Cow<'a, Value>, String> {
        let unfit = |room: &str| Err(format!("is {}, which does not fit {room}", described(value)));
        match (prototype.map(|prototype| prototype.parameters[index].base), value) {
            (Some(BaseType::Integer { bits, signed }), _) => {
                let least = if signed { -1 << (bits - 1) } else { 0 };
                let most = least + (1_i128 << bits) - 1;
                let number = match value {
                    Value::Int(int) => Some(i128::from(*int)),
                    Value::Big(big) => big.to_i128(),
                    _ => None,
                };
                match number.filter(|number| (least..=most).contains(number)) {
                    // The glue's cast undoes the wrapping of a large unsigned number.
                    Some(number) => Ok(Cow::Owned(Value::Int(number as i64))),
                    None => unfit(&format!("its type's range of {least} to {most}")),
                }
            }
            (Some(BaseType::Float), Value::Float(float))
                if float.is_finite() && (*float as f32).is_infinite() =>
            {
                unfit("a C float")
            }
            (Some(BaseType::Character), Value::Str(text)) if !text.is_ascii() => unfit("a C char"),
            (Some(BaseType::Text), Value::Str(text)) if text.contains('\0') => {
                Err("holds a NUL character, which would end a C string".into())
            }
            _ => Ok(Cow::Borrowed(value)),
        }
    }

    /// The host returns text as bytes, since a C string need not be UTF-8.
    fn result(&self, answer: Value, _: Option<&Prototype>) -> Value {
        match &answer {
            Value::Bytes(bytes) if let Ok(text) = str::from_utf8(bytes) => text.into(),
            _ => answer,
        }
    }
}
