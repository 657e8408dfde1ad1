//! How to run a private Redis.

use std::path::PathBuf;
use std::process::Command;

use super::{BrokerError, Kind, Options, Server, Site, find};

pub(super) struct Redis {
    program: PathBuf,
    config: PathBuf,
    port: u16,
    options: Options,
}

impl Redis {
    pub fn prepare(site: &Site) -> Result<Self, BrokerError> {
        let program = find(Kind::Redis, "/usr/bin")?;
        // Any save point makes Redis save as it shuts down; this one never interrupts a benchmark.
        let mut lines = vec![
            "bind 127.0.0.1".into(),
            "save 31536000 1".into(),
            format!("dir {:?}", site.data()),
        ];
        lines.extend(site.options.password.iter().map(|word| format!("requirepass {word:?}")));
        match &site.options.tls {
            None => lines.push(format!("port {}", site.port)),
            Some(tls) => lines.extend([
                "port 0".into(),
                format!("tls-port {}", site.port),
                format!("tls-cert-file {:?}", tls.certificate),
                format!("tls-key-file {:?}", tls.key),
                "tls-auth-clients no".into(),
            ]),
        }
        let config = site.configure("redis.conf", lines)?;
        Ok(Self { program, config, port: site.port, options: site.options.clone() })
    }
}

impl Server for Redis {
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
