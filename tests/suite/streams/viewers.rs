//! Several windows on the same terminals.

use std::io::Write;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::harness::window::Window;
use crate::harness::*;

const ECHOER: &str = "echo earlier; while read line; do echo got-$line; done";

fn has_window(pid: i32, window: &Window) -> bool {
    let tty = rustix::pty::ptsname(&window.master, Vec::new()).unwrap();
    let mut open = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    open.any(|fd| std::fs::read_link(fd.path()).is_ok_and(|file| file.to_str() == tty.to_str().ok()))
}

#[test]
fn the_latest_writer_sets_the_size_and_a_viewer_changes_nothing() {
    let w = World::new();
    let id = w.sh("--ready-text earlier", ECHOER);
    let mut windows = [("", 100), ("", 90), ("--read-only", 40)].map(|(flag, cols)| {
        let mut window = w.window(&format!("attach {id} {flag}"), cols, 20);
        window.shows("earlier");
        window
    });
    assert_eq!(w.terminal(&id)["size"]["cols"], 90);
    windows[2].press("never\r");
    windows[0].press("hello\r");
    windows.iter_mut().for_each(|window| window.shows("got-hello"));
    assert_eq!(w.terminal(&id)["size"]["cols"], 100);
    assert!(!w.ok(&format!("logs {id}")).contains("never"));
}

#[test]
fn an_attach_rides_out_a_restart_and_a_crash() {
    let w = World::new();
    let id = w.sh("--ready-text earlier", ECHOER);
    let mut window = w.window(&format!("attach {id}"), 80, 24);
    window.shows("earlier");
    w.ok("daemon restart");
    w.ok(&format!("send {id} one --enter"));
    window.shows("got-one");
    w.crash();
    w.ok(&format!("send {id} two --enter"));
    window.shows("got-two");
    window.press("three\r");
    window.shows("got-three");
    assert_eq!(window.text().matches("earlier").count(), 1);
}

#[test]
fn an_echo_that_the_daemon_never_heard_of_is_not_shown_again_by_the_next() {
    if !crate::is_linux() {
        return;
    }
    let w = World::new();
    let id = w.sh("--ready-text earlier", "echo earlier; until [ -e $D/go ]; do sleep 0.02; done; printf once; cat");
    let (keeper, daemon) = (procs::look(w.pid(&id)).unwrap().parent, w.daemon());
    let mut window = w.window(&format!("attach {id}"), 80, 24);
    window.shows("earlier");
    until("the keeper to get the window", || has_window(keeper, &window));
    nothing_happens();
    procs::signal(daemon, Signal::SIGSTOP);
    w.write("go", "");
    window.shows("once");
    procs::signal(daemon, Signal::SIGKILL);
    until("the daemon to die", || procs::is_gone(daemon));
    w.ok(&format!("send {id} later"));
    window.shows("later");
    assert!(window.text().ends_with("oncelater") && window.text().matches("once").count() == 1, "{}", window.text());
}

#[test]
fn a_repaint_has_the_modes_and_no_old_clipboard_and_every_way_out_restores_the_window() {
    let w = World::new();
    let id = w.sh("--ready-text full", r"printf '\033]52;c;c2VjcmV0\007\033[?1049h\033[?1000hfull'; cat");
    for way in ["detach", "signal", "stop"] {
        let mut window = w.window(&format!("attach {id}"), 80, 24);
        window.shows("\x1b[?1000h");
        assert!(window.is_raw() && !window.text().contains("]52;"));
        window.seen.clear();
        match way {
            "detach" => window.press("\x1dd"),
            "signal" => procs::signal(window.process.0.id() as i32, Signal::SIGTERM),
            _ => drop(w.ok(&format!("stop {id}"))),
        }
        for mode in ["\x1b[?1049l", "\x1b[?1000l"] {
            window.shows(mode);
        }
        assert_eq!((window.process.code(), window.is_raw()), (if way == "signal" { 143 } else { 0 }, false));
    }
}

#[test]
fn keys_pass_the_prefix_and_a_paste_arrives_whole_and_detaching_ends_a_flood() {
    let w = World::new();
    let id = w.sh("--ready-text ready", "stty raw -echo; echo ready; head -c 300004 > $D/typed; echo taken; yes");
    let mut window = w.window(&format!("attach {id}"), 80, 24);
    window.shows("ready");
    let paste = "0123456789".repeat(30_000);
    for keys in [&paste, "\x1d", "x\x1d\x1dz"] {
        window.press(keys);
    }
    window.shows("y\ny\n");
    assert!(w.read("typed") == paste + "\x1dx\x1dz");
    window.press("\x1dd");
    until("the detach", || !window.read(Duration::from_secs(1)) && window.process.0.try_wait().unwrap().is_some());
    assert!(window.text().ends_with(&format!("[detached from {id}]\r\n")));
}

