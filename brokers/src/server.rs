//! What [`Broker`](crate::Broker) needs from each kind of server, and what it gives them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::error::BrokerError;
use crate::options::{BrokerKind, BrokerOptions};

/// What differs between the servers.
pub trait ServerCommands: Send + Sync {
    /// A program that must run beside the server, through its restarts.
    fn companion(&self) -> Option<Command> {
        None
    }

    /// The command that becomes the server.
    fn command(&self) -> Command;

    /// The command of its control program.
    fn control(&self) -> Command;

    /// What its log says once it serves.
    fn ready_line(&self) -> &'static str;
}

/// The folder, port and options of one server.
pub struct ServerSetup {
    pub folder: PathBuf,
    pub port: u16,
    pub options: BrokerOptions,
}

impl ServerSetup {
    pub fn data(&self) -> PathBuf {
        self.folder.join("data")
    }

    /// Writes a configuration file: these lines, then the caller's.
    pub fn configure(&self, name: &str, lines: Vec<String>) -> io::Result<PathBuf> {
        let file = self.folder.join(name);
        fs::write(&file, [lines, self.options.config.clone()].concat().join("\n") + "\n")?;
        Ok(file)
    }
}

/// Finds a server on `PATH`, or else in the folder where Debian puts it.
pub fn find(kind: BrokerKind, debian: &str) -> Result<PathBuf, BrokerError> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain([Path::new(debian).to_owned()])
        .map(|folder| folder.join(kind.program()))
        .find(|program| program.is_file())
        .ok_or(BrokerError::Missing(kind.program()))
}
