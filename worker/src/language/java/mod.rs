//! Java, whose host and compiler driver are the `.java` files here.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{Command, Support, Tool, command};
use crate::host::Folder;
use crate::package::{Files, Gathered, PackageError};

pub struct Java;

/// Each slot has a JVM, so one collector thread is its share. Class data sharing and skipping the
/// performance file shorten the start.
const JVM_OPTIONS: [&str; 4] =
    ["-XX:+UseSerialGC", "-Xshare:auto", "-XX:-UsePerfData", "-Dfile.encoding=UTF-8"];
/// The optimising compiler would not repay its time in one run of javac.
const SHORT_LIVED: &str = "-XX:TieredStopAtLevel=1";

const HOST_OPTIONS: [&str; 6] = [
    // The host needs the descriptors by number, and a deep stack to copy long chains of objects.
    "--add-opens=java.base/java.io=ALL-UNNAMED",
    "-Xss64m",
    // `GipsyOrder` looks inside collections, and replaces the number that shuffles `Set.of`. Code
    // that the JVM compiled while it started would keep the old number, so that code waits longer.
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=option,java.util.ImmutableCollections*::*,double,CompileThresholdScaling,100.0",
];

impl Support for Java {
    fn tool(&self) -> Tool {
        Tool { program: "javac", variable: "GIPSY_JAVAC" }
    }

    fn extension(&self) -> &'static str {
        "java"
    }

    fn host_files(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("GipsyArguments.java", include_str!("GipsyArguments.java")),
            ("GipsyCompiler.java", include_str!("GipsyCompiler.java")),
            ("GipsyHost.java", include_str!("GipsyHost.java")),
            ("GipsyKept.java", include_str!("GipsyKept.java")),
            ("GipsyObjects.java", include_str!("GipsyObjects.java")),
            ("GipsyOrder.java", include_str!("GipsyOrder.java")),
            ("GipsyProcedures.java", include_str!("GipsyProcedures.java")),
            ("GipsyRandom.java", include_str!("GipsyRandom.java")),
            ("GipsyReply.java", include_str!("GipsyReply.java")),
            ("GipsySerializable.java", include_str!("GipsySerializable.java")),
            ("GipsySource.java", include_str!("GipsySource.java")),
        ]
    }

    /// A class beside the source is in the file of its name.
    fn gather(&self, folder: &Path, source: &str) -> Result<Files, PackageError> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let beside: BTreeSet<_> =
            entries.filter_map(|file| file.file_name().into_string().ok()).collect();
        Gathered::closure(folder, source, |_, text| {
            let words =
                text.split(|letter: char| !letter.is_alphanumeric() && !"_$".contains(letter));
            words.map(|word| format!("{word}.java")).filter(|file| beside.contains(file)).collect()
        })
    }

    fn compilations(&self, javac: &Path, folder: &Folder) -> Option<[Command; 2]> {
        // Joining strings inline spares the host the start-up of `invokedynamic`.
        let mut host =
            command![javac, "-XDstringConcat=inline", "-proc:none", "-encoding", "UTF-8"];
        host.extend(
            JVM_OPTIONS.iter().chain([&SHORT_LIVED]).map(|option| format!("-J{option}").into()),
        );
        host.extend(command!["-d", folder.built_host]);
        host.extend(self.host_files().iter().map(|(name, _)| folder.host.join(name).into()));
        let mut code = java(javac, folder);
        code.extend(command![SHORT_LIVED, "GipsyCompiler", folder.source, folder.built_code]);
        Some([host, code])
    }

    fn command(&self, javac: &Path, folder: &Folder) -> Command {
        let mut host = java(javac, folder);
        host.extend(HOST_OPTIONS.map(Into::into));
        host.extend(command!["GipsyHost", folder.built_code]);
        host
    }
}

/// The JVM of the same JDK as `javac`, with the host's classes and the worker's `CLASSPATH`.
fn java(javac: &Path, folder: &Folder) -> Command {
    let beside = |javac: PathBuf| Some(javac.with_file_name("java")).filter(|java| java.is_file());
    // A version manager's javac links to a program of its own, and has `java` beside the link.
    let java = javac.canonicalize().ok().and_then(beside);
    let mut classes = folder.built_host.clone().into_os_string();
    if let Some(more) = env::var_os("CLASSPATH").filter(|more| !more.is_empty()) {
        classes.extend([":".into(), more]);
    }
    let mut command =
        command![java.unwrap_or_else(|| javac.with_file_name("java")), "-cp", classes];
    command.extend(JVM_OPTIONS.map(Into::into));
    command
}
