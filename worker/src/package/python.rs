//! Gathers the modules and packages beside a program that it imports, directly or not.
//!
//! A package with an `__init__.py` goes whole, since it may load its own modules in ways that no
//! reading of the source finds. From a folder without one, only the modules named go.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::{fs, io};

use super::error::{PackageError, unreadable};
use super::files::{Files, GatheredFiles};

/// Lists the modules that Python source may import, as dotted names with a dot in front for each
/// level of a relative import. The front end has one, on its Python tokeniser.
pub type FindImports = fn(&str) -> Vec<String>;

const INIT: &str = "__init__.py";

pub fn gather(folder: &Path, source: &str, imports: FindImports) -> Result<Files, PackageError> {
    let mut search = ModuleSearch {
        folder,
        imports,
        wanted: Vec::new(),
        listings: HashMap::new(),
        gathered: GatheredFiles::new(folder),
    };
    search.want_imports("", source);
    let mut seen = HashSet::new();
    while let Some(module) = search.wanted.pop() {
        if seen.insert(module.clone()) {
            search.import(&module)?;
        }
    }
    Ok(search.gathered.files)
}

/// The folders of the packages among gathered files, less those inside another.
pub fn packages(files: &Files) -> Vec<String> {
    let is_package = |folder: &str| files.contains_key(&format!("{folder}/{INIT}"));
    let is_inner =
        |folder: &str| folder.match_indices('/').any(|(slash, _)| is_package(&folder[..slash]));
    let folders = files.keys().filter_map(|file| file.strip_suffix(INIT)?.strip_suffix('/'));
    folders.filter(|folder| !is_inner(folder)).map(str::to_owned).collect()
}

/// The names in a folder. Unlike opening a guessed path, looking here is exact about case.
type Listing = BTreeMap<String, fs::FileType>;

/// Paths are relative to the program's folder, and a folder's path is empty or ends with `/`.
struct ModuleSearch<'a> {
    folder: &'a Path,
    imports: FindImports,
    /// Modules to look for, as paths without an ending.
    wanted: Vec<String>,
    listings: HashMap<String, Rc<Listing>>,
    gathered: GatheredFiles<'a>,
}

impl ModuleSearch<'_> {
    fn want_imports(&mut self, package: &str, source: &str) {
        let package: Vec<&str> = package.split_terminator('/').collect();
        for dotted in (self.imports)(source) {
            let name = dotted.trim_start_matches('.');
            let base = match dotted.len() - name.len() {
                0 => &[],
                level if level <= package.len() => &package[..=package.len() - level],
                _ => continue,
            };
            let parts: Vec<&str> = base.iter().copied().chain(name.split_terminator('.')).collect();
            self.wanted.push(parts.join("/"));
        }
    }

    /// Follows a module's path as far as it exists, in Python's order of preference.
    fn import(&mut self, module: &str) -> Result<(), PackageError> {
        let mut package = String::new();
        for name in module.split('/') {
            let listing = self.list(&package)?;
            let inner = format!("{package}{name}/");
            let is_folder = listing.contains_key(name) && self.folder.join(&inner).is_dir();
            if is_folder && self.folder.join(&inner).join(INIT).is_file() {
                self.take_package(&inner)?;
            } else {
                let mut files = listing.keys().filter(|file| module_in(file) == Some(name));
                let is_module = files.clone().next().is_some();
                files.try_for_each(|file| self.take(&package, file))?;
                if is_module || !is_folder {
                    break;
                }
            }
            package = inner;
        }
        Ok(())
    }

    fn take_package(&mut self, package: &str) -> Result<(), PackageError> {
        if self.gathered.files.contains_key(&format!("{package}{INIT}")) {
            return Ok(());
        }
        for (name, kind) in self.list(package)?.iter() {
            // A link to a folder is followed only when imported by name, since it may be a loop.
            if kind.is_dir() {
                self.wanted.push(format!("{package}{name}"));
            } else if module_in(name).is_some() {
                self.take(package, name)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, package: &str, file: &str) -> Result<(), PackageError> {
        let is_source = file.ends_with(".py");
        let content = self.gathered.take(&format!("{package}{file}"), is_source)?;
        if let Some(source) = content.filter(|_| is_source) {
            self.want_imports(package, &String::from_utf8_lossy(&source));
        }
        Ok(())
    }

    fn list(&mut self, package: &str) -> Result<Rc<Listing>, PackageError> {
        if !self.listings.contains_key(package) {
            let path = self.folder.join(package);
            let listing = listing(&path).map_err(unreadable(&path))?;
            self.listings.insert(package.to_owned(), Rc::new(listing));
        }
        Ok(self.listings[package].clone())
    }
}

/// The module that a file holds: `a` for `a.py`, `a.so` and `a.cpython-311-x86_64-linux-gnu.so`.
fn module_in(file: &str) -> Option<&str> {
    let (name, ending) = file.split_once('.')?;
    let holds_code = matches!(ending, "py" | "so") || ending.ends_with(".so");
    (holds_code && !name.is_empty()).then_some(name)
}

fn listing(folder: &Path) -> io::Result<Listing> {
    // Python too imports nothing from a folder that it may not read.
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(Listing::new()),
        entries => entries?,
    };
    entries
        .map(|entry| {
            let entry = entry?;
            Ok((entry.file_name().to_string_lossy().into_owned(), entry.file_type()?))
        })
        .collect()
}
