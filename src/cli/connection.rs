//! The flags of every command that talks to a fleet.

use clap::Args;
use clap::builder::BoolishValueParser;
use dmf_core::dispatcher::{Fleet, Observer};
use gipsy_transports::Registry;

use super::config::given_or;
use super::{Failure, Setting};

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Reaching the fleet")]
pub struct Options {
    /// A name (local, amqp, redis, zmq) or a URL. Repeat it to use several at once. A run's default is local
    #[arg(short, long, env = "GIPSY_TRANSPORT", hide_env_values = true, value_name = "NAME|URL")]
    transport: Vec<String>,
    /// Separates fleets on one broker [default: default]
    #[arg(long, env = "GIPSY_FLEET", value_name = "NAME")]
    fleet: Option<String>,
    /// Have the broker keep waiting demands on disk
    #[arg(long, env = "GIPSY_DURABLE", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), value_name = "BOOL", hide_possible_values = true)]
    durable: Option<bool>,
}

/// A fleet as the flags, the environment and the settings describe it.
pub struct Choice {
    pub fleet: Fleet,
    /// As given, so they may hold passwords.
    pub urls: Vec<String>,
}

impl Options {
    /// The transports that were asked for, which may be none.
    pub fn urls(&self, setting: &Setting) -> Vec<String> {
        let mut urls = Vec::new();
        for url in given_or(&self.transport, setting.config.transport.as_ref())
            .iter()
            .flat_map(|list| split(list, setting.registry))
        {
            if !urls.contains(&url) {
                urls.push(url);
            }
        }
        urls
    }

    /// For a run, which may host a broker and needs no other process.
    pub fn for_run(&self, setting: &Setting) -> Result<Choice, Failure> {
        self.choose(setting, true)
    }

    /// For a worker, which waits for a broker that runs host.
    pub fn for_worker(&self, setting: &Setting) -> Result<Choice, Failure> {
        self.choose_remote(setting, false)
    }

    /// Joins a fleet to look at it. Workers that wait for a hosted broker can only be reached by
    /// hosting one.
    pub async fn observe(&self, setting: &Setting<'_>) -> Result<Observer, Failure> {
        let fleet = self.choose_remote(setting, true)?.fleet;
        let observer = Observer::connect(&fleet).await?;
        fleet.gather().await;
        Ok(observer)
    }

    fn choose_remote(&self, setting: &Setting, may_host: bool) -> Result<Choice, Failure> {
        let choice = self.choose(setting, may_host)?;
        if !choice.is_remote() {
            return Err(Failure::usage(
                "the `local` transport does not leave one process; choose another, such as `--transport zmq`, which needs no broker",
            ));
        }
        Ok(choice)
    }

    fn choose(&self, setting: &Setting, may_host: bool) -> Result<Choice, Failure> {
        let Choice { mut fleet, urls } =
            Choice::open(self.urls(setting), setting.registry, may_host)?;
        fleet.name =
            self.fleet.clone().or_else(|| setting.config.fleet.clone()).unwrap_or(fleet.name);
        fleet.durable = self.durable.or(setting.config.durable).unwrap_or(false);
        Ok(Choice { fleet, urls })
    }
}

impl Choice {
    /// The default fleet on these transports, or with none on `local`.
    pub fn open(
        mut urls: Vec<String>,
        registry: &Registry,
        may_host: bool,
    ) -> Result<Self, Failure> {
        if urls.is_empty() {
            urls.push("local".into());
        }
        let open =
            |url: &String| if may_host { registry.open_hosting(url) } else { registry.open(url) };
        let transports = urls.iter().map(open).collect::<Result<_, _>>().map_err(Failure::usage)?;
        Ok(Self { fleet: Fleet::new(transports), urls })
    }

    pub fn is_remote(&self) -> bool {
        self.fleet.transports.iter().any(|transport| transport.is_remote())
    }

    pub fn labels(&self) -> String {
        self.fleet
            .transports
            .iter()
            .map(|transport| transport.label())
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// The transports in one value. A comma in a URL separates only if a transport follows it.
fn split(list: &str, registry: &Registry) -> Vec<String> {
    let mut urls: Vec<String> = Vec::new();
    for piece in list.split(',') {
        match urls.last_mut() {
            Some(url) if url.contains("://") && registry.find(piece).is_err() => {
                *url += &format!(",{piece}")
            }
            _ if piece.trim().is_empty() => {}
            _ => urls.push(piece.trim().into()),
        }
    }
    urls
}
