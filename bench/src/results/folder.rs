//! Reads a study's folder, and adds trials to it as they finish.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::format::{FORMAT_VERSION, Results, StudyHeader, Trial};

const HEADER: &str = "study.json";
const SAMPLES: &str = "samples.jsonl";
/// What a report adds to a study's folder.
pub const REPORT_FILES: [&str; 3] = ["results.csv", "report.html", "plots"];

/// Why results cannot be read or saved.
#[derive(Debug, thiserror::Error)]
pub enum ResultsError {
    /// A file cannot be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// A file does not hold what it should.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A study would overwrite or spoil what the folder holds.
    #[error("{} {what}; choose another folder with --out", folder.display())]
    Taken {
        /// The folder.
        folder: PathBuf,
        /// What is there.
        what: String,
    },
}

impl ResultsError {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }
}

impl Results {
    /// Reads the study in a folder, whether or not it is finished.
    pub fn open(folder: &Path) -> Result<Self, ResultsError> {
        Ok(Self { header: read_header(folder)?, trials: read_trials(folder)?.0 })
    }
}

fn read_header(folder: &Path) -> Result<StudyHeader, ResultsError> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let path = folder.join(HEADER);
    let bytes = fs::read(&path).map_err(ResultsError::at(&path))?;
    let header = match serde_json::from_slice(&bytes) {
        Ok(Version { format }) if format > FORMAT_VERSION => Err(format!(
            "it has format {format}, and this gipsy reads up to {FORMAT_VERSION}; use a newer gipsy"
        )),
        _ => serde_json::from_slice(&bytes).map_err(|error| error.to_string()),
    };
    header.map_err(|cause| ResultsError::Unreadable { path, cause })
}

/// The trials, and the bytes that they take. A line without its end was cut off by a crash.
fn read_trials(folder: &Path) -> Result<(Vec<Trial>, u64), ResultsError> {
    let path = folder.join(SAMPLES);
    let bytes = fs::read(&path).map_err(ResultsError::at(&path))?;
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    match serde_json::Deserializer::from_slice(&bytes[..whole]).into_iter().collect() {
        Ok(trials) => Ok((trials, whole as u64)),
        Err(error) => Err(ResultsError::Unreadable { path, cause: error.to_string() }),
    }
}

/// The folder of a running study, which no other can use meanwhile.
pub struct StudyFolder {
    path: PathBuf,
    samples: File,
    /// What it holds.
    pub results: Results,
}

impl StudyFolder {
    /// Opens the folder for a study: one without results, or one where the same study is unfinished.
    /// It writes no header yet.
    pub(crate) fn claim(path: &Path, mut header: StudyHeader) -> Result<Self, ResultsError> {
        let taken = |what: &str| ResultsError::Taken { folder: path.into(), what: what.into() };
        let continued = path.join(HEADER).exists();
        let samples_path = path.join(SAMPLES);
        let is_used = |name: &&&str| path.join(name).metadata().is_ok_and(|file| file.len() > 0);
        if let Some(name) =
            REPORT_FILES.iter().chain(&[SAMPLES]).find(is_used).filter(|_| !continued)
        {
            return Err(taken(&format!("already holds {name}")));
        }
        fs::create_dir_all(path).map_err(ResultsError::at(path))?;
        let failed = ResultsError::at(&samples_path);
        let samples =
            File::options().append(true).create(true).open(&samples_path).map_err(&failed)?;
        samples.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => taken("is in use by a study that is running"),
            TryLockError::Error(cause) => failed(cause),
        })?;
        let (trials, length) = read_trials(path)?;
        if continued {
            let earlier = read_header(path)?;
            let planned =
                earlier.plan.sweeps.iter().map(|it| it.cases.len() * it.method.repeats as usize);
            if trials.iter().filter(|trial| trial.error.is_none()).count() >= planned.sum::<usize>()
            {
                return Err(taken("holds a finished study, which is never overwritten"));
            }
            for (differs, what) in [
                (earlier.plan != header.plan, "with other settings"),
                (earlier.build != header.build, "of another build of gipsy"),
                (earlier.machine != header.machine, "from another machine"),
            ] {
                if differs {
                    return Err(taken(&format!(
                        "holds a study {what}, which is never overwritten"
                    )));
                }
            }
            header = earlier;
        }
        samples.set_len(length).map_err(&failed)?;
        Ok(Self { path: path.into(), samples, results: Results { header, trials } })
    }

    /// Saves the header, whole or not at all.
    pub(crate) fn save_header(&self) -> Result<(), ResultsError> {
        let (path, draft) = (self.path.join(HEADER), self.path.join(format!("{HEADER}.new")));
        let text = serde_json::to_string(&self.results.header).expect("it is plain data");
        let saved = fs::write(&draft, text + "\n").and_then(|()| fs::rename(&draft, &path));
        saved.map_err(ResultsError::at(&path))
    }

    pub(crate) fn add(&mut self, trial: Trial) -> Result<(), ResultsError> {
        let line = serde_json::to_string(&trial).expect("it is plain data") + "\n";
        self.samples
            .write_all(line.as_bytes())
            .map_err(ResultsError::at(&self.path.join(SAMPLES)))?;
        self.results.trials.push(trial);
        Ok(())
    }
}
