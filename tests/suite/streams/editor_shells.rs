//! An editor's own shells and tasks. A tab is `termctl editor-shell` on a pty.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use nix::sys::signal::Signal;
use rustix::termios::{self, Winsize};
use serde_json::json;

use crate::harness::window::Window;
use crate::harness::*;

fn task(w: &World, script: &str) -> Window {
    w.window(&format!("editor-shell -- sh -c {}", quote(script)), 80, 24)
}

/// Returns the tab and its terminal's id.
fn shell(w: &World) -> (Window, String) {
    let mut tab = w.window("editor-shell -- bash --norc", 80, 24);
    enter(&mut tab, "echo $TERMD_TERMINAL > $D/id");
    (tab, w.read("id").trim().into())
}

fn enter(tab: &mut Window, line: &str) {
    tab.seen.clear();
    tab.press(&format!("{line}\recho done-$((6 * 7))\r"));
    tab.shows("done-42");
}

#[test]
fn a_shell_works_with_no_daemon_starts_none_and_is_still_logged() {
    let w = World::new();
    let (mut tab, id) = shell(&w);
    w.ok("daemon stop");
    termios::tcsetwinsize(&tab.master, Winsize { ws_row: 30, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    enter(&mut tab, "until [ \"$(stty size)\" = '30 100' ]; do sleep 0.05; done; echo away-$((1 + 1))");
    w.fails(7, "daemon status");
    assert!(w.ok(&format!("logs {id}")).contains("away-2"));
    until("the size to be known", || w.terminal(&id)["size"] == json!({"cols": 100, "rows": 30}));
    w.ok("daemon stop");
    tab.press("exit 3\r");
    assert_eq!(tab.process.code(), 3);
}

#[test]
fn lines_and_a_ctrl_d_that_are_typed_ahead_arrive() {
    let w = World::new();
    let mut command = w.program("sh");
    command.args(["-c", "until [ -e $D/go ]; do sleep 0.05; done; exec termctl editor-shell -- sh -c 'cat > $D/read'"]);
    let mut tab = Window::open(command, 80, 24);
    tab.press("one\rtwo\x04\x04three");
    tab.shows("three");
    w.write("go", "");
    assert_eq!((tab.process.code(), w.read("read")), (0, "one\ntwo".into()));
}

#[test]
fn a_slow_tab_slows_its_program_and_loses_nothing_and_its_death_frees_the_program() {
    let w = World::with_config("log_limit = \"64KiB\"");
    let flood = "trap '' HUP; head -c 3000000 /dev/zero | tr '\\0' x; echo END; touch $D/printed";
    let mut tab = task(&w, flood);
    tab.shows("x");
    nothing_happens();
    assert!(!w.has("printed"));
    until("all of it", || {
        while tab.read(Duration::from_millis(50)) {}
        tab.seen.ends_with(b"END\r\n")
    });
    assert_eq!((tab.seen.len(), tab.process.code()), (3_000_005, 0));

    w.shell("rm $D/printed");
    let mut tab = task(&w, flood);
    tab.shows("x");
    procs::signal(tab.process.0.id() as i32, Signal::SIGKILL);
    until("the program to go on", || w.has("printed"));
}

#[test]
fn keys_get_through_while_output_is_blocked() {
    let w = World::new();
    let mut tab = task(&w, "trap 'touch $D/interrupted' INT; yes");
    tab.shows("y");
    nothing_happens();
    tab.press("\x03");
    until("the interrupt", || w.has("interrupted"));
}

#[test]
fn a_query_gets_the_tabs_answer_and_no_other() {
    let w = World::new();
    let mut tab = task(&w, "stty raw -echo; printf '\\033[6n'; head -c 7 > $D/answer");
    tab.shows("\x1b[6n");
    let id = w.ok("ls -q");
    let _viewer = w.window(&format!("attach {id}"), 50, 10);
    nothing_happens();
    assert_eq!(w.terminal(&id)["size"]["cols"], 80);
    tab.press("\x1b[9;9R!");
    assert_eq!((tab.process.code(), w.read("answer")), (0, "\x1b[9;9R!".into()));
}

#[test]
fn a_pause_drops_keys_even_with_no_daemon() {
    let w = World::new();
    let (mut tab, id) = shell(&w);
    let token = w.ok(&format!("pause {id}"));
    w.ok("daemon stop");
    tab.seen.clear();
    tab.press("touch $D/typed\r");
    tab.shows("\x07");
    w.ok(&format!("resume {token}"));
    enter(&mut tab, "true");
    assert!(!w.has("typed"));
}

#[test]
fn the_end_of_a_tab_is_a_hang_up_and_what_survives_is_a_leftover() {
    let w = World::new();
    let script =
        "$D/nap 600 & (trap '' HUP; touch $D/immune; exec $D/nap 601) & until [ -e $D/immune ]; do sleep 0.05; done";
    assert_eq!(task(&w, script).process.code(), 0);
    let (mut tab, _) = shell(&w);
    enter(&mut tab, "$D/nap 600 & $D/nap 601 & disown");
    // Until its exec, a job has the shell's own handler for SIGHUP.
    w.until_naps(3);
    drop(tab.master);
    until("the hang-ups", || w.naps().iter().map(|nap| procs::command_line(nap.pid).contains("601")).eq([true, true]));
    until("the marks", || each(&w.json("ls")["terminals"], "orphaned") == [json!("window"), json!("window")]);
    w.ok("stop --all --orphaned");
    assert_eq!(w.workload(), []);
}

#[test]
fn a_kept_shell_outlives_its_tab_and_is_no_leftover() {
    let w = World::new();
    let (tab, id) = shell(&w);
    w.ok(&format!("set {id} --keep"));
    drop(tab);
    until("the tab to be gone", || w.terminal(&id)["viewer_pids"] == json!([]));
    enter(&mut w.window(&format!("attach {id}"), 80, 24), "true");
    assert_eq!(w.ok("ls -q --orphaned"), "");
}

#[test]
fn a_task_that_a_signal_ends_ends_its_tab_by_that_signal() {
    let w = World::new();
    assert_eq!(task(&w, "kill -TERM $$").process.0.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
}

#[test]
fn a_shell_is_not_restarted_nor_followed_with_its_project() {
    let w = World::new();
    w.sh("--ready-text hello", "echo hello; exec $D/nap 600");
    let (mut tab, id) = shell(&w);
    let pid = w.pid(&id);
    w.fails(6, &format!("restart {id}"));
    w.ok("restart --workspace .");
    assert_eq!((w.pid(&id), w.live().len()), (pid, 2));
    assert!(w.ok("ls").lines().any(|line| line.contains(&id) && line.ends_with(" bash")));
    enter(&mut tab, "echo private-$((1 + 1))");
    assert!(!w.ok("logs --workspace .").contains("private-2") && w.ok(&format!("logs {id}")).contains("private-2"));

    let follower = w.sh("--ready-text hello", "exec termctl logs --workspace . -f");
    nothing_happens();
    assert_eq!(w.ok(&format!("logs {follower}")).matches("hello").count(), 1);
}

#[test]
fn a_suspended_attach_reads_no_keys() {
    let w = World::new();
    let id = w.sh("--ready-text up", "echo up; cat > $D/typed");
    let mut window = w.window(&format!("attach {id}"), 80, 24);
    window.shows("up");
    let client = window.process.0.id() as i32;
    procs::signal(client, Signal::SIGSTOP);
    until("it to stop", || procs::is_frozen(client));
    window.press("for the shell\r");
    nothing_happens();
    assert_eq!(w.read("typed"), "");
}

#[test]
fn a_window_that_is_far_behind_is_shown_the_present_after_ctrl_c() {
    let w = World::new();
    let script = "trap 'echo present; touch $D/over' INT; head -c 9000000 /dev/zero | tr '\\0' x; touch $D/printed; $D/nap 600; cat";
    let mut window = w.window(&format!("run --attach -- sh -c {}", quote(script)), 80, 24);
    w.until_naps(1);
    window.press("\x03");
    until("the interrupt", || w.has("over"));
    window.shows("present");
    assert!(window.seen.len() < 1_000_000, "{}", window.seen.len());
}
