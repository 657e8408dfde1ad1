//! `gipsy store`.

use clap::Args;
use gipsy_transports::{DemandStore, DemandStoreError};

use super::connection::ConnectionFlags;
use super::error::CommandError;
use super::setup::Setup;
use super::signals::Signals;

#[derive(Args)]
#[command(after_help = "\
It listens at the zmq transport's URL. Only this machine reaches the default one.

Examples:
  gipsy store
  gipsy store --transport zmq://0.0.0.0:5570")]
pub struct StoreFlags {
    #[command(flatten)]
    connection: ConnectionFlags,
}

pub async fn execute(flags: &StoreFlags, setup: &Setup<'_>) -> Result<(), CommandError> {
    let mut signals = Signals::catch()?;
    let urls = flags.connection.urls(setup);
    let is_zmq = |url: &&String| {
        setup.extensions.transports.find(url).is_ok_and(|middleware| middleware.name == "zmq")
    };
    let url = urls.iter().find(is_zmq).or(urls.first()).map_or("zmq", String::as_str);
    let store = DemandStore::bind(url).map_err(|error| match error {
        DemandStoreError::BadUrl(_) => CommandError::usage(error),
        _ => CommandError::unavailable(error),
    })?;
    tracing::info!("the demand store is listening at {}", store.url());
    let error = signals.unless_stopped(store.failed()).await;
    error.map_or(Ok(()), |error| Err(CommandError::unavailable(error)))
}
