//! A shell or a TUI works in termd as it does in a window of its own.

use nix::sys::signal::Signal;

use crate::harness::window::Window;
use crate::harness::*;

/// The last of the questions that a window is asked.
const ASKED: &str = "\x1b[0c";
const CAPABLE: &str = "\x1b]11;rgb:ffff/fafa/f0f0\x07\x1b[?0u\x1b[?62;22c";
/// Writes each read of raw input to `$D/reads` as a line, with `E` for an escape and `R` for a carriage return.
const READER: &str = r#"stty raw -echo; echo ready; exec perl -e 'while (sysread STDIN, $_, 9999) { tr/\e\r\n\a/ERNB/; open F, ">>$ENV{D}/reads"; print F "$_\n"; close F }'"#;

fn capable_window(w: &World, line: &str) -> Window {
    let mut window = w.window(line, 80, 24);
    window.shows(ASKED);
    window.press(CAPABLE);
    window
}

#[track_caller]
fn reads(w: &World, wanted: &str) {
    until(&format!("the program to read {wanted:?}"), || w.read("reads").replace('\n', "") == wanted);
}

#[test]
fn an_attach_restores_history_in_colour_the_title_and_the_folder() {
    let w = World::new();
    let script = r"printf '\033]0;my title\007\033]7;file:///srv\007\033[31mred\033[m\n'; seq 500; echo last; cat";
    let id = w.sh("--ready-text last", script);
    let mut window = w.window(&format!("attach {id}"), 80, 24);
    ["31mred", "\n250\r", "my title", "]7;file:///srv", "last"].iter().for_each(|text| window.shows(text));
    let mut short = w.window(&format!("attach {id} --history 10"), 80, 24);
    short.shows("last");
    assert!(short.text().contains("470") && !short.text().contains("460"), "{}", short.text());
    assert_eq!(w.terminal(&id)["title"], "my title");
    w.fails(2, &format!("attach {id} --history 10001"));
}

#[test]
fn questions_are_answered_once_and_in_order_from_the_latest_window() {
    let w = World::new();
    let ask = r"stty raw -echo; printf '\033]11;?\007\033[5n\033[>1u\033[?u'";
    let mut window =
        capable_window(&w, &format!("run --attach --name tui -- sh -c {}", quote(&format!("{ask}; {READER}"))));
    reads(&w, "E]11;rgb:ffff/fafa/f0f0BE[0nE[?1u");
    window.shows("\x1b[>1u");
    let mut second = capable_window(&w, "attach tui");
    second.press("\x1b[13;2u");
    reads(&w, "E]11;rgb:ffff/fafa/f0f0BE[0nE[?1uE[13;2u");
    window.press("\x1b[93;5u\x1b[93;5:3u\x1b[100u");
    window.shows("detached");
    assert_eq!((window.process.code(), w.state("tui")), (0, "running".into()));
}

#[test]
fn with_no_window_a_question_about_colours_gets_no_answer() {
    let w = World::new();
    w.sh("", &format!(r"stty raw -echo; printf '\033]11;?\007\033[?u\033[5n'; {READER}"));
    reads(&w, "E[0n");
}

#[test]
fn leaving_undoes_the_modes_of_modern_terminals() {
    let w = World::new();
    let id = w.sh("--ready-text on", r"printf '\033[?2031h\033[?2048h\033[?1016h\033[>1uon'; cat");
    let mut window = capable_window(&w, &format!("attach {id}"));
    window.shows("on");
    window.press("\x1b[?9001h\r");
    window.shows("\x1b[?9001h");
    procs::signal(window.process.0.id() as i32, Signal::SIGTERM);
    window.seen.clear();
    ["?9001l", "?2031l", "?2048l", "?1016l", "\x1b[23;0t"].iter().for_each(|mode| window.shows(mode));
}

#[test]
fn a_terminal_cannot_be_attached_to_itself_even_in_a_ring() {
    let w = World::new();
    let own = w.sh("", "termctl attach $TERMD_TERMINAL");
    w.exits(6, &format!("wait {own}"));
    w.sh("--name a", "until [ -e $D/go ]; do sleep 0.02; done; termctl attach b; echo $? >$D/code");
    w.sh("--name b", "termctl attach a");
    until("b to show a", || w.terminal("a")["viewer_pids"].as_array().unwrap().len() == 1);
    w.write("go", "");
    until("the ring to be refused", || w.read("code") == "6\n");
}

#[test]
fn an_editors_tab_gives_the_program_every_key_and_says_nothing() {
    let w = World::new();
    let mut window =
        w.window(&format!("run --attach --no-detach-key --quiet --name tab -- sh -c {}", quote(READER)), 80, 24);
    window.shows("ready");
    window.press("\x1dd");
    reads(&w, "\x1dd");
    w.ok("stop tab");
    assert_eq!(window.process.code(), 143);
    while window.read(std::time::Duration::ZERO) {}
    assert!(!window.text().contains("termctl"), "{}", window.text());
}

