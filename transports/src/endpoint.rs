//! The URL of a broker, and how to show it without its password.

use url::{Position, Url};

/// The address that a user chose. It has no `Debug` or `Display`, since it may hold a password.
#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    may_host: bool,
}

impl Endpoint {
    /// Reads a URL. The error never quotes it: nobody can tell where a malformed one's password is.
    pub(crate) fn parse(text: &str, may_host: bool) -> Result<Self, String> {
        const ESCAPES: &str = "in a password, write / ? # @ as %2F %3F %23 %40";
        let url = Url::parse(text).map_err(|error| match text.contains('@') {
            true => format!("{error} ({ESCAPES})"),
            false => error.to_string(),
        })?;
        if url[Position::BeforePath..].contains('@') || url.fragment().is_some() {
            return Err(format!("there is an @ or # after the host ({ESCAPES})"));
        }
        Ok(Self { url, may_host })
    }

    /// The whole URL, with its password.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The URL without user, password or parameters, for messages.
    pub fn label(&self) -> String {
        let place = &self.url[Position::BeforeHost..Position::AfterPath];
        format!("{}://{place}", self.url.scheme())
    }

    /// Whether this process may host the broker when there is none.
    pub fn may_host(&self) -> bool {
        self.may_host
    }

    /// Supplies this machine for a missing host, and `port` for a missing port.
    pub fn or_default_address(mut self, port: u16) -> Result<Self, String> {
        if self.url.host_str().is_none_or(str::is_empty) {
            self.url.set_host(Some("127.0.0.1")).map_err(|error| error.to_string())?;
        }
        let port = self.url.port().unwrap_or(port);
        self.url.set_port(Some(port)).map_err(|()| "it cannot have a port")?;
        Ok(self)
    }

    /// The value of a parameter.
    pub fn parameter(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// Refuses any parameter but these, so that a misspelt one is not ignored.
    pub fn allow_parameters(&self, names: &[&str]) -> Result<(), String> {
        match names {
            _ if self.url.query_pairs().all(|(key, _)| names.contains(&&*key)) => Ok(()),
            [] => Err("it takes no parameters".into()),
            _ => Err(format!("it has an unknown parameter (known: {})", names.join(", "))),
        }
    }
}
