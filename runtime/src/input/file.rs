//! Reads the bytes of a file, and decompresses them if its name ends in `.gz`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use dmf_core::value::{LimitError, MAX_SIZE};
use flate2::read::MultiGzDecoder;

pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The bytes of the file at `path`, decompressed if its name asks for that.
pub fn contents(path: &Path, file: File) -> Box<dyn Read + Send> {
    if is_compressed(path) {
        Box::new(Decompressor { decoder: MultiGzDecoder::new(file), failure: None })
    } else {
        Box::new(file)
    }
}

/// The bytes of a file that is to be one value.
pub fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_SIZE as u64 {
        return Err(io::Error::other(LimitError::TooLarge));
    }
    read_to_limit(file)
}

pub fn read_to_limit(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes)? > MAX_SIZE {
        return Err(io::Error::other(LimitError::TooLarge));
    }
    Ok(bytes)
}

struct Decompressor {
    decoder: MultiGzDecoder<File>,
    /// Every later read repeats a failure, because the decoder would report the end of the file.
    failure: Option<String>,
}

impl Read for Decompressor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(failure) = &self.failure {
            return Err(io::Error::other(failure.clone()));
        }
        self.decoder.read(buffer).map_err(|error| {
            if error.raw_os_error().is_some() {
                return error;
            }
            let failure = format!("it is damaged, cut short or not a gzip file ({error})");
            io::Error::other(self.failure.insert(failure).clone())
        })
    }
}
