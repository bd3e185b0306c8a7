//! Keystrokes and floods.

use std::time::Duration;

use crate::harness::window::Window;
use crate::harness::{World, quote, until};
use crate::*;

const ECHOER: &str = "stty raw -echo; echo ready; cat";

fn shell(w: &World, script: &str) -> Window {
    let mut command = w.program("sh");
    command.args(["-c", script]);
    Window::open(command, 120, 30)
}

/// In microseconds.
fn keystroke(window: &mut Window) -> f64 {
    echo_of(window, "~")
}

fn echo_of(window: &mut Window, keys: &str) -> f64 {
    while window.read(Duration::from_millis(2)) {}
    window.seen.clear();
    1e3 * timed(|| {
        window.press(keys);
        window.shows("~");
    })
}

pub fn echo() {
    let w = with_tmux();
    time(tmux(&w, &format!("new -d -s echo {}", quote(ECHOER))));
    let ours = w.window(&format!("attach {}", w.sh("", ECHOER)), 120, 30);
    let mut windows = [
        ours,
        Window::open(tmux(&w, "attach -t echo"), 120, 30),
        shell(&w, ECHOER),
        w.window(&format!("editor-shell -- sh -c {}", quote(ECHOER)), 120, 30),
    ];
    windows.iter_mut().for_each(|window| window.shows("ready"));
    let [quiet, theirs, bare, tab] = medians(501, |_| windows.each_mut().map(keystroke));
    compare("echo through attach / tmux", "µs", [quiet, theirs], 1.1);
    compare("echo in a tab / tmux", "µs", [tab, theirs], 1.0);
    compare(
        "the prompt after Ctrl-C on yes / half a second",
        "ms",
        [medians(5, |_| [interrupt_flood(&w)])[0], 500.0],
        1.0,
    );
    compare("echo through attach / bare pty", "µs", [quiet, bare], f64::INFINITY);
    // Saving the cursor is no sequence that a keeper echoes by itself.
    let slow = medians(501, |_| [0, 1].map(|window| echo_of(&mut windows[window], "\x1b7~")));
    compare("echo that passes the daemon again / tmux", "µs", slow, f64::INFINITY);

    let flood = w.ok("run -- yes");
    let flooded = medians(301, |_| windows.each_mut().map(keystroke));
    compare("echo beside a flood / quiet", "µs", [flooded[0], quiet], 2.0);
    compare("the same for tmux", "µs", [flooded[1], theirs], f64::INFINITY);
    compare("the same for a bare pty", "µs", [flooded[2], bare], f64::INFINITY);
    let _stalled = w.background(&format!("logs -f --raw {flood}"));
    let [stalled, ..] = medians(301, |_| windows.each_mut().map(keystroke));
    compare("echo beside it and a stalled client / quiet", "µs", [stalled, quiet], 2.0);
}

pub fn drain() {
    let w = with_tmux();
    w.write("text", ("x".repeat(79) + "\n").repeat(375_000));
    let flood = "a=$(date +%s%N); cat $D/text; echo $(($(date +%s%N) - a)) > $D/draft; mv $D/draft $D/took";
    let took = || {
        until("the flood to end", || w.has("took"));
        let nanoseconds: f64 = w.read("took").trim().parse().unwrap();
        std::fs::remove_file(w.dir.join("took")).unwrap();
        std::thread::sleep(Duration::from_millis(300));
        nanoseconds / 1e6
    };
    let [ours, bare, theirs] = medians(21, |_| {
        w.sh("", flood);
        let ours = took();
        let window = shell(&w, flood);
        w.program("cat").stdin(window.master).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        let bare = took();
        time(tmux(&w, &format!("new -d -x120 -y30 {}", quote(flood))));
        [ours, bare, took()]
    });
    compare("drain 30 MB / bare pty", "ms", [ours, bare], 1.15);
    compare("drain 30 MB / tmux", "ms", [ours, theirs], 0.7);
}

/// The tab reads 8 KiB in a millisecond, about as fast as an editor draws.
fn interrupt_flood(w: &World) -> f64 {
    let mut tab = w.window("editor-shell -- sh -c \"trap 'echo prompt' INT; yes\"", 120, 30);
    let read = |tab: &mut Window| {
        tab.seen.drain(..tab.seen.len().saturating_sub(8));
        std::thread::sleep(Duration::from_millis(1));
        tab.read(Duration::from_millis(100));
        tab.text().contains("prompt")
    };
    (0..1000).for_each(|_| _ = read(&mut tab));
    tab.press("\x03");
    timed(|| while !read(&mut tab) {})
}