#[test]
fn a_paste_cannot_end_itself_and_its_enter_comes_apart() {
    let w = World::new();
    let id = w.sh("--ready-text ready", &format!(r"printf '\033[?2004h'; {READER}"));
    w.ok(&format!("send {id} --paste --enter 'a\x1b[20\x1b[201~1~b'"));
    until("the Enter", || w.read("reads").ends_with("\nR\n"));
    let read = w.read("reads");
    assert!(
        read.starts_with("E[200~a") && read.ends_with("bE[201~\nR\n") && read.matches("E[201~").count() == 1,
        "{read}"
    );
}

#[test]
fn a_command_inherits_no_size_and_no_dumb_terminal() {
    let w = World::new();
    let run = |flags| {
        w.shell(&format!(
            "COLUMNS=5 LINES=5 TERM=dumb termctl run --attach {flags} -- sh -c 'printenv COLUMNS LINES TERM'"
        ))
        .out
    };
    assert_eq!(run(""), "xterm-256color\r\n");
    assert_eq!(run("--env LINES=7 --env TERM=dumb"), "7\r\ndumb\r\n");
}

#[test]
fn logs_show_a_redrawn_line_once_and_a_wait_still_sees_what_was_erased() {
    let w = World::new();
    let id =
        w.sh("", r"echo start; for n in 1 2 3; do printf 'a %s\nb %s\n\033[2A' $n $n; done; printf '\033[Jdone\n'");
    w.ok(&format!("wait {id}"));
    assert_eq!(w.ok(&format!("logs {id}")), "start\ndone");
    assert_eq!(w.ok(&format!("logs {id} --tail 2")), "start\ndone");
    w.ok(&format!("wait {id} --text 'b 2'"));
    w.ok(&format!("wait {} --text '^READY$'", w.sh("", r"printf 'READY\r\033[Kdone\n'")));
}

#[test]
fn a_scrolling_region_stays_ended_by_a_resize_that_the_log_has_lost() {
    let w = World::new();
    let script = r"printf '\033[1;10r'; seq 100000; echo set; read _; seq 800000; echo done; cat";
    let id = w.sh("--size 80x10 --ready-text set", script);
    w.ok(&format!("resize {id} 80x40"));
    w.ok(&format!("send {id} --enter"));
    w.printed(&id, "done");
    assert_eq!(w.ok(&format!("screen {id}")).lines().count(), 39);
}

#[test]
fn a_soft_reset_gives_the_cursor_keys_their_usual_encoding_back() {
    let w = World::new();
    let id = w.sh("--ready-text ready", r"stty raw -echo; printf '\033[?1h\033[!pready'; head -c 3 >$D/key");
    w.ok(&format!("send {id} --key Up"));
    w.ok(&format!("wait {id}"));
    assert_eq!(w.read("key"), "\x1b[A");
}

#[test]
fn shells_are_told_apart_by_title_job_and_folder() {
    let w = World::new();
    let [titled, busy, moved] = [(); 3].map(|()| w.ok("run --ready-text '[#$] ' -- bash --norc"));
    w.ok(&format!(r#"send {titled} "printf '\033]2;de\302\233ploy\007'" --enter"#));
    w.ok(&format!("send {busy} '$D/nap 600' --enter"));
    w.ok(&format!("send {moved} 'cd /usr' --enter"));
    until("three labels", || w.ok("tabs").replace('\u{fffd}', "") == "shop [deploy] [nap 600] [bash usr]  +");
    assert!(text(&w.terminal(&busy)["foreground"]).ends_with("nap 600"));
    assert_eq!(w.terminal(&moved)["current_cwd"], "/usr");
}

#[test]
fn the_ui_scrolls_back_and_passes_on_only_new_clipboard_writes() {
    let w = World::new();
    let copy = |text| format!(r"printf '\033]52;c;{text}\007'");
    w.sh("--ready-text 100", &format!("{}; seq -f line-%g. 100; read _; {}; cat", copy("b2xk"), copy("bmV3")));
    let mut ui = capable_window(&w, "ui");
    ui.shows("line-100.");
    assert!(!ui.text().contains("line-65."));
    ui.press("\x1d\x1b[5~");
    ui.shows("line-65.");
    ui.press(&"\x1b[<64;5;5M".repeat(30));
    ui.shows("line-1.");
    ui.press("\r");
    ui.shows("\x1b]52;c;bmV3");
    assert!(!ui.text().contains("b2xk"));
}
