//! Links for a quick start. Loading libgcc_s would cost each run of termctl, and each keeper, time and pages.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=packaging/link.rs");
    let native_gnu =
        env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu") && env::var("HOST") == Ok(target));
    let archive = Command::new("cc").arg("-print-file-name=libgcc_eh.a").output();
    if native_gnu && archive.is_ok_and(|found| Path::new(String::from_utf8_lossy(&found.stdout).trim()).is_file()) {
        println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    }
    // termctl runs for about a millisecond, and would spend a tenth of that relocating itself.
    if native_gnu {
        println!("cargo::rustc-link-arg-bin=termctl=-no-pie");
    }
}
