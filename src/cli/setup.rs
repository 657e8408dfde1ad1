//! What every command is given beside its flags.

use gipsy_runtime::Extensions;

use super::config::Config;

pub struct Setup<'a> {
    pub extensions: &'a Extensions,
    pub config: Config,
}
