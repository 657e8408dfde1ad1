//! What `--input` names: a file, a pipe, a folder or a pattern.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use gipsy_generator::InputSource;

use super::folder::Folder;
use super::rows::Rows;
use super::text::Text;
use super::{Fault, Format, TableOptions, Unreadable, gzip, listing, parser, sequence};

/// `[FORMAT:]FILE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// A file, a folder, a pattern, or `-` for standard input.
    pub path: PathBuf,
    /// From the prefix, or else the extension.
    pub format: Option<Format>,
}

impl FromStr for Origin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let prefixed = text
            .split_once(':')
            .and_then(|(name, path)| Some((Format::from_str(name).ok()?, path)));
        let path = PathBuf::from(prefixed.map_or(text, |(_, path)| path));
        if path.as_os_str().is_empty() {
            return Err("expected a file, a folder, a pattern, or `-` for standard input".into());
        }
        Ok(Self { format: prefixed.map(|(format, _)| format).or(Format::of(&path)), path })
    }
}

impl Origin {
    /// Whether the path is `-`.
    pub fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    /// A name with a wildcard is a pattern, unless something has that very name.
    pub fn is_pattern(&self) -> bool {
        listing::has_wildcard(&self.path) && !self.path.exists()
    }

    /// The files that it reads, in order.
    pub fn files(&self) -> io::Result<Vec<PathBuf>> {
        if self.is_pattern() {
            listing::matching(&self.path)
        } else if self.path.is_dir() {
            listing::below(&self.path)
        } else {
            Ok(vec![self.path.clone()])
        }
    }

    /// A file is checked now. A pipe is not touched until a row is demanded.
    pub(crate) fn open(&self, options: &TableOptions) -> Result<Arc<dyn InputSource>, Unreadable> {
        let name: Arc<str> = match self.is_standard_input() {
            true => "standard input".into(),
            false => self.path.display().to_string().into(),
        };
        self.source(name.clone(), options.clone()).map_err(|fault| Unreadable { name, fault })
    }

    fn source(&self, name: Arc<str>, options: TableOptions) -> Result<Arc<dyn InputSource>, Fault> {
        if self.is_pattern() {
            let (files, format) = (self.files()?, self.format);
            let rows = Rows::new(name, Box::new(move || sequence::open(files, format, &options)));
            rows.start()?;
            return Ok(Arc::new(rows));
        }
        let kind = match self.is_standard_input() {
            true => self.file()?.metadata()?.file_type(),
            false => self.path.metadata()?.file_type(),
        };
        if kind.is_dir() {
            return Ok(Arc::new(Folder::new(&self.path, self.files()?)));
        }
        let (origin, label) = (self.clone(), name.clone());
        let start = move || {
            let mut text = Text::new(&origin.path, origin.file()?)?;
            let is_nameless = origin.is_standard_input() || kind.is_fifo();
            let parser = parser(origin.format, is_nameless, &label, &options, &mut text)?;
            Ok((text, parser))
        };
        let rows = Rows::new(name, Box::new(start));
        if kind.is_file() {
            rows.start()?;
        }
        Ok(Arc::new(rows))
    }

    /// The bytes of a single file or pipe, decompressed.
    pub(crate) fn contents(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(gzip::contents(&self.path, self.file()?))
    }

    /// Opening a named pipe waits for its writer.
    pub(super) fn file(&self) -> io::Result<File> {
        match self.is_standard_input() {
            true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            false => File::open(&self.path),
        }
    }
}
