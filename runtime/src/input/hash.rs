//! Tells whether an input is the same as in an earlier run.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

use super::{Origin, gzip, in_file};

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
            for path in self.files()? {
                let name = path.strip_prefix(&self.path).unwrap_or(&path).as_os_str();
                hasher.update(blake3::hash(name.as_encoded_bytes()).as_bytes());
                hasher.update(hash_file(&path)?.as_bytes());
                // Version 0.1 gave such a file's compressed bytes, and its results must not be used.
                if gzip::is_compressed(&path) {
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
    let mut hasher = blake3::Hasher::new();
    File::open(path)
        .and_then(|file| hasher.update_reader(file).map(drop))
        .map_err(in_file(path))?;
    Ok(hasher.finalize())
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
