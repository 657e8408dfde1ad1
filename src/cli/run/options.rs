//! The flags of `gipsy run`.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::Args;
use dmf_core::Value;
use dmf_core::dispatcher::{Batch, GeneratorSettings};
use gipsy_generator::{Axis, Detail, Query, Tags};
use lucid_frontend::literal;
use sysinfo::{MemoryRefreshKind, System};

use crate::cli::config::{Config, given_or};
use crate::cli::{Failure, connection, source};
use crate::input::TableOptions;
use crate::output::Format;

#[derive(Args)]
#[command(after_help = "\
Examples:
  gipsy run -e 'n * n where n = 1 fby n + 1; end' --take 5
  gipsy run sweep.ipl --over rate=0.1,0.2 --over trial=1..10 --format csv
  gipsy run sweep.ipl --transport redis --workers 0 --stats stats.json")]
pub struct Options {
    #[command(flatten)]
    pub source: source::Options,
    #[command(flatten)]
    pub tables: TableOptions,

    /// The tag of an outermost dimension, or of `time`
    #[arg(long, value_name = "DIM=TAG", value_parser = source::assignment, help_heading = "Rows")]
    at: Vec<(String, Value)>,
    /// One row for each tag: d=0..9 (inclusive), d=0.. (until eod), d=a,b,c, or d for its declared tags. Repeat it for the product
    #[arg(long, value_name = "DIM[=TAGS]", value_parser = axis, help_heading = "Rows")]
    over: Vec<Axis>,
    /// Stop after this many rows
    #[arg(long, value_name = "N", help_heading = "Rows")]
    take: Option<u64>,
    /// How to print the rows
    #[arg(long, default_value = "text", help_heading = "Rows")]
    pub format: Format,
    /// Show on standard error the tree of demands behind each row [default depth: 8]
    #[arg(long, value_name = "DEPTH", num_args = 0..=1, require_equals = true, help_heading = "Rows")]
    explain: Option<Option<u16>>,
    /// Have workers evaluate this variable of the outermost `where`
    #[arg(long, value_name = "NAME", conflicts_with = "explain", help_heading = "Procedures")]
    pub distribute: Option<String>,

    #[command(flatten)]
    pub means: Means,
}

/// What an evaluation may use, and what it records.
#[derive(Args)]
pub struct Means {
    /// Worker slots in this process; 0 waits for a fleet [default: one per core, unless the fleet has workers]
    #[arg(short, long, env = "GIPSY_WORKERS", value_name = "N", help_heading = "Procedures")]
    pub workers: Option<usize>,
    /// Use only workers that have this tag. It can be repeated
    #[arg(
        long,
        env = "GIPSY_REQUIRE",
        value_name = "TAG",
        value_delimiter = ',',
        help_heading = "Procedures"
    )]
    require: Vec<String>,
    /// Demands per message [default: auto]
    #[arg(long, env = "GIPSY_BATCH", value_name = "auto|N", help_heading = "Procedures")]
    batch: Option<Batch>,
    /// How long one call may take, such as 30s [default: no limit]
    #[arg(long, env = "GIPSY_TIMEOUT", value_name = "TIME", help_heading = "Procedures")]
    timeout: Option<humantime::Duration>,
    /// Further tries for a call whose worker or host dies [default: 3]
    #[arg(long, env = "GIPSY_RETRIES", value_name = "N", help_heading = "Procedures")]
    retries: Option<u32>,
    /// Keep the results of procedures in this folder, and use those that are there
    #[arg(long, value_name = "DIR", help_heading = "Procedures")]
    pub store: Option<PathBuf>,

    /// Stop with an error beyond this, such as 4GiB [default: half of the machine's]
    #[arg(long, env = "GIPSY_MAX_MEMORY", value_name = "SIZE", help_heading = "Watching the run")]
    max_memory: Option<ByteSize>,
    /// Write counts and timings to this file, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Watching the run")]
    pub stats: Option<PathBuf>,
    /// Write the timeline of every demand to this file, for Perfetto
    #[arg(long, value_name = "FILE", help_heading = "Watching the run")]
    pub trace: Option<PathBuf>,

    #[command(flatten)]
    pub connection: connection::Options,
}

impl Options {
    pub fn query(&self) -> Query {
        for axis in &self.over {
            if let Tags::Range(first, last) = axis.tags
                && first > last
            {
                tracing::warn!(
                    "there are no rows, since `--over {}={first}..{last}` is empty",
                    axis.dimension
                );
            }
        }
        Query { at: self.at.clone(), over: self.over.clone(), take: self.take }
    }

