//! termd beside tmux and a bare pty, taking turns in one run: `cargo bench`, or `cargo bench -- echo drain` for parts.
//! It prints medians and ratios, marks each missed target, and fails only if termd misbehaves.

#[path = "../harness/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod harness;

mod board;
mod commands;
mod features;
mod history;
mod scale;
mod streams;

use std::process::{Command, Stdio};
use std::time::Instant;

use harness::World;

fn main() {
    let parts: [(&str, fn()); 12] = [
        ("commands", commands::start_stop_list),
        ("pause", commands::pause),
        ("hook", commands::hook),
        ("echo", streams::echo),
        ("drain", streams::drain),
        ("adoption", features::adoption),
        ("board", board::cost),
        ("logs", features::full_log),
        ("merge", features::merge),
        ("history", history::large_store),
        ("scale", scale::thousand_terminals),
        ("soak", scale::soak),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if std::env::var_os("TERMD_TEST_ISOLATED").is_none() {
        println!("{:44}{:>12}{:>12}{:>8}{:>8}", "measure", "termd", "beside", "ratio", "target");
    }
    parts
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
        .for_each(|(_, part)| part());
}

/// Prints a figure beside what it is compared with, and the most that their ratio should be.
fn compare(measure: &str, unit: &str, [ours, theirs]: [f64; 2], target: f64) {
    let (ratio, figure) = (ours / theirs, |value: f64| format!("{value:.*} {unit}", if value < 100.0 { 2 } else { 0 }));
    println!(
        "{measure:44}{:>12}{:>12}{ratio:8.2}{target:8.2}{}",
        figure(ours),
        figure(theirs),
        if ratio > target { "  missed" } else { "" }
    );
}

/// Prints a figure that has a bound of its own.
fn bound(measure: &str, unit: &str, figure: f64, most: f64) {
    println!(
        "{measure:44}{:>12}{:20}{most:8.0}{}",
        format!("{figure:.0} {unit}"),
        "",
        if figure > most { "  missed" } else { "" }
    );
}

/// In milliseconds.
fn timed(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

fn time(mut command: Command) -> f64 {
    timed(|| assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}"))
}

/// The median of each figure that a round gives.
fn medians<const N: usize>(rounds: usize, round: impl FnMut(usize) -> [f64; N]) -> [f64; N] {
    let mut samples: Vec<_> = (0..rounds).map(round).collect();
    std::array::from_fn(|figure| {
        samples.select_nth_unstable_by(rounds / 2, |a, b| a[figure].total_cmp(&b[figure])).1[figure]
    })
}

/// A command for a tmux server of this world's own.
fn tmux(w: &World, line: &str) -> Command {
    let mut command = w.program("tmux");
    command.arg("-S").arg(w.dir.join("tmux")).args(["-f", "/dev/null"]);
    command.args(shlex::split(&line.replace("$D", w.dir.to_str().unwrap())).unwrap());
    command
}

/// A world in which both servers already run.
fn with_tmux() -> World {
    let w = World::new();
    w.ok("daemon start");
    time(tmux(&w, "new -d $D/nap 6000"));
    w
}

/// The daemon and its keepers.
fn supervisors(w: &World) -> Vec<harness::procs::Proc> {
    w.processes().into_iter().filter(|process| process.name.starts_with("termd")).collect()
}

/// Their proportional set size, in KiB.
fn memory(w: &World) -> f64 {
    supervisors(w).iter().map(|process| harness::procs::kib(process.pid, "smaps_rollup", "Pss")).sum::<u64>() as f64
}

/// The milliseconds of CPU that a process has used.
fn cpu(pid: i32) -> f64 {
    // What Linux's clock_getcpuclockid gives. macOS has no such call, and this file is compiled there too.
    let clock = nix::time::ClockId::from_raw(((!pid << 3) | 2) as _);
    std::time::Duration::from(clock.now().unwrap()).as_secs_f64() * 1e3
}

/// Whether this runs in a pid namespace of its own, where termd sees no process that it did not start. If not, the part is run in one.
fn is_isolated(part: &str) -> bool {
    if std::env::var_os("TERMD_TEST_ISOLATED").is_some() {
        return true;
    }
    let mut inner = Command::new("unshare");
    inner.args([
        "--map-root-user",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        r#""$@"; exit"#,
        "sh",
    ]);
    inner.arg(std::env::current_exe().unwrap()).arg(part).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    assert!(inner.env("TERMD_TEST_ISOLATED", "1").status().unwrap().success());
    false
}
