//! Links for a quick start. Each shared library costs every run of termctl, and every keeper, time and pages.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=packaging/link.rs");
    if !env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu") && env::var("HOST") == Ok(target)) {
        return;
    }
    if archive("gcc_eh").is_some() {
        println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    }
    // termctl runs for about a millisecond, and would spend a tenth of that relocating itself.
    println!("cargo::rustc-link-arg-bin=termctl=-no-pie");
    // The keeper looks up no user and no host, which is what glibc cannot do in a static program.
    for argument in static_arguments().unwrap_or_default() {
        println!("cargo::rustc-link-arg-bin=termd-keeper={argument}");
    }
}

fn archive(library: &str) -> Option<PathBuf> {
    let found = Command::new("cc").arg(format!("-print-file-name=lib{library}.a")).output().ok()?;
    Some(PathBuf::from(String::from_utf8(found.stdout).ok()?.trim())).filter(|path| path.is_file())
}

/// The linker's arguments for a static program, if one can be made and run here.
///
/// Cargo can ask for `crt-static` only for a whole build. So the shared libraries that rustc names are hidden behind
/// linker scripts of the same names, which lead to the archives.
fn static_arguments() -> Option<Vec<String>> {
    let folder = Path::new(&env::var_os("OUT_DIR")?).join("static");
    fs::create_dir_all(&folder).ok()?;
    let archives =
        ["pthread", "dl", "c", "gcc", "gcc_eh"].map(|name| Some(format!("\"{}\"", archive(name)?.display())));
    let script = format!("GROUP({})\n", archives.into_iter().collect::<Option<Vec<_>>>()?.join(" "));
    for library in ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"] {
        fs::write(folder.join(format!("lib{library}.so")), &script).ok()?;
    }
    let arguments = vec![format!("-L{}", folder.to_str()?), "-static".into(), "-no-pie".into()];

    let (source, trial) = (folder.join("trial.rs"), folder.join("trial"));
    fs::write(&source, "fn main() { std::fs::read_dir(\"/\").unwrap(); }").ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(source).arg("-o").arg(&trial).args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    (succeeds(&mut rustc) && succeeds(&mut Command::new(trial))).then_some(arguments)
}
