//! `gipsy.toml`: settings for flags that are given neither on the command line nor in the
//! environment. The current folder's file comes before the user's.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::Path;
use std::str::FromStr;

use bytesize::ByteSize;
use dmf_core::dispatcher::Batch;
use serde::{Deserialize, Deserializer, de};

use super::error::CommandError;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    pub transport: Option<Texts>,
    pub fleet: Option<String>,
    pub durable: Option<bool>,
    pub workers: Option<usize>,
    pub batch: Option<Flag<Batch>>,
    pub timeout: Option<Flag<humantime::Duration>>,
    pub retries: Option<u32>,
    pub max_memory: Option<Flag<ByteSize>>,
    pub require: Option<Texts>,
    pub jobs: Option<NonZeroUsize>,
    pub tag: Option<Texts>,
}

/// The setting for a flag that can be repeated.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum Texts {
    One(String),
    Several(Vec<String>),
}

/// The values that were `given` for a flag, or if there are none its setting.
pub fn given_or(given: &[String], setting: Option<&Texts>) -> Vec<String> {
    match setting.filter(|_| given.is_empty()) {
        Some(Texts::One(text)) => vec![text.clone()],
        Some(Texts::Several(texts)) => texts.clone(),
        None => given.to_vec(),
    }
}

/// A setting that is written as its flag's value is.
#[derive(Clone, Copy)]
pub struct Flag<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Flag<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            toml::Value::Integer(number) => number.to_string(),
            _ => return Err(de::Error::custom("expected a string or a whole number")),
        };
        text.parse().map(Self).map_err(de::Error::custom)
    }
}

impl Config {
    pub fn load() -> Result<Self, CommandError> {
        let user = dirs::config_dir()
            .map(|folder| Self::read(&folder.join("gipsy/gipsy.toml")))
            .transpose()?;
        let (near, far) = (Self::read(Path::new("gipsy.toml"))?, user.unwrap_or_default());
        Ok(Self {
            transport: near.transport.or(far.transport),
            fleet: near.fleet.or(far.fleet),
            durable: near.durable.or(far.durable),
            workers: near.workers.or(far.workers),
            batch: near.batch.or(far.batch),
            timeout: near.timeout.or(far.timeout),
            retries: near.retries.or(far.retries),
            max_memory: near.max_memory.or(far.max_memory),
            require: near.require.or(far.require),
            jobs: near.jobs.or(far.jobs),
            tag: near.tag.or(far.tag),
        })
    }

    fn read(path: &Path) -> Result<Self, CommandError> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = gipsy_runtime::read_text(path)?;
        toml::from_str(&text).map_err(|error| {
            // The error's own rendering quotes the line, which may hold a password.
            let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
            CommandError::usage(format!("{}:{line}: {}", path.display(), error.message()))
        })
    }
}
