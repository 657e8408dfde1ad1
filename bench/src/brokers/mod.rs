//! Private Redis and RabbitMQ servers for tests and benchmarks.
//!
//! Each listens on free loopback ports and keeps its data in its own temporary folder. Processes
//! and folder go when the [`Broker`] is dropped, and also when this process ends without dropping
//! it. The first server on `PATH` is used.

#[cfg(feature = "authority")]
mod authority;
mod janitor;
mod port;
mod rabbitmq;
mod redis;

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::process::{Pid, Signal, kill_process};

use janitor::Janitor;
pub use port::free_port;

const START_LIMIT: Duration = Duration::from_secs(120);

/// Which server to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `redis-server`.
    Redis,
    /// `rabbitmq-server`.
    RabbitMq,
}

impl Kind {
    /// The name of both the program and its package.
    fn program(self) -> &'static str {
        match self {
            Kind::Redis => "redis-server",
            Kind::RabbitMq => "rabbitmq-server",
        }
    }
}

/// How a broker differs from a plain one.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Further lines of `redis.conf` or `rabbitmq.conf`.
    pub config: Vec<String>,
    /// The password, in ASCII, that clients must give. [`Broker::url`] holds it.
    pub password: Option<String>,
    /// Accept only TLS connections, with this identity.
    pub tls: Option<Tls>,
}

/// The PEM files of a server's identity.
#[derive(Clone, Debug)]
pub struct Tls {
    /// The certificate of the authority that signed it.
    pub authority: PathBuf,
    /// The server's certificate, which must name `127.0.0.1`.
    pub certificate: PathBuf,
    /// The server's private key.
    pub key: PathBuf,
}

