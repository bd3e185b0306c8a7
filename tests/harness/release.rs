//! The binaries of release 0.1, built from the git history.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::finish;

/// Release 0.1. `.ci/run` compares the API with the same commit.
const COMMIT: &str = "4c7e156e7b611640b6a5e619a0d81f7fcbec2360";

/// The folder that holds them, or why the tests that need them are skipped.
pub fn binaries() -> Result<PathBuf, &'static str> {
    if let Some(folder) = std::env::var_os("TERMD_BIN_0_1") {
        return Ok(Path::new(&folder).canonicalize().expect("TERMD_BIN_0_1 names a folder"));
    }
    if std::env::var_os("TERMD_TEST_SLOW").is_none() && std::env::var_os("TERMD_TEST_ALL").is_none() {
        return Err("a test against release 0.1, which is slow to build; `tests/run --all` runs it");
    }
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("release-{COMMIT}"));
    fs::create_dir_all(&cache).unwrap();
    // The first test to get here builds, and the others wait for it.
    let lock = File::create(cache.join("lock")).unwrap();
    lock.lock().unwrap();

    let binaries = cache.join("bin");
    if !binaries.exists() {
        if !git().args(["cat-file", "-e", COMMIT]).output().is_ok_and(|output| output.status.success()) {
            return Err("a test against release 0.1, which needs the git history");
        }
        build(&cache.join("source"), &binaries);
    }
    Ok(binaries)
}

/// Builds in `source`, and keeps only the programs. `binaries` appears last, so a build that is cut short is repeated.
fn build(source: &Path, binaries: &Path) {
    let (archive, built) = (source.join("source.tar"), source.join("built"));
    fs::create_dir_all(&built).unwrap();
    succeed(git().args(["archive", COMMIT, "--output"]).arg(&archive));
    succeed(Command::new("tar").arg("-xf").arg(&archive).current_dir(source));
    succeed(Command::new(env!("CARGO")).args(["build", "--locked", "--target-dir", "target"]).current_dir(source));
    for program in ["termd", "termd-keeper", "termctl"] {
        fs::rename(source.join("target/debug").join(program), built.join(program)).unwrap();
    }
    fs::rename(built, binaries).unwrap();
    fs::remove_dir_all(source).unwrap();
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.current_dir(env!("CARGO_MANIFEST_DIR"));
    git
}

fn succeed(command: &mut Command) {
    let done = finish(command);
    assert_eq!(done.code, 0, "{command:?}: {}", done.err);
}
