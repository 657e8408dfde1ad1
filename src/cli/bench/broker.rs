//! `gipsy bench broker`, which lends the launcher of private brokers to scripts.

use std::io;

use clap::ValueEnum;
use gipsy_brokers::{Broker, BrokerKind};

use crate::cli::console;
use crate::cli::error::CommandError;

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    Amqp,
    Redis,
}

pub fn serve(name: Name) -> Result<(), CommandError> {
    let kind = match name {
        Name::Amqp => BrokerKind::RabbitMq,
        Name::Redis => BrokerKind::Redis,
    };
    let broker = Broker::start(kind).map_err(CommandError::unavailable)?;
    console::print(broker.url())?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop).map_err(CommandError::failed)
}
