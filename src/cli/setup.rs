//! What every command is given beside its flags: the transports and procedures that are built in,
//! and the settings of `gipsy.toml`.

use gipsy_runtime::Extensions;

use super::config::Config;

pub struct Setup<'a> {
    pub extensions: &'a Extensions,
    pub config: Config,
}
