//! Typing, and the screen.

use std::io::Write;

use serde_json::json;

use crate::harness::*;

#[test]
fn a_line_that_the_tty_would_cut_is_refused_whole() {
    let w = World::new();
    let id = w.sh("--ready-text ready", "stty -echo; echo ready; wc -c");
    assert!(w.fails(6, &format!("send {id} {} --enter", "y".repeat(10_000))).contains("canonical mode"));
    w.ok(&format!("send {id} {}", "y".repeat(4000)));
    w.fails(6, &format!("send {id} {}", "y".repeat(96)));
    w.fails(2, &format!("send {id} text --key Nope"));
    assert_eq!(w.json(&format!("send {id} {} --eof", "y".repeat(95))), json!({"written_bytes": 97}));
    w.printed(&id, "4095");
}

#[test]
fn a_reader_gets_every_byte_and_a_program_that_never_reads_blocks_only_its_sender() {
    let w = World::new();
    let [reader, deaf] = ["head -c 2000000 | cksum", "$D/nap 600"]
        .map(|it| w.sh("--ready-text ready", &format!("stty raw -echo; echo ready; {it}")));
    w.write("input", (0..2_000_000).map(|at: u32| (at % 251) as u8).collect::<Vec<_>>());
    assert_eq!(w.shell(&format!("termctl send {reader} < $D/input")).code, 0);
    w.printed(&reader, w.shell("cksum < $D/input").out.trim());

    let input = std::fs::File::open(w.dir.join("input")).unwrap();
    let mut sender = Background(
        w.command(&format!("send {deaf}")).stdin(input).stderr(std::process::Stdio::null()).spawn().unwrap(),
    );
    assert!(sender.is_waiting());
    w.ok(&format!("stop {deaf}"));
    assert_eq!(sender.code(), 6);
}

#[test]
fn ctrl_z_with_no_shell_above_does_not_leave_the_command_stuck() {
    let w = World::new();
    let id = w.ok("run -- cat");
    w.ok(&format!("send {id} --key C-z"));
    w.ok(&format!("send {id} alive --enter"));
    w.printed(&id, "alive\nalive");
    w.ok(&format!("send {id} --key C-c"));
    w.exits(130, &format!("wait {id}"));
}

#[test]
fn a_query_gets_exactly_one_answer_however_many_are_attached() {
    let w = World::new();
    for clients in [0, 1, 3] {
        let script = r"stty raw -echo; echo ready; until [ -e $D/go ]; do sleep .02; done; printf '\033[5;9H\033['; sleep .1; printf '6n\033[casked'; cat > $D/answers";
        w.shell("rm -f $D/go $D/answers");
        let id = w.sh("--ready-text ready", script);
        let mut windows: Vec<_> = (0..clients).map(|_| w.window(&format!("attach {id}"), 80, 24)).collect();
        windows.iter_mut().for_each(|window| window.shows("ready"));
        w.write("go", "");
        until("the answers", || w.read("answers").ends_with('c'));
        w.crash();
        windows.push(w.window(&format!("attach {id}"), 80, 24));
        windows.iter_mut().for_each(|window| window.shows("asked"));
        nothing_happens();
        assert_eq!(w.read("answers"), "\x1b[5;9R\x1b[?62;22c");
        assert!(windows.iter().all(|window| !window.text().contains("[6n") && !window.text().contains("\x1b[c")));
        w.ok(&format!("stop {id}"));
    }
}

#[test]
fn the_screen_is_rebuilt_with_its_sizes_and_modes_from_a_trimmed_log() {
    let w = World::with_config("log_limit = \"128KiB\"");
    let script = r"printf '\033[?1049h\033[?1h'; read go; for n in $(seq 8); do yes | head -c 40000; sleep .05; done; printf '\033[2J\033[99;99H\033[D日\033[H'; echo done; cat -v";
    let id = w.sh("", script);
    until("the modes to be seen", || w.json(&format!("logs {id} --raw"))["next_offset"] != 0);
    w.ok(&format!("resize {id} 40x10"));
    w.ok(&format!("send {id} '' --enter"));
    w.printed(&id, "done");
    assert_eq!(w.json("daemon status")["screen_models"], 1);
    w.crash();
    let screen = w.json(&format!("screen {id}"));
    assert_eq!((&screen["lines"][0], &screen["lines"][9]), (&json!("done"), &json!(format!("{:38}日", ""))));
    assert_eq!((&screen["cursor_row"], &screen["cursor_col"]), (&json!(1), &json!(0)));
    let mut window = w.window(&format!("attach {id} --read-only"), 80, 24);
    for mode in ["\x1b[?1049h", "\x1b[?1h"] {
        window.shows(mode);
    }
}

#[test]
fn run_attach_passes_input_output_and_status_through_pipes() {
    let w = World::new();
    let mut run = w.background("run --attach -- sh -c 'wc -l; exit 3'");
    run.0.stdin.take().unwrap().write_all(b"a\nb\n").unwrap();
    assert!(run.code() == 3 && run.output().ends_with("2\r\n"));
    w.fails(127, "run --attach -- no-such-program");
    w.fails(125, "run --attach --cwd $D/nowhere -- true");
}

#[test]
fn an_unfinished_line_is_still_counted_after_a_restart() {
    let w = World::new();
    let (id, half) = (w.sh("--ready-text ready", "stty -echo; echo ready; head -1 | wc -c"), "x".repeat(3000));
    w.ok(&format!("send {id} {half}"));
    w.crash();
    w.fails(6, &format!("send {id} {half} --enter"));
    w.ok(&format!("send {id} '' --enter"));
    w.printed(&id, "3001");
}
