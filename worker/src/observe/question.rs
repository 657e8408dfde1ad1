//! The questions that the observer asks about a path, and their answers.
//!
//! Stores keep these types as bytes, under the rules in `fact.rs`.

use serde::{Deserialize, Serialize};

/// What can be asked about a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Question {
    /// Is it a file, a program, a folder, or absent?
    Kind,
    /// If it is a link, to what?
    Link,
    /// If it is a file, what is in it?
    Contents,
    /// If it is a file, what are its size, times and inode? This is for files too large to hash.
    Stamp,
    /// Which names does the folder have?
    Names,
    /// Which of the folder's names can change how Python starts?
    PythonStartNames,
    /// Where does it lead, with all links followed?
    RealPath,
    /// If it is a file, what are its size, mode and time of modification?
    Status,
}

/// The answer to a [`Question`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FactAnswer {
    Absent,
    Unreadable,
    Folder,
    File,
    /// A device, pipe or socket, whose contents are not observed.
    Special,
    /// A hash of what was asked for.
    Hash([u8; 16]),
    /// A file that its owner may run.
    Program,
}
