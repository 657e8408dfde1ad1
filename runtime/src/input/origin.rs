//! What `--input` names: a file, a pipe, a folder or a pattern.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use gipsy_generator::InputSource;

use super::cursor::TextCursor;
use super::error::{ReadError, in_file};
use super::folder::FolderRows;
use super::formats::table::TableOptions;
use super::formats::{self, InputFormat};
use super::indexed::IndexedRows;
use super::{file, listing, pattern};

/// `[FORMAT:]FILE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// A file, a folder, a pattern, or `-` for standard input.
    pub path: PathBuf,
    /// From the prefix, or else the extension.
    pub format: Option<InputFormat>,
}

impl FromStr for Origin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let prefixed = text
            .split_once(':')
            .and_then(|(name, path)| Some((InputFormat::from_str(name).ok()?, path)));
        let path = PathBuf::from(prefixed.map_or(text, |(_, path)| path));
        if path.as_os_str().is_empty() {
            return Err("expected a file, a folder, a pattern, or `-` for standard input".into());
        }
        Ok(Self { format: prefixed.map(|(format, _)| format).or(InputFormat::of(&path)), path })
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
    pub(crate) fn open(&self, options: &TableOptions) -> Result<Arc<dyn InputSource>, String> {
        let path = self.path.to_string_lossy();
        let name: Arc<str> = if self.is_standard_input() { "standard input" } else { &path }.into();
        self.source(name.clone(), options.clone()).map_err(|error| error.message(&name))
    }

    fn source(
        &self,
        name: Arc<str>,
        options: TableOptions,
    ) -> Result<Arc<dyn InputSource>, ReadError> {
        if self.is_pattern() {
            let (files, format) = (self.files()?, self.format);
            let rows =
                IndexedRows::new(name, Box::new(move || pattern::open(files, format, &options)));
            rows.start()?;
            return Ok(Arc::new(rows));
        }
        let kind = match self.is_standard_input() {
            true => self.file()?.metadata()?.file_type(),
            false => self.path.metadata()?.file_type(),
        };
        if kind.is_dir() {
            return Ok(Arc::new(FolderRows::new(&self.path, self.files()?)));
        }
        let (origin, label) = (self.clone(), name.clone());
        let start = move || {
            let mut text = TextCursor::new(&origin.path, origin.file()?)?;
            let format = match origin.format {
                Some(format) => format,
                None if origin.is_standard_input() || kind.is_fifo() => formats::guess(&mut text)?,
                None => InputFormat::Lines,
            };
            let parser = formats::parser(format, &label, &options, &mut text)?;
            Ok((text, parser))
        };
        let rows = IndexedRows::new(name, Box::new(start));
        if kind.is_file() {
            rows.start()?;
        }
        Ok(Arc::new(rows))
    }

    /// The bytes of a single file or pipe, decompressed.
    pub(crate) fn contents(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(file::contents(&self.path, self.file()?))
    }

    /// Opens a single file or pipe. For a named pipe this blocks until it has a writer.
    fn file(&self) -> io::Result<File> {
        match self.is_standard_input() {
            true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            false => File::open(&self.path),
        }
    }

    /// A hash of the input's contents, not of its path. A pipe cannot be read ahead, so all pipes
    /// have the same hash.
    pub fn hash(&self) -> io::Result<[u8; 32]> {
        let mut hasher = blake3::Hasher::new();
        if self.is_standard_input() || self.path.is_file() {
            let mut file = self.file()?;
            if file.metadata()?.is_file() {
                // Standard input shares its position with the reader of its rows.
                let position = file.stream_position()?;
                file.rewind()?;
                hasher.update_reader(&file)?;
                file.seek(SeekFrom::Start(position))?;
            }
        } else if self.path.is_dir() {
            for path in self.files()? {
                let name = path.strip_prefix(&self.path).unwrap_or(&path).as_os_str();
                hasher.update(blake3::hash(name.as_encoded_bytes()).as_bytes());
                hasher.update(hash_file(&path)?.as_bytes());
                // Version 0.1 gave such a file's compressed bytes, and its results must not be used.
                if file::is_compressed(&path) {
                    hasher.update(b"decompressed");
                }
            }
        } else if self.is_pattern() {
            // The names are left out, because the rows do not hold them.
            for path in self.files()? {
                hasher.update(b"match").update(hash_file(&path)?.as_bytes());
            }
        }
        Ok(hasher.finalize().into())
    }
}

fn hash_file(path: &Path) -> io::Result<blake3::Hash> {
    let hash = |file| Ok(blake3::Hasher::new().update_reader(file)?.finalize());
    File::open(path).and_then(hash).map_err(in_file(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stores hold results under these hashes.
    #[test]
    fn a_file_and_a_flat_folder_keep_their_hashes() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a.txt");
        std::fs::write(&file, "text").unwrap();
        let hash = |path: &Path| Origin { path: path.into(), format: None }.hash().unwrap();
        let [name, content] = ["a.txt", "text"].map(|it| *blake3::hash(it.as_bytes()).as_bytes());
        assert_eq!(hash(&file), content);
        assert_eq!(blake3::hash(&[name, content].concat()), hash(folder.path()));
    }
}