/// Why a broker could not be started or controlled.
#[derive(Debug, thiserror::Error)]
pub enum BrokerError {
    /// The server is not on this machine.
    #[error("{0} is not installed: install the package `{0}` (sudo apt-get install {0})")]
    Missing(&'static str),
    /// A program failed, and said this.
    #[error("{program} {what}:\n{log}")]
    Failed {
        /// The program.
        program: &'static str,
        /// How it failed.
        what: String,
        /// The end of its output.
        log: String,
    },
    /// A file or process could not be made.
    #[error("cannot run a private broker: {0}")]
    Io(#[from] io::Error),
}

/// What differs between the servers.
trait Server: Send + Sync {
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

/// Where a server lives.
struct Site {
    folder: PathBuf,
    port: u16,
    options: Options,
}

impl Site {
    fn data(&self) -> PathBuf {
        self.folder.join("data")
    }

    /// Writes a configuration file: these lines, then the caller's.
    fn configure(&self, name: &str, lines: Vec<String>) -> io::Result<PathBuf> {
        let file = self.folder.join(name);
        fs::write(&file, [lines, self.options.config.clone()].concat().join("\n") + "\n")?;
        Ok(file)
    }
}

/// A private broker.
pub struct Broker {
    kind: Kind,
    site: Site,
    server: Box<dyn Server>,
    process: Option<Child>,
    companion: Option<Child>,
    janitor: Janitor,
}

impl Broker {
    /// Starts a plain broker, and waits until it serves.
    pub fn start(kind: Kind) -> Result<Self, BrokerError> {
        Self::start_with(kind, Options::default())
    }

    /// Starts a broker with options, and waits until it serves.
    pub fn start_with(kind: Kind, options: Options) -> Result<Self, BrokerError> {
        let folder = tempfile::Builder::new().prefix("gipsy-broker-").tempdir()?;
        let janitor = Janitor::start(folder.path())?;
        let site = Site { folder: folder.keep(), port: free_port()?, options };
        let server: Box<dyn Server> = match kind {
            Kind::Redis => Box::new(redis::Redis::prepare(&site)?),
            Kind::RabbitMq => Box::new(rabbitmq::RabbitMq::prepare(&site)?),
        };
        let mut broker = Self { kind, site, server, process: None, companion: None, janitor };
        if let Some(command) = broker.server.companion() {
            broker.companion = Some(broker.spawn(command, "companion.log")?);
        }
        broker.launch()?;
        Ok(broker)
    }

    /// The URL for `--transport`, with the password and the authority's certificate if any.
    pub fn url(&self) -> String {
        let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let Options { password, tls, .. } = &self.site.options;
        let (scheme, user) = match self.kind {
            Kind::Redis => ("redis", ""),
            Kind::RabbitMq => ("amqp", rabbitmq::USER),
        };
        let login = password.as_ref().map(|password| format!("{user}:{}@", encode(password)));
        let authority = format!("{}127.0.0.1:{}", login.unwrap_or_default(), self.port());
        match tls {
            None => format!("{scheme}://{authority}"),
            Some(tls) => {
                let file = encode(&tls.authority.to_string_lossy());
                format!("{scheme}s://{authority}?cacertfile={file}")
            }
        }
    }

    /// The port that clients connect to. Restarts keep it.
    pub fn port(&self) -> u16 {
        self.site.port
    }

    /// The server's process, while it runs.
    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(Child::id)
    }

    /// Ends the server without warning.
    pub fn kill(&mut self) -> Result<(), BrokerError> {
        self.end(Signal::KILL)
    }

    /// Kills the server if it runs, and starts it with no data.
    pub fn restart_empty(&mut self) -> Result<(), BrokerError> {
        self.kill()?;
        fs::remove_dir_all(self.site.data())?;
        self.launch()
    }

    /// Shuts the server down if it runs, and starts it with what it had saved.
    pub fn restart_with_data(&mut self) -> Result<(), BrokerError> {
        self.resume()?;
        self.end(Signal::TERM)?;
        self.launch()
    }

    /// Freezes the server. Its connections stay open.
    pub fn pause(&self) -> Result<(), BrokerError> {
        self.signal(Signal::STOP)
    }

    /// Lets a frozen server go on.
    pub fn resume(&self) -> Result<(), BrokerError> {
        self.signal(Signal::CONT)
    }

    /// Runs `rabbitmqctl` or `redis-cli` against this broker, and returns what it printed.
    pub fn control(&self, arguments: &[&str]) -> Result<String, BrokerError> {
        let output = self.server.control().args(arguments).stdin(Stdio::null()).output()?;
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        if output.status.success() {
            return Ok(printed);
        }
        Err(BrokerError::Failed {
            program: self.kind.program(),
            what: format!("did not carry out `{}`", arguments.join(" ")),
            log: printed + &String::from_utf8_lossy(&output.stderr),
        })
    }

    /// What the server has logged since it last started.
    pub fn log(&self) -> Result<String, BrokerError> {
        Ok(String::from_utf8_lossy(&fs::read(self.site.folder.join("server.log"))?).into_owned())
    }

    fn launch(&mut self) -> Result<(), BrokerError> {
        fs::create_dir_all(self.site.data())?;
        self.process = Some(self.spawn(self.server.command(), "server.log")?);
        self.brief_janitor()?;
        let started = Instant::now();
        let what = loop {
            if let Some(status) = self.process.as_mut().and_then(|it| it.try_wait().transpose()) {
                self.process = None;
                self.brief_janitor()?;
                break format!("ended as it started ({})", status?);
            }
            if self.log()?.contains(self.server.ready_line())
                && TcpStream::connect((Ipv4Addr::LOCALHOST, self.port())).is_ok()
            {
                return Ok(());
            }
            if started.elapsed() > START_LIMIT {
                break format!("was not ready after {START_LIMIT:?}");
            }
            thread::sleep(Duration::from_millis(10));
        };
        let log = self.log()?;
        let lines: Vec<_> = log.lines().collect();
        let log = lines[lines.len().saturating_sub(60)..].join("\n");
        Err(BrokerError::Failed { program: self.kind.program(), what, log })
    }

    /// Starts a program in a process group of its own, out of reach of the terminal's Ctrl-C.
    fn spawn(&self, mut command: Command, log: &str) -> io::Result<Child> {
        let log = File::create(self.site.folder.join(log))?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        command.current_dir(&self.site.folder).process_group(0).spawn().map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", command.get_program().display()))
        })
    }

    fn signal(&self, signal: Signal) -> Result<(), BrokerError> {
        if let Some(process) = &self.process {
            kill_process(Pid::from_child(process), signal).map_err(io::Error::from)?;
        }
        Ok(())
    }

    fn end(&mut self, signal: Signal) -> Result<(), BrokerError> {
        self.signal(signal)?;
        if let Some(mut process) = self.process.take() {
            process.wait()?;
        }
        Ok(self.brief_janitor()?)
    }

    fn brief_janitor(&mut self) -> io::Result<()> {
        self.janitor.watch(self.process.iter().chain(&self.companion))
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.janitor.finish();
        for process in self.process.iter_mut().chain(&mut self.companion) {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}

/// Finds a server on `PATH`, or else in the folder where Debian puts it.
fn find(kind: Kind, debian: &str) -> Result<PathBuf, BrokerError> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain([Path::new(debian).to_owned()])
        .map(|folder| folder.join(kind.program()))
        .find(|program| program.is_file())
        .ok_or(BrokerError::Missing(kind.program()))
}
