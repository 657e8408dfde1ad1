//! Tells whether an input is the same as in an earlier run.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};

use super::Origin;
use super::folder::Folder;

impl Origin {
    /// A hash of what it holds, wherever that is. A pipe cannot be read ahead, so all have one hash.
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
            for path in Folder::list(&self.path)?.files() {
                let content = blake3::Hasher::new().update_reader(File::open(path)?)?.finalize();
                let name = path.file_name().unwrap_or_default().as_encoded_bytes();
                hasher.update(blake3::hash(name).as_bytes()).update(content.as_bytes());
            }
        }
        Ok(hasher.finalize().into())
    }
}
