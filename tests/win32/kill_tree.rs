//! `termctl.exe kill-tree` against real processes. `TERMCTL` names the program.
#![cfg(windows)]
#![allow(unsafe_code)]

use std::fs::File;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use windows_sys::Win32::Foundation::{CloseHandle, WAIT_TIMEOUT};
use windows_sys::Win32::System::Threading::*;

const VICTIM: &str = env!("CARGO_BIN_EXE_victim");

/// Victims that descend from one another, on a console of their own.
struct Chain {
    root: Child,
    folder: tempfile::TempDir,
}

impl Chain {
    fn start(roles: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(VICTIM);
        command.arg(folder.path()).args(roles).creation_flags(CREATE_NO_WINDOW);
        let root = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let chain = Self { root, folder };
        chain.grows_to(roles.len());
        chain
    }

    fn grows_to(&self, count: usize) {
        let began = Instant::now();
        while self.pids("").len() < count {
            assert!(began.elapsed() < Duration::from_secs(50), "the victims did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn pids(&self, role: &str) -> Vec<u32> {
        let names =
            std::fs::read_dir(self.folder.path()).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.ends_with(role)).filter_map(|name| name.split('-').next()?.parse().ok()).collect()
    }

    fn alive(&self) -> usize {
        self.pids("").into_iter().filter(|&pid| is_alive(pid)).count()
    }

    fn has_cleaned_up(&self) -> bool {
        self.folder.path().join("clean").exists()
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        let _ = (termctl(&format!("kill-tree {} --grace 0", self.root.id())), self.root.kill(), self.root.wait());
    }
}

fn is_alive(pid: u32) -> bool {
    // SAFETY: a null handle just fails.
    unsafe {
        let process = OpenProcess(PROCESS_SYNCHRONIZE, 0, pid);
        let is_alive = WaitForSingleObject(process, 0) == WAIT_TIMEOUT;
        CloseHandle(process);
        is_alive
    }
}

/// The output goes to files, since any process that inherited a pipe could keep it open after termctl's exit.
fn termctl(line: &str) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    let (out, err) = (folder.path().join("out"), folder.path().join("err"));
    let mut command = Command::new(std::env::var_os("TERMCTL").unwrap());
    command.args(line.split(' ')).stdin(Stdio::null());
    let status = command.stdout(File::create(&out).unwrap()).stderr(File::create(&err).unwrap()).status().unwrap();
    let text = |path| std::fs::read_to_string(path).unwrap();
    (status.code().unwrap(), text(out), text(err))
}

/// The outcome, and the fate of each process.
#[track_caller]
fn kill(pid: u32, flags: &str, code: i32) -> (Value, Vec<String>) {
    let (status, out, err) = termctl(&format!("--json kill-tree {pid} {flags}"));
    assert_eq!(status, code, "{out}{err}");
    let outcome = serde_json::from_str::<Value>(&out).unwrap()["outcomes"][0].take();
    assert_eq!(outcome["verified"], false);
    let fates = outcome["processes"].as_array().unwrap().iter().map(|it| it["fate"].as_str().unwrap().into()).collect();
    (outcome, fates)
}

#[test]
fn a_dry_run_ends_nothing_and_a_stubborn_tree_is_terminated_after_the_grace_period() {
    let (chain, bystander) = (Chain::start(&["stubborn"; 3]), Chain::start(&["plain"]));
    let (plan, fates) = kill(chain.root.id(), "--dry-run", 0);
    assert_eq!((&plan["attempted"], fates, chain.alive()), (&false.into(), vec!["planned".to_owned(); 3], 3));
    let (outcome, fates) = kill(chain.root.id(), "--grace 700ms", 0);
    assert_eq!(
        (&outcome["result"], &outcome["method"], fates),
        (&"forced".into(), &"tree".into(), vec!["killed".to_owned(); 3])
    );
    assert!(outcome["elapsed_ms"].as_u64() >= Some(700));
    assert_eq!((chain.alive(), bystander.alive()), (0, 1));
    assert!(termctl(&format!("kill-tree {}", chain.root.id())).1.contains("had already ended"));
}

#[test]
fn programs_are_asked_first_by_ctrl_c_or_by_closing_their_window() {
    for roles in [["plain", "polite"], ["plain", "window"]] {
        let chain = Chain::start(&roles);
        // The window's process shares its console with a stranger, so only its window can be asked.
        let root = if roles[1] == "window" { chain.pids("window")[0] } else { chain.root.id() };
        assert_eq!(kill(root, "--grace 40s", 0).0["result"], "graceful", "{roles:?}");
        assert!(chain.has_cleaned_up());
    }
}

#[test]
fn ctrl_c_is_not_pressed_where_it_would_reach_a_stranger() {
    let chain = Chain::start(&["polite", "plain"]);
    assert_eq!(kill(chain.pids("plain")[0], "--grace 1s", 0).1, ["killed"]);
    std::thread::sleep(Duration::from_millis(300));
    assert!(is_alive(chain.root.id()) && !chain.has_cleaned_up());
}

#[test]
fn a_tree_that_keeps_spawning_is_ended_whole() {
    let chain = Chain::start(&["breeder"]);
    chain.grows_to(4);
    kill(chain.root.id(), "--grace 0", 0);
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(chain.alive(), 0);
}

#[test]
fn a_process_that_may_not_be_ended_survives_with_the_reason() {
    let chain = Chain::start(&["protected", "plain"]);
    // SAFETY: it takes no pointer.
    if !unsafe { OpenProcess(PROCESS_TERMINATE, 0, chain.root.id()) }.is_null() {
        return eprintln!("skipped: this user has the privilege to end any process");
    }
    let (outcome, fates) = kill(chain.root.id(), "--grace 0", 5);
    assert_eq!((&outcome["result"], fates), (&"survivors".into(), vec!["survived".to_owned(), "killed".into()]));
    assert!(outcome["processes"][0]["reason"].as_str().unwrap().contains("permission denied"));
}

#[test]
fn the_callers_ancestors_and_the_system_are_refused() {
    let killer = Command::new(VICTIM).args([".", "killer"]).arg(std::env::var_os("TERMCTL").unwrap()).output().unwrap();
    assert_eq!(killer.status.code(), Some(2));
    let tasks = Command::new("tasklist").args(["/fo", "csv"]).output().map(|it| it.stdout).unwrap_or_default();
    let tasks = String::from_utf8_lossy(&tasks);
    let services = tasks.lines().filter_map(|line| line.strip_prefix("\"services.exe\",\"")?.split('"').next());
    for pid in services.chain(["0", "4"]) {
        let (code, _, error) = termctl(&format!("kill-tree {pid} --dry-run"));
        assert!(code == 2 && error.contains("a part of Windows"), "{error}");
    }
}

#[test]
fn every_other_command_names_wsl() {
    for line in ["ls", "--json run -- x", "daemon start"] {
        let (code, _, error) = termctl(line);
        assert!(code == 6 && error.contains("hint: install termd in WSL 2"), "{error}");
    }
    assert_eq!((termctl("kill-tree x").0, termctl("kill-tree 8 --grace soon").0), (2, 2));
}
