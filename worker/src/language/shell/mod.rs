//! Shell functions, whose host is a Bash script. It takes only strings and bytes, and answers with
//! bytes, so the conversions are here.

use std::borrow::Cow;
use std::path::Path;
use std::process;

use dmf_core::Value;
use dmf_core::unit::{BaseType, Prototype, Type};
use num_bigint::BigInt;

use super::folder::{HostFiles, HostFolder};
use super::support::{CommandLine, LanguageSupport, Tool, command, embed};

pub struct Shell;

const OLDEST_VERSION: (u32, u32) = (4, 2);

impl LanguageSupport for Shell {
    fn tool(&self) -> Tool {
        Tool { program: "bash", variable: "GIPSY_BASH" }
    }

    /// Only macOS still comes with an older Bash, so Linux's own need not be run to find out.
    fn is_recent_enough(&self, bash: &Path) -> bool {
        let is_systems = ["/bin/bash", "/usr/bin/bash"].map(Path::new).contains(&bash);
        (cfg!(target_os = "linux") && is_systems)
            || version(bash).is_none_or(|version| version >= OLDEST_VERSION)
    }

    fn extension(&self) -> &'static str {
        "sh"
    }

    fn host_files(&self) -> HostFiles {
        embed!["gipsy_host.sh", "gipsy_pipes.sh"]
    }

    fn command(&self, bash: &Path, folder: &HostFolder) -> CommandLine {
        command![bash, "--norc", folder.host.join("gipsy_host.sh"), folder.host]
    }

    /// Each call is a process of its own, which must be given its arguments whole.
    fn prints_its_errors(&self) -> bool {
        true
    }

    fn keeps_values(&self) -> bool {
        false
    }

    fn argument<'a>(
        &self,
        index: usize,
        value: &'a Value,
        _: Option<&Prototype>,
    ) -> Result<Cow<'a, Value>, String> {
        match value {
            Value::Bytes(_) if index > 0 => {
                Err("is bytes, which a shell function takes only as its first argument".into())
            }
            Value::Str(text) if text.contains('\0') => {
                Err("holds a NUL character, which no shell argument can".into())
            }
            Value::Bytes(_) | Value::Str(_) => Ok(Cow::Borrowed(value)),
            _ => Ok(Cow::Owned(value.to_string().as_str().into())),
        }
    }

    fn result(&self, answer: Value, prototype: Option<&Prototype>) -> Value {
        let Value::Bytes(output) = &answer else { return answer };
        let Ok(text) = str::from_utf8(output) else { return answer };
        let text = text.strip_suffix('\n').unwrap_or(text);
        let declared = match prototype.map(|prototype| prototype.result) {
            Some(Type { base: BaseType::Integer { bits: 8, .. }, rank: 1 }) => return answer,
            Some(Type { base, rank: 0 }) => parse(text.trim(), base),
            _ => None,
        };
        declared.unwrap_or_else(|| text.into())
    }
}

/// The major and minor numbers in `GNU bash, version 3.2.57(1)-release`.
fn version(bash: &Path) -> Option<(u32, u32)> {
    let output = process::Command::new(bash).arg("--version").env("LC_ALL", "C").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.split_once("version ")?.1.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

fn parse(text: &str, declared: BaseType) -> Option<Value> {
    match declared {
        BaseType::Boolean => text.parse().ok().map(Value::Bool),
        BaseType::Integer { .. } => text.parse::<BigInt>().ok().map(Value::from),
        BaseType::Float | BaseType::Double => text.parse().ok().map(Value::Float),
        _ => None,
    }
}