#[test]
fn every_window_gets_each_byte_once_and_in_order_whoever_writes_it() {
    let w = World::new();
    let id = w.sh("--ready-text ready", "stty raw -echo; echo ready; cat");
    let mut windows = [(); 2].map(|()| w.window(&format!("attach {id}"), 80, 24));
    for window in &mut windows {
        window.shows("ready");
        w.ok(&format!("send {id} '<{}>'", window.process.0.id()));
        window.shows(&format!("<{}>", window.process.0.id()));
    }
    // The keeper echoes the first four by itself. The rest are the daemon's: split, a title, a query, too long.
    let long = "x".repeat(2000);
    let keys: [&[u8]; 9] = [
        b"a",
        "é".as_bytes(),
        b"\x1b[1mb",
        b"\r\n",
        b"\x1b[3",
        b"\xe6\x97",
        b"\x1b]0;t\x07",
        b"\x1b[?4m",
        long.as_bytes(),
    ];
    let (mut random, mut expected) = (fastrand::Rng::with_seed(3), String::from("[begin]"));
    windows[0].press("[begin]");
    for _ in 0..400 {
        let key = keys[random.usize(..keys.len())];
        let (rest, shown): (&[u8], _) = match key {
            b"\x1b[3" => (b"1m", "\x1b[31m".into()),
            b"\xe6\x97" => (b"\xa5", "日".into()),
            b"\x1b[?4m" => (b"", String::new()),
            whole => (b"", String::from_utf8_lossy(whole).into_owned()),
        };
        expected += &shown;
        for part in [key, rest] {
            windows[0].master.write_all(part).unwrap();
            windows[0].read(Duration::from_millis(random.u64(..2)));
            windows[1].read(Duration::ZERO);
        }
    }
    windows[0].press("[end]");
    for window in &mut windows {
        window.shows("[end]");
        assert!(window.text().ends_with(&format!("{expected}[end]")));
    }
}

#[test]
fn a_keeper_lets_go_of_a_window_at_a_detach_and_at_a_crash() {
    if !crate::is_linux() {
        return;
    }
    let w = World::new();
    let id = w.sh("--ready-text earlier", ECHOER);
    let keeper = procs::look(w.pid(&id)).unwrap().parent;
    for crash in [false, true] {
        let mut window = w.window(&format!("attach {id}"), 80, 24);
        until("the keeper to get the window", || has_window(keeper, &window));
        if crash {
            // Stopped, the client cannot start another daemon and lend the window again.
            procs::signal(window.process.0.id() as i32, Signal::SIGSTOP);
            w.crash();
            until("the keeper to let go", || !has_window(keeper, &window));
        } else {
            window.press("\x1dd");
            assert_eq!((window.process.code(), has_window(keeper, &window)), (0, false));
        }
    }
}

#[test]
fn a_window_inside_a_terminal_is_paused_with_it() {
    let w = World::new();
    let inner = w.sh("", ECHOER);
    let outer = w.ok(&format!("run -- termctl attach {inner}"));
    w.printed(&outer, "earlier");
    w.ok(&format!("send {outer} one --enter"));
    w.printed(&outer, "got-one");
    let token = w.ok(&format!("pause {outer}"));
    w.ok(&format!("send {inner} two --enter"));
    nothing_happens();
    assert!(!w.ok(&format!("logs {outer}")).contains("two"));
    w.ok(&format!("resume {token}"));
    w.printed(&outer, "got-two");
}

#[test]
fn attach_continues_a_suspended_command() {
    let w = World::new();
    let id = w.sh("", "kill -STOP $$; echo woken; kill -STOP $$; echo again; cat");
    w.reaches(&id, "suspended");
    let mut window = w.window(&format!("attach {id}"), 80, 24);
    window.shows("woken");
    until("a key to continue it", || {
        window.press("x");
        window.read(Duration::from_millis(20));
        window.text().contains("again")
    });
}

#[test]
fn an_owner_takes_only_its_own_terminals_with_it_even_while_the_daemon_is_dead() {
    let w = World::new();
    let (owner, shared) = (w.bystander(), w.idle(""));
    let own = w.idle(&format!("--owner-pid {}", owner.0.id()));
    w.crash();
    drop(owner);
    w.reaches(&own, "stopped");
    assert_eq!((&w.terminal(&own)["end_reason"], w.live(), w.naps().len()), (&"lease".into(), [shared].into(), 1));
}

#[test]
fn the_strip_puts_this_workspace_first_and_follows_the_active_thread() {
    let w = World::new();
    w.idle(&format!("--thread theme --cwd {}", w.workspace("blog").display()));
    let [fix, _] = ["fix", "search"].map(|thread| w.idle(&format!("--thread {thread}")));
    w.ok("thread new fix --title 'Fix checkout'");
    w.ok("thread activate fix");
    assert_eq!(w.ok("tabs"), "shop [Fix checkout] [search]  |  blog [theme]  +");
    assert_eq!(w.ok("tabs --thread search --width 24"), "shop [search]  ▾2  +");
    let tab = w.json("tabs")["groups"][0]["tabs"][0].take();
    assert_eq!((&tab["terminal_id"], &tab["active"]), (&fix.into(), &true.into()));
}

#[test]
fn the_ui_switches_types_opens_pauses_and_asks_before_it_stops() {
    let w = World::new();
    let [first, second] =
        ["one", "two"].map(|thread| w.sh(&format!("--thread {thread}"), &format!("echo screen-{thread}; {ECHOER}")));
    let mut ui = w.window("ui", 120, 24);
    ui.shows("screen-two");
    ui.press("\x1b[<0;7;1M\x1b[<0;7;1m");
    ui.shows("screen-one");
    ui.press("hello\r");
    ui.shows("got-hello");
    // At once, so that the pause ends while the stop is about to ask.
    ui.press("\x1dz\x1dx");
    ui.shows("Stop 1 terminal?");
    ui.shows("of one in ~/shop");
    w.reaches(&first, "paused");
    ui.press("y");
    w.reaches(&first, "stopped");
    ui.press("\x1dc");
    until("a new shell", || {
        ui.read(Duration::ZERO);
        w.ok("ls -q --thread one").len() == 6
    });
    ui.press("echo last' 'words; exit 4\r");
    ui.shows("exited (4)  ↳");
    ui.press("\x1dd");
    ui.shows("\x1b[?1049l");
    assert_eq!((ui.process.code(), ui.is_raw(), w.state(&second)), (0, false, "running".into()));
}
