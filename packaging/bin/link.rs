//! How termctl is linked. It runs for a few milliseconds, twice for each tool call of an agent, so loading it is a good part of its time.

use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=packaging/bin/link.rs");
    println!("cargo::rerun-if-changed=packaging/bin/hot-functions.txt");
    // This is how `mold -run` changes the linker.
    println!("cargo::rerun-if-env-changed=LD_PRELOAD");
    if variable("TARGET") != variable("HOST") || !variable("TARGET").ends_with("-linux-gnu") {
        return;
    }
    if variable("PROFILE") == "release" {
        gather_hot_functions();
    }
    if variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return;
    }
    // At a fixed address it has no relocations to apply.
    link_with("-no-pie");
    // With its own unwinder it need not load libgcc_s.
    if let Some(unwinder) = unwinder() {
        link_with(&format!("-Wl,--whole-archive,{},--no-whole-archive", unwinder.display()));
    }
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

fn link_with(argument: &str) {
    println!("cargo::rustc-link-arg-bin=termctl={argument}");
}

/// The kernel maps the 64 KiB around each function that runs, so those of the commonest commands go side by side.
fn gather_hot_functions() {
    let names = include_str!("hot-functions.txt").lines().filter(|line| !line.starts_with('#'));
    let sections: String = names.map(|name| format!(".text.{name}* .text.unlikely.{name}*\n")).collect();
    let folder = PathBuf::from(variable("OUT_DIR"));
    let script = folder.join("hot.ld");
    let text = format!("SECTIONS {{ .text.hot : {{ *({sections}) }} }} INSERT BEFORE .text;\n");
    std::fs::write(&script, text).expect("the linker script to be written");
    let argument = format!("-T{}", script.display());
    if linker_accepts(&argument, &folder) {
        link_with(&argument);
    }
}

/// Links an empty program as termctl will be linked. mold and gold read no such script.
fn linker_accepts(argument: &str, folder: &Path) -> bool {
    let source = folder.join("empty.rs");
    std::fs::write(&source, "fn main() {}").expect("the empty program to be written");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(source).arg("--out-dir").arg(folder).arg(format!("-Clink-arg={argument}"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(std::env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.output().is_ok_and(|output| output.status.success())
}

fn unwinder() -> Option<PathBuf> {
    let said = Command::new("cc").arg("-print-file-name=libgcc_eh.a").output().ok()?.stdout;
    Some(PathBuf::from(String::from_utf8(said).ok()?.trim())).filter(|path| path.is_absolute())
}