    pub fn explanation(&self) -> Option<Detail> {
        let usual = Detail::default();
        Some(Detail { depth: self.explain?.map_or(usual.depth, usize::from), ..usual })
    }
}

impl Means {
    pub fn generator_settings(
        &self,
        title: &str,
        config: &Config,
    ) -> Result<GeneratorSettings, Failure> {
        let defaults = GeneratorSettings::default();
        let timeout = self.timeout.or(config.timeout.map(|flag| flag.0)).map(Into::into);
        if timeout == Some(std::time::Duration::ZERO) {
            return Err(Failure::usage(
                "a timeout of 0 would fail every call; leave it out for no limit",
            ));
        }
        Ok(GeneratorSettings {
            title: title.into(),
            batch: self.batch.or(config.batch.map(|flag| flag.0)).unwrap_or(defaults.batch),
            retries: self.retries.or(config.retries).unwrap_or(defaults.retries),
            timeout,
            require: given_or(&self.require, config.require.as_ref()),
            trace: self.trace.is_some(),
            ..defaults
        })
    }

    /// Refuses to write `--stats` or `--trace` over a file that the run reads.
    pub fn check_outputs<'a>(&self, read: impl Iterator<Item = &'a Path>) -> Result<(), Failure> {
        let read: Vec<_> = read.filter_map(|path| path.canonicalize().ok()).collect();
        for path in self.stats.iter().chain(&self.trace) {
            if path == Path::new("-") {
                let why = "standard output has the rows; name a file, or /dev/stderr";
                return Err(Failure::file("write", path, why));
            } else if path.canonicalize().is_ok_and(|path| read.contains(&path)) {
                return Err(Failure::file("write", path, "the run reads it; name another file"));
            }
        }
        Ok(())
    }

    pub fn max_memory(&self, config: &Config) -> Result<ByteSize, Failure> {
        match self.max_memory.or(config.max_memory.map(|flag| flag.0)) {
            Some(size) if size < ByteSize::mib(16) => {
                Err(Failure::usage(format!("a memory limit of {size} is below the least, 16 MiB")))
            }
            Some(size) => Ok(size),
            None => Ok(half_of_memory()),
        }
    }
}

pub fn half_of_memory() -> ByteSize {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    ByteSize(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) / 2)
}

pub fn axis(text: &str) -> Result<Axis, String> {
    let (dimension, tags) = match text.split_once('=') {
        Some((dimension, tags)) => (dimension, tags_of(tags.trim())?),
        None => (text, Tags::Declared),
    };
    Ok(Axis { dimension: dimension.trim().into(), tags })
}

fn tags_of(text: &str) -> Result<Tags, String> {
    if let Some((first, last)) =
        text.split_once("..").map(|(first, last)| (first.trim(), last.trim()))
        && (first.parse::<f64>().is_ok() || first.is_empty() && last.parse::<f64>().is_ok())
    {
        let end = |end: &str| {
            end.parse().map_err(
                |_| "a range runs between whole numbers, such as 0..9; list other tags with commas",
            )
        };
        return Ok(if last.is_empty() {
            Tags::From(end(first)?)
        } else {
            Tags::Range(end(first)?, end(last)?)
        });
    }
    if let Value::Array(tags) = literal(text) {
        return Ok(Tags::List(tags.to_vec()));
    }
    let is_slice = text.split(':').count() == 3
        && text.split(':').all(|part| matches!(literal(part), Value::Int(_) | Value::Float(_)));
    if text.contains('[')
        && let Value::Array(tags) = literal(&format!("[{text}]"))
    {
        return Ok(Tags::List(tags.to_vec()));
    }
    let has_array = !text.contains('"') && text.split(',').any(|tag| tag.trim().starts_with('['));
    if is_slice && text.contains('.')
        || text.starts_with("range(")
        || text.starts_with('[')
        || has_array
    {
        return Err("write a range as 0..9, a list as 0.1,0.2,0.5 and arrays as [1,2],[\"a\"]; put a tag like this one in double quotes".into());
    }
    // Quotes protect a comma.
    if text.contains('"') {
        return match literal(&format!("[{text}]")) {
            Value::Array(tags) => Ok(Tags::List(tags.to_vec())),
            _ => Err("if one tag is in double quotes, every tag that is text must be".into()),
        };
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
        assert!(tags_of("a,[1,2]").is_err());
    }

    #[test]
    fn what_only_looks_like_a_range_is_refused() {
        for text in ["0.5..2", "0..n", "..9", "1..3,5", "1,,2", "", r#""a,b",c"#] {
            assert!(tags_of(text).is_err(), "{text}");
        }
    }
}
