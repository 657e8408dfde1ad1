//! A fact is something that a call found out about its machine, in a form that can be asked again.
//!
//! Stores keep these types as bytes. New variants go last, and any other change needs a new
//! `VERSION` and a reader for the old one. A test pins the encoding.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dmf_core::observation::{FactList, ListId};
use dmf_core::{Digest, Language, codec};
use serde::{Deserialize, Serialize};

use super::files::{self, Stamp};
use super::variables::{ChangedVariables, Variables};

const VERSION: u8 = 1;

/// What can be asked about a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Question {
    /// Is it a file, a folder, or absent?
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
}

/// The answer to a [`Question`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Answer {
    Absent,
    Unreadable,
    Folder,
    File,
    /// A device, pipe or socket, whose contents are not observed.
    Special,
    /// A hash of what was asked for.
    Hash([u8; 16]),
}

/// What a fact is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    /// A path that is absolute, or starts in the worker's current folder.
    Path(OsString, Question),
    /// A path among the files that travelled with the code.
    Travelled(OsString, Question),
    /// An environment variable. Its value is in the host's [`Start`].
    Variable(OsString),
    /// The path of the worker's current folder.
    CurrentFolder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub subject: Subject,
    pub answer: Answer,
    /// While the file has this stamp, its contents need not be hashed again.
    pub stamp: Option<Stamp>,
    /// Whether the file may be code that reads environment variables unseen.
    pub may_read_variables: bool,
}

/// Gives the folder that holds a copy of the files that travelled with the code.
pub type Unpacked<'a> = dyn FnMut() -> Option<PathBuf> + 'a;

impl Fact {
    /// A fact that needs no look at the file system.
    pub fn new(subject: Subject, answer: Answer) -> Self {
        Self { subject, answer, stamp: None, may_read_variables: false }
    }

    /// The path on the worker's machine that it is about.
    pub fn path(&self) -> Option<&Path> {
        match &self.subject {
            Subject::Path(path, _) => Some(Path::new(path)),
            _ => None,
        }
    }

    /// Asks again from the worker's current `folder`, and says what has changed, if anything has.
    pub fn change(
        &self,
        folder: &Path,
        variables: &ChangedVariables,
        unpacked: &mut Unpacked<'_>,
    ) -> Option<String> {
        let (name, path, question) = match &self.subject {
            Subject::Path(name, question) => (name, folder.join(name), *question),
            Subject::Travelled(name, question) => match unpacked() {
                Some(unpacked) => (name, unpacked.join(name), *question),
                None => return Some(format!("{} cannot be unpacked", name.display())),
            },
            Subject::Variable(name) => return variables.named(name),
            Subject::CurrentFolder => {
                let is_same = files::hash_of_path(folder) == self.answer;
                return (!is_same).then(|| "the current folder is another".into());
            }
        };
        let has_same_stamp = self.stamp.is_some() && self.stamp == Stamp::of_path(&path);
        let now = if has_same_stamp { self.answer } else { files::ask(question, &path, folder).0 };
        let what = match (self.answer, now) {
            (then, now) if then == now => {
                return self.may_read_variables.then(|| variables.in_file(&path)).flatten();
            }
            (Answer::Absent, _) => "now exists",
            (_, Answer::Absent) => "is gone",
            _ if question == Question::Names => "holds other names",
            _ => "has changed",
        };
        Some(format!("{} {what}", name.display()))
    }
}

/// How a host or a compiler was started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The name of the machine.
    pub machine: String,
    pub language: Language,
    /// The code that it was given.
    pub digest: Digest,
    /// Where the language's interpreter or compiler was found.
    pub tool: OsString,
    pub variables: Variables,
}

/// What a [`FactList`] holds.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum ListBody {
    /// Such a list has no parents.
    Start(Start),
    /// The first parent of such a list is its host's start.
    Facts(Vec<Fact>),
}

impl ListBody {
    pub fn list(&self, parents: Vec<ListId>) -> FactList {
        let mut facts = vec![VERSION];
        codec::encode_into(self, &mut facts);
        FactList { parents, facts }
    }

    /// What a list holds, unless a later release wrote it. A list that only joins its parents
    /// holds nothing.
    pub fn of(list: &FactList) -> Option<Self> {
        match list.facts.split_first() {
            None => Some(Self::Facts(Vec::new())),
            Some((&VERSION, body)) => codec::decode(body).ok(),
            Some(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A change here loses users their stored results.
    #[test]
    fn lists_keep_their_encoding() {
        use Question::*;
        let questions = [Kind, Link, Contents, Stamp, Names, PythonStartNames, RealPath];
        let others = [Answer::Unreadable, Answer::Folder, Answer::File, Answer::Special];
        let mut facts: Vec<_> =
            questions.map(|it| Fact::new(Subject::Path("a".into(), it), Answer::Absent)).into();
        facts.extend(others.map(|it| Fact::new(Subject::Travelled("b".into(), Kind), it)));
        facts.push(Fact::new(Subject::Variable("C".into()), Answer::Hash([7; 16])));
        let stamp = Some(files::Stamp { size: 1, modified: (2, 3), changed: (4, 5), inode: 6 });
        facts.push(Fact { stamp, ..Fact::new(Subject::CurrentFolder, Answer::File) });
        let start = ListBody::Start(Start {
            machine: "m".into(),
            language: Language::Shell,
            digest: Digest([1; 32]),
            tool: "t".into(),
            variables: Variables::of([("A".into(), "1".into())]),
        });
        let list = ListBody::Facts(facts).list(vec![start.list(Vec::new()).id()]);
        assert_eq!(
            format!("{:032x}", u128::from_be_bytes(list.id().0)),
            "cdc012c6209e60b88ab700bbc112e7d2"
        );
        assert_eq!(ListBody::of(&start.list(Vec::new())), Some(start));
    }
}
