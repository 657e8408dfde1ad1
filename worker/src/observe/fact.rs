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
use super::question::{FactAnswer, Question};
use super::variables::{ChangedVariables, Variables};

const VERSION: u8 = 1;

/// What a fact is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    /// A path that is absolute, or starts in the worker's current folder.
    Path(OsString, Question),
    /// A path among the files of the host's package.
    Packaged(OsString, Question),
    /// An environment variable. Its value is in the host's [`HostStart`].
    Variable(OsString),
    /// The path of the worker's current folder.
    CurrentFolder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub subject: Subject,
    pub answer: FactAnswer,
    /// While the file has this stamp, its contents need not be hashed again.
    pub stamp: Option<Stamp>,
    /// Whether the file may be code that reads environment variables unseen.
    pub may_read_variables: bool,
}

/// Gives a folder that holds the files of the host's package, and unpacks them if need be.
pub type Unpacked<'a> = dyn FnMut() -> Option<PathBuf> + 'a;

impl Fact {
    /// A fact that needs no look at the file system.
    pub fn new(subject: Subject, answer: FactAnswer) -> Self {
        Self { subject, answer, stamp: None, may_read_variables: false }
    }

    /// The path on the worker's machine that it is about.
    pub fn path(&self) -> Option<&Path> {
        match &self.subject {
            Subject::Path(path, _) => Some(Path::new(path)),
            _ => None,
        }
    }

    /// Checks the fact from the worker's current `folder`, and describes any change.
    pub fn change(
        &self,
        folder: &Path,
        variables: &ChangedVariables,
        unpacked: &mut Unpacked<'_>,
    ) -> Option<String> {
        let (name, path, question) = match &self.subject {
            Subject::Path(name, question) => (name, folder.join(name), *question),
            Subject::Packaged(name, question) => match unpacked() {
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
            (FactAnswer::Absent, _) => "now exists",
            (_, FactAnswer::Absent) => "is gone",
            _ if question == Question::Names => "holds other names",
            _ => "has changed",
        };
        Some(format!("{} {what}", name.display()))
    }
}

/// How a host or a compiler was started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostStart {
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
    /// How a host was started. A list with this body has no parents.
    Start(HostStart),
    /// What calls found. The list's first parent is the one for their host's start.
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
        let questions = [Kind, Link, Contents, Stamp, Names, PythonStartNames, RealPath, Status];
        use FactAnswer::{File, Folder, Program, Special, Unreadable};
        let others = [Unreadable, Folder, File, Special, Program];
        let mut facts: Vec<_> =
            questions.map(|it| Fact::new(Subject::Path("a".into(), it), FactAnswer::Absent)).into();
        facts.extend(others.map(|it| Fact::new(Subject::Packaged("b".into(), Kind), it)));
        facts.push(Fact::new(Subject::Variable("C".into()), FactAnswer::Hash([7; 16])));
        let stamp = Some(files::Stamp { size: 1, modified: (2, 3), changed: (4, 5), inode: 6 });
        facts.push(Fact { stamp, ..Fact::new(Subject::CurrentFolder, FactAnswer::File) });
        let start = ListBody::Start(HostStart {
            machine: "m".into(),
            language: Language::Shell,
            digest: Digest([1; 32]),
            tool: "t".into(),
            variables: Variables::of([("A".into(), "1".into())]),
        });
        let list = ListBody::Facts(facts).list(vec![start.list(Vec::new()).id()]);
        assert_eq!(
            format!("{:032x}", u128::from_be_bytes(list.id().0)),
            "6cdc658244e46e7114e86260135170cb"
        );
        assert_eq!(ListBody::of(&start.list(Vec::new())), Some(start));
    }
}
