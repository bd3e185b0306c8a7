//! Finding the program of a command, so that a start that cannot work fails before anything is created.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use termd_core::OsText;
use termd_keeper::protocol::Program;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The error has no hint, as the way out depends on the command.
pub fn check_cwd(cwd: &OsText) -> Result<()> {
    let problem = match fs::metadata(cwd.path()) {
        Ok(metadata) if !metadata.is_dir() => "is not a folder".into(),
        Ok(_) if !may_execute(cwd.path()) => "may not be entered".into(),
        Ok(_) => return Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => "does not exist".into(),
        Err(error) => format!("cannot be used: {error}"),
    };
    Err(Error::invalid(format!("the working folder {cwd} {problem}; nothing was started")))
}

/// What to execute for `command`, as a shell in `cwd` with this PATH would. The environment is left empty.
pub fn resolve(command: &[OsText], cwd: &Path, path: Option<&OsText>) -> Result<Program> {
    let name = command.first().ok_or_else(|| Error::invalid("the command is empty").hint("name a program"))?;
    let cannot = |problem: &str, hint: String| {
        Error::new(ErrorReason::CannotExecute, format!("cannot execute {name}: {problem}; nothing was started"))
            .hint(hint)
    };
    let candidates: Vec<PathBuf> = if name.0.contains(&b'/') {
        vec![cwd.join(name.path())]
    } else {
        let folders = std::env::split_paths(path.map_or(Path::new(DEFAULT_PATH), OsText::path));
        folders.map(|folder| cwd.join(folder).join(name.path())).collect()
    };
    let Some(file) = candidates.iter().find(|file| may_execute(file) && file.is_file()) else {
        return Err(match candidates.iter().find(|file| file.is_file() || name.0.contains(&b'/') && file.exists()) {
            Some(file) if file.is_dir() => cannot("it is a folder", "name a program".into()),
            Some(file) => cannot(
                "the file is not executable",
                format!("chmod +x {}", OsText::from(file.components().collect::<PathBuf>()).quoted()),
            ),
            None => not_found(name, &command[1..], cwd),
        });
    };

    let mut head = [0; 256];
    let length = File::open(file).and_then(|mut file| file.read(&mut head)).ok();
    let head = &head[..length.unwrap_or(0)];
    let mut path = OsText::from(file.clone()).0;
    let mut arguments: Vec<_> = command.iter().map(|word| word.0.clone()).collect();
    if let Some(line) = head.strip_prefix(b"#!") {
        let word = line.trim_ascii_start().split(|byte| b" \t\n".contains(byte)).next().unwrap_or_default();
        let interpreter = OsText(word.into());
        if !cwd.join(interpreter.path()).is_file() || !may_execute(&cwd.join(interpreter.path())) {
            let hint = if word.ends_with(b"\r") {
                "the file has Windows line ends; save it with LF"
            } else {
                "correct its first line"
            };
            return Err(cannot(&format!("its #! line names a bad interpreter, \"{interpreter}\""), hint.into()));
        }
    } else if length.is_some() && !head.contains(&0) {
        // Text with no #! line: shells and execvp hand it to sh.
        arguments.splice(..1, [b"sh".to_vec(), std::mem::replace(&mut path, b"/bin/sh".into())]);
    }
    Ok(Program { path, arguments, environment: Vec::new() })
}

fn not_found(name: &OsText, arguments: &[OsText], cwd: &Path) -> Error {
    let hint = if name.0.contains(&b' ') {
        "give each argument as a word of its own, or run a command line with: sh -c '…'".into()
    } else if name.0.contains(&b'=') {
        "a variable is set with --env NAME=VALUE".into()
    } else if cwd.join(name.path()).is_file() {
        format!("for the file in that folder, write ./{name}")
    } else if arguments.first().is_some_and(|word| word.0 == b"--") {
        format!("a terminal is named with --name {name}")
    } else {
        "check the spelling and your PATH".to_owned()
    };
    Error::new(ErrorReason::ProgramNotFound, format!("no program \"{name}\" was found; nothing was started")).hint(hint)
}

fn may_execute(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}
