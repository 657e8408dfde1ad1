//! Java, whose host and compiler driver are the `.java` files here.

use std::env;
use std::path::{Path, PathBuf};

use super::folder::{HostFiles, HostFolder};
use super::support::{CommandLine, LanguageSupport, Tool, command, embed};

pub struct Java;

/// Each slot has a JVM, so each JVM gets only one collector thread. Class data sharing and skipping
/// the performance file shorten the start.
const JVM_OPTIONS: [&str; 4] =
    ["-XX:+UseSerialGC", "-Xshare:auto", "-XX:-UsePerfData", "-Dfile.encoding=UTF-8"];
/// The optimising compiler would not repay its time in one run of javac.
const SHORT_LIVED: &str = "-XX:TieredStopAtLevel=1";

const HOST_OPTIONS: [&str; 6] = [
    // The host needs the descriptors by number, and a deep stack to copy long chains of objects.
    "--add-opens=java.base/java.io=ALL-UNNAMED",
    "-Xss64m",
    // `GipsyOrder` reads private fields of collections, and replaces the random salt that orders
    // `Set.of`. Machine code made before that would keep the old salt, so the JIT compiler is told
    // to leave those classes until later.
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=option,java.util.ImmutableCollections*::*,double,CompileThresholdScaling,100.0",
];

impl LanguageSupport for Java {
    fn tool(&self) -> Tool {
        Tool { program: "javac", variable: "GIPSY_JAVAC" }
    }

    fn extension(&self) -> &'static str {
        "java"
    }

    fn host_files(&self) -> HostFiles {
        embed![
            "GipsyArguments.java",
            "GipsyCompiler.java",
            "GipsyHost.java",
            "GipsyKept.java",
            "GipsyObjects.java",
            "GipsyOrder.java",
            "GipsyProcedures.java",
            "GipsyRandom.java",
            "GipsyReply.java",
            "GipsySerializable.java",
            "GipsySource.java"
        ]
    }

    fn compilations(&self, javac: &Path, folder: &HostFolder) -> Option<[CommandLine; 2]> {
        // Joining strings inline spares the host the start-up of `invokedynamic`.
        let mut host =
            command![javac, "-XDstringConcat=inline", "-proc:none", "-encoding", "UTF-8"];
        host.extend(
            JVM_OPTIONS.iter().chain([&SHORT_LIVED]).map(|option| format!("-J{option}").into()),
        );
        // Without a class path, javac would list the current folder, and results would depend on it.
        host.extend(command!["-cp", folder.built_host, "-d", folder.built_host]);
        host.extend(self.host_files().iter().map(|(name, _)| folder.host.join(name).into()));
        let mut code = java(javac, folder);
        code.extend(command![SHORT_LIVED, "GipsyCompiler", folder.source, folder.built_code]);
        Some([host, code])
    }

    fn command(&self, javac: &Path, folder: &HostFolder) -> CommandLine {
        let mut host = java(javac, folder);
        host.extend(HOST_OPTIONS.map(Into::into));
        host.extend(command!["GipsyHost", folder.built_code]);
        host
    }
}

/// The JVM of the same JDK as `javac`, with the host's classes and the worker's `CLASSPATH`.
fn java(javac: &Path, folder: &HostFolder) -> CommandLine {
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
