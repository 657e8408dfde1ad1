//! How to run a private Redis.

use std::path::PathBuf;
use std::process::Command;

use crate::error::BrokerError;
use crate::options::{BrokerKind, BrokerOptions};
use crate::server::{ServerCommands, ServerSetup, find};

pub struct RedisCommands {
    program: PathBuf,
    config: PathBuf,
    port: u16,
    options: BrokerOptions,
}

impl RedisCommands {
    pub fn prepare(setup: &ServerSetup) -> Result<Self, BrokerError> {
        let program = find(BrokerKind::Redis, "/usr/bin")?;
        // Any save point makes Redis save as it shuts down; this one never interrupts a benchmark.
        let mut lines = vec![
            "bind 127.0.0.1".into(),
            "save 31536000 1".into(),
            format!("dir {:?}", setup.data()),
        ];
        lines.extend(setup.options.password.iter().map(|word| format!("requirepass {word:?}")));
        match &setup.options.tls {
            None => lines.push(format!("port {}", setup.port)),
            Some(tls) => lines.extend([
                "port 0".into(),
                format!("tls-port {}", setup.port),
                format!("tls-cert-file {:?}", tls.certificate),
                format!("tls-key-file {:?}", tls.key),
                "tls-auth-clients no".into(),
            ]),
        }
        let config = setup.configure("redis.conf", lines)?;
        Ok(Self { program, config, port: setup.port, options: setup.options.clone() })
    }
}

impl ServerCommands for RedisCommands {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.arg(&self.config);
        command
    }

    fn control(&self) -> Command {
        let mut command = Command::new(self.program.with_file_name("redis-cli"));
        command.args(["-e", "-h", "127.0.0.1", "-p", &self.port.to_string()]);
        command.envs(self.options.password.iter().map(|password| ("REDISCLI_AUTH", password)));
        if let Some(tls) = &self.options.tls {
            command.args(["--tls", "--cacert"]).arg(&tls.authority);
        }
        command
    }

    fn ready_line(&self) -> &'static str {
        "Ready to accept connections"
    }
}
