//! `termctl top`, and the figures that it shares with `ls --long`.

use std::time::Duration;

use serde_json::{Value, json};

use super::wire::*;
use crate::harness::agent::{Agent, Kind};
use crate::harness::window::Window;
use crate::harness::*;
use crate::{LISTENER, isolated};

/// Four processes that share 100 MiB.
const POOL: &str = r#"perl -e '$|=1; $x = "x"; $x x= 100 << 20; fork; fork; print "up\n"; sleep 600'"#;

fn row(board: &Value, list: &str, id: &str) -> Value {
    board[list].as_array().unwrap().iter().find(|row| row["id"] == id).unwrap().clone()
}

fn mebibytes(row: &Value) -> u64 {
    row["memory_bytes"].as_u64().unwrap() >> 20
}

/// What `top` shows, in a terminal of termd's own with that name.
fn screen_has(w: &World, wanted: &str) {
    until(wanted, || w.ok("screen top").contains(wanted));
}

fn drain_until(window: &mut Window, what: &str, mut fact: impl FnMut() -> bool) {
    until(what, || {
        window.read(Duration::ZERO);
        fact()
    });
}

#[test]
fn shared_pages_count_once_and_a_chat_has_its_subagents_cost() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.subagent = Some("sub".into());
        agent.background(POOL);
        let entry = until_some("the entry", || w.live().pop_first());
        w.printed(&entry, "up\nup\nup\nup");
        let pool = w.processes().into_iter().filter(|process| procs::command_line(process.pid).starts_with("perl -e"));
        let by_kernel = pool.map(|process| procs::kib(process.pid, "smaps_rollup", "Pss")).sum::<u64>() >> 10;
        assert!((100..130).contains(&by_kernel), "{by_kernel}");

        let (board, listed) = (w.json("top --once"), w.json("ls --long"));
        let rows = [(&listed, "terminals", &*entry), (&board, "terminals", &entry), (&board, "threads", "sub")];
        for (reply, list, id) in rows {
            assert!(mebibytes(&row(reply, list, id)).abs_diff(by_kernel) <= 3, "{reply}");
        }
        let bytes = |id| row(&board, "threads", id)["memory_bytes"].as_u64().unwrap();
        assert!(bytes("chat") > bytes("sub") && bytes("chat") < bytes("sub") + (20 << 20), "{board}");
    });
}

#[test]
fn children_that_have_exited_count_as_cpu_use() {
    let w = World::new();
    let (build, idle) = (w.sh("", "while :; do perl -e '1 for 1..100000'; done"), w.idle(""));
    let cpu = |id: &str| row(&w.json("ls --long"), "terminals", id)["cpu_percent"].as_f64().unwrap();
    until("the build to show", || cpu(&build) > 5.0);
    until("the other to rest", || cpu(&idle) == 0.0);
}

#[test]
fn an_agent_that_no_hook_has_reported_is_shown_with_its_ports_and_left_alone() {
    isolated(|w| {
        w.write("listen", LISTENER);
        w.shell("cp $(command -v perl) $D/claude");
        let mut command = w.program(w.dir.join("claude").to_str().unwrap());
        let script = format!("system 'sh {0}/listen >{0}/port'", w.dir.display());
        let agent = Background(command.args(["-e", &script]).spawn().unwrap());
        let port: u16 = until_some("the port", || w.read("port").strip_prefix("port ")?.trim().parse().ok());
        let board = w.json("top --once");
        let facts = ["agent", "pid", "ports"].map(|key| board["unmanaged"][0][key].clone());
        assert_eq!((json!(facts), &board["terminals"]), (json!(["claude", agent.0.id(), [port]]), &json!([])));
        assert!(w.ok("top").contains("termctl integrate claude"));
        w.ok("stop --all");
        assert!(std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    });
}

#[test]
fn its_keys_answer_a_prompt_and_stop_just_the_selected_server() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Codex, "chat");
        agent.background("exec $D/nap 601");
        agent.background("exec $D/nap 602");
        w.until_naps(2);
        w.ok("thread new asker --title Asker");
        w.ok("run --name top --size 120x30 -- termctl top");
        screen_has(&w, "nap 602");

        let mut asker = w.background("ask --thread asker 'Ship it?'");
        screen_has(&w, "Needs you");
        w.ok("send top '/Asker\ra'");
        screen_has(&w, "asks:");
        w.ok("send top 'yes\r'");
        assert_eq!(asker.output().trim(), "yes");

        w.ok("send top --key Escape");
        screen_has(&w, "nap 602");
        w.ok("send top '/nap 602\rx'");
        screen_has(&w, "Stop 1 terminal? That frees");
        assert_eq!(w.naps().len(), 2);
        w.ok("send top y");
        assert!(procs::command_line(w.until_naps(1)[0].pid).contains("601"));
        screen_has(&w, "stopped");
    });
}

#[test]
fn it_opens_a_terminal_rides_out_a_crash_and_gives_the_window_back() {
    isolated(|w| {
        claude(&w, "UserPromptSubmit", json!({"prompt": "Title \u{1b}]0;pwned\u{7}"}));
        w.sh("--name echoer", "while read line; do echo $line >$D/typed; done");
        let mut top = w.window("top --interval 100ms", 100, 24);
        top.shows("echoer");
        top.press("/echoer\r\r");
        top.shows("\x1b[?1049l");
        drain_until(&mut top, "the attachment", || w.terminal("echoer")["viewer_pids"] != json!([]));
        top.press("hello\r");
        drain_until(&mut top, "the keys", || w.read("typed") == "hello\n");
        assert!(!top.text().contains("\x1b]0;pwned"));
        top.seen.clear();
        top.press("\x1dd");
        top.shows("MEMORY");

        top.press("\x1b");
        w.crash();
        w.idle("--name ZZZZZZ");
        top.shows("ZZZZZZ");
        top.seen.clear();
        procs::signal(top.process.0.id() as i32, nix::sys::signal::Signal::SIGTERM);
        top.shows("\x1b[?1049l");
        assert_eq!((top.process.code(), top.is_raw()), (143, false));
        assert!(top.text().contains("\x1b[?1000l") && top.text().contains("\x1b[?25h"), "{:?}", top.text());
    });
}
