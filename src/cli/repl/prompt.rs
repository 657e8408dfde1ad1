//! Reads entries, which may take several lines, with editing and history.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use lucid_frontend::{Dialect, PromptEntry, classify, outline};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

pub struct EntryReader {
    editor: DefaultEditor,
    dialect: Dialect,
    /// Only what is typed on a terminal is remembered.
    history: Option<PathBuf>,
}

impl EntryReader {
    pub fn new(dialect: Dialect) -> Result<Self, ReadlineError> {
        let mut editor =
            DefaultEditor::with_config(Config::builder().max_history_size(1000)?.build())?;
        let folder = dirs::data_dir().map(|folder| folder.join("gipsy"));
        let folder =
            folder.filter(|folder| io::stdin().is_terminal() && fs::create_dir_all(folder).is_ok());
        let history = folder.map(|folder| folder.join("history"));
        // There is none the first time.
        let _ = history.as_ref().map(|path| editor.load_history(path));
        Ok(Self { editor, dialect, history })
    }

    /// The next entry, or nothing at the end of the input. Ctrl-C starts the entry again.
    pub fn read(&mut self) -> Result<Option<String>, ReadlineError> {
        let mut entry = String::new();
        loop {
            let prompt = if entry.is_empty() { "lucid> " } else { "  ...> " };
            let line = match self.editor.readline(prompt) {
                Err(ReadlineError::Interrupted) => {
                    entry.clear();
                    continue;
                }
                Err(ReadlineError::Eof) if entry.is_empty() => return Ok(None),
                Err(ReadlineError::Eof) => break,
                line => line?,
            };
            entry.extend([&line, "\n"]);
            if line.trim().is_empty() || self.is_complete(&entry) {
                break;
            }
        }
        let entry = entry.trim_end();
        if let Some(path) = &self.history
            && self.editor.add_history_entry(entry)?
            && let Err(error) = self.editor.append_history(path)
        {
            tracing::warn!("cannot keep the history in {}: {error}", path.display());
            self.history = None;
        }
        Ok(Some(entry.into()))
    }

    /// A segment goes on until Lucid or an empty line follows.
    fn is_complete(&self, entry: &str) -> bool {
        if entry.trim_start().starts_with(':') {
            return true;
        }
        let entry_kind = classify(entry, self.dialect);
        let only_segments = outline(entry, self.dialect).is_ok_and(|parts| {
            parts.subject.is_none() && parts.declarations.is_empty() && !parts.segments.is_empty()
        });
        entry_kind != PromptEntry::Incomplete && !only_segments
    }
}
