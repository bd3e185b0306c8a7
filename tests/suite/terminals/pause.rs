//! Freezing and thawing, tokens, and starts during a pause.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::*;
use crate::{SLOW_SERVER, hopper};

#[test]
fn a_paused_tree_writes_nothing_and_ends_as_if_never_paused() {
    let w = World::new();
    for it in ["root", "child --parent root"] {
        w.ok(&format!("thread new {it}"));
    }
    let work = |name: &str| {
        format!(
            "setsid -w sh -c 'for n in $(seq 150); do echo $n | cksum | tee -a $D/{name}; sleep .002; done' | cat; exit 4"
        )
    };
    let (paused, control) = (w.sh("--thread child", &work("paused")), w.sh("", &work("control")));
    for round in 0..12 {
        let token = w.ok("pause --thread root");
        let before = w.read("paused");
        if round % 4 == 0 {
            nothing_happens();
        }
        assert_eq!(w.read("paused"), before);
        w.ok(&format!("resume {token}"));
    }
    let [paused, control] =
        [paused, control].map(|id| (w.exits(4, &format!("wait {id}")).code, w.ok(&format!("logs {id}"))));
    assert!(paused == control && paused.1.lines().count() == 150 && w.read("paused") == w.read("control"));
}

#[test]
fn a_process_that_keeps_forking_a_successor_is_held() {
    let w = World::new();
    let id = hopper(&w);
    for _ in 0..if w.containment() == "scan" { 3 } else { 25 } {
        let hops = w.read("hops").len();
        until("more hops", || w.read("hops").len() > hops);
        let token = w.ok(&format!("pause {id}"));
        let hops = w.read("hops");
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert_eq!(w.read("hops").len(), hops.len());
        w.ok(&format!("resume {token}"));
    }
}

#[test]
fn job_control_comes_through_pauses_and_a_crash() {
    let w = World::new();
    let id = w.ok("run -- bash --norc -i");
    w.ok(&format!("send {id} --enter '$D/nap 600'"));
    let suspended = w.until_naps(1)[0].pid;
    w.ok(&format!("send {id} --key C-z"));
    w.printed(&id, "Stopped");
    w.ok(&format!("send {id} --enter '$D/nap 601'"));
    let foreground = w.until_naps(2).iter().find(|nap| nap.pid != suspended).unwrap().pid;
    for round in 0..10 {
        let token = w.ok(&format!("pause {id}"));
        assert!(procs::is_frozen(foreground));
        if round == 5 {
            w.crash();
        }
        w.ok(&format!("resume {token}"));
    }
    nothing_happens();
    let [suspended, foreground] = [suspended, foreground].map(|pid| procs::look(pid).unwrap());
    assert_eq!((suspended.state, foreground.state, foreground.in_foreground), ('T', 'S', true));
    assert_eq!(w.ok(&format!("logs {id}")).matches("Stopped").count(), 1);
}

#[test]
fn work_resumes_only_after_the_last_token() {
    let w = World::new();
    let id = w.idle("--thread t");
    let (pid, [first, second, third]) =
        (w.pid(&id), ["--thread t", "--thread t", "--workspace ."].map(|it| w.ok(&format!("pause {it}"))));
    w.fails(4, "resume --thread t");
    w.fails(3, "resume p-nosuch");
    w.fails(3, "pause --thread nosuch");
    w.fails(6, &format!("send {id} x"));
    for _ in 0..2 {
        assert_eq!(each(&w.json(&format!("resume {first}"))["remaining"], "token"), [&*second, &*third]);
    }
    w.ok("resume --thread t");
    assert!(procs::is_frozen(pid));
    assert_eq!(w.json("resume --all --force"), json!({"resumed_terminal_ids": [id], "remaining": []}));
    assert!(!procs::is_frozen(pid));
}

#[test]
fn starts_and_restarts_in_a_paused_scope_are_held_and_start_in_order() {
    let w = World::new();
    w.ok("thread new root");
    let token = w.ok("pause --thread root");
    w.ok("thread new late --parent root");
    let held = w.exits(0, "run --thread late -- touch $D/doomed");
    assert!(held.err.contains("is held") && held.err.contains(&token));
    let ids: Vec<_> = (0..5).map(|_| w.idle("--thread late")).collect();
    w.fails(6, "run --thread late --no-queue -- true");
    w.ok(&format!("stop {}", held.out));
    assert_eq!(w.workload(), []);
    assert_eq!(w.json(&format!("resume {token}"))["resumed_terminal_ids"], json!(ids));
    assert!(
        ids.iter().map(|id| text(&w.terminal(id)["started_at"])).is_sorted() && w.naps().len() == 5 && !w.has("doomed")
    );

    w.ok(&format!("pause {}", ids[0]));
    let successor = w.ok(&format!("restart {}", ids[0]));
    assert_eq!(w.state(&successor), "held");
    w.ok(&format!("resume {successor}"));
    assert_eq!(w.state(&successor), "running");
}

#[test]
fn a_thread_that_gets_a_paused_parent_is_frozen_and_a_cycle_is_refused() {
    let w = World::new();
    w.ok("thread new root");
    w.ok("pause --thread root");
    let pid = w.pid(&w.idle("--thread stray"));
    w.ok("thread new stray --parent root");
    assert!(procs::is_frozen(pid));
    assert!(w.fails(6, "thread new root --parent stray --title changed").contains("own ancestor"));
    w.ok("thread new other");
    w.fails(6, "thread new stray --parent other");
    assert_eq!(w.json("thread show root")["thread"]["title"], json!(null));
}

#[test]
fn a_stop_overrides_a_pause_and_the_handler_runs() {
    let w = World::new();
    let id = w.sh("--ready-text ready", &format!("{SLOW_SERVER}; true"));
    w.ok("pause --all");
    assert_eq!(w.json(&format!("stop {id} --grace 50s"))["outcomes"][0]["result"], "graceful");
    assert!(w.has("clean"));
}

#[test]
fn a_tied_pause_ends_with_its_holder_and_a_plain_one_stays() {
    let w = World::new();
    let (id, owner) = (w.idle(""), w.bystander());
    let pid = w.pid(&id);
    assert!(w.exits(9, &format!("pause {id} -- sh -c 'termctl ls; exit 9'")).out.contains("paused"));
    w.fails(127, &format!("pause {id} -- no-such-program"));
    assert!(!procs::is_frozen(pid));

    let holder = w.background(&format!("pause {id} -- cat"));
    w.reaches(&id, "paused");
    w.fails(6, &format!("resume {id}"));
    w.ok(&format!("pause --all --owner-pid {}", owner.0.id()));
    w.ok("pause --all --ttl 100ms");
    let plain = w.ok("pause --workspace . --reason 'plan review'");
    w.crash();
    assert!(w.ok("pauses").contains("plan review"));
    drop(owner);
    until("only the held and the plain", || each(&w.json("pauses")["pauses"], "token").len() == 2);
    drop(holder);
    until("only the plain", || each(&w.json("pauses")["pauses"], "token") == [&*plain]);
    assert!(procs::is_frozen(pid));
}

#[test]
fn the_gate_holds_descendants_across_a_restart_and_counts_who_has_arrived() {
    let w = World::new();
    for it in ["root", "child --parent root", "fork --forked-from root"] {
        w.ok(&format!("thread new {it}"));
    }
    w.ok("turn begin --thread child go");
    let paused = w.json("pause --thread root --reason review");
    assert_eq!((&paused["thread_ids"], &paused["working_thread_ids"]), (&json!(["root", "child"]), &json!(["child"])));
    for thread in ["fork", "unknown"] {
        w.ok(&format!("gate --thread {thread}"));
    }
    assert!(w.fails(124, "gate --thread child --timeout 50ms").contains("review"));
    w.exits(124, "pause --thread root --wait 50ms");

    let (mut waiter, mut beginner) =
        (w.background("gate --thread child"), w.background("turn begin --thread root next"));
    assert_eq!(w.json("pause --thread root --wait 50s")["working_thread_ids"], json!([]));
    w.ok("daemon restart");
    assert!(waiter.is_waiting() && beginner.is_waiting());
    w.ok("resume --thread root --force");
    assert_eq!((waiter.code(), beginner.code()), (0, 0));
    w.ok("pause --workspace .");
    w.fails(124, "gate --thread unknown --timeout 50ms");
}

#[test]
fn termds_own_timeouts_stand_still_while_paused() {
    let w = World::new();
    let token = w.ok("pause --all");
    let mut readiness = w.background("run --name late --ready-text never --ready-timeout 100ms -- $D/nap 600");
    assert!(readiness.is_waiting());
    w.ok(&format!("resume {token}"));
    assert_eq!(readiness.code(), 124);

    let id = w.idle("--timeout 3s");
    let token = w.ok(&format!("pause {id}"));
    w.crash();
    std::thread::sleep(std::time::Duration::from_millis(3200));
    assert_eq!(w.state(&id), "paused");
    w.ok(&format!("resume {token}"));
    w.reaches(&id, "stopped");
    assert_eq!(w.terminal(&id)["end_reason"], "timeout");
}

#[test]
fn what_somebody_else_continues_is_frozen_again() {
    let w = World::new();
    let command = w.pid(&w.sh("", "$D/nap 600; true"));
    let child = w.until_naps(1)[0].pid;
    w.ok("pause --all");
    procs::signal(child, Signal::SIGCONT);
    w.ok("pause --all");
    assert!(procs::is_frozen(child));
    procs::signal(command, Signal::SIGCONT);
    until("the command to be frozen again", || procs::is_frozen(command));
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_a_tracer_holds_for_a_moment_is_frozen_and_thawed() {
    use nix::sys::{ptrace, wait};
    let w = World::new();
    let id = w.idle("");
    let pid = w.until_naps(1)[0].pid;
    let traced = nix::unistd::Pid::from_raw(pid);
    if ptrace::seize(traced, ptrace::Options::empty()).is_err() {
        return crate::skip("this user may not trace a process");
    }
    ptrace::interrupt(traced).unwrap();
    wait::waitpid(traced, None).unwrap();
    let token = w.ok(&format!("pause {id}"));
    ptrace::detach(traced, None).unwrap();
    until("the process to be frozen", || procs::is_frozen(pid));
    w.ok(&format!("resume {token}"));
    assert!(!procs::is_frozen(pid));
}

#[test]
fn a_pause_holds_when_the_keeper_is_killed() {
    let w = World::new();
    let id = w.sh("", "trap '' HUP; exec $D/nap 600");
    let nap = w.until_naps(1).remove(0);
    let token = w.ok(&format!("pause {id}"));
    procs::signal(nap.parent, Signal::SIGKILL);
    until("the keeper to be gone", || procs::is_gone(nap.parent));
    until("the command to be frozen again", || procs::is_frozen(nap.pid));
    w.ok(&format!("resume {token}"));
    assert!(!procs::is_frozen(nap.pid) && w.state(&id) == "lingering");
}

#[test]
fn a_timeout_runs_again_for_what_a_stop_spares_of_a_paused_terminal() {
    let w = World::new();
    let id =
        w.sh("--timeout 6s", "trap 'while [ ! -e $D/go ]; do sleep 0.1; done; exit' TERM; setsid $D/nap 600 & wait");
    w.until_naps(1);
    let token = w.ok(&format!("pause {id}"));
    w.ok(&format!("stop {id} --spare nap --no-wait"));
    w.ok(&format!("resume {token}"));
    w.write("go", "");
    w.until_naps(0);
}

#[test]
fn a_pause_that_would_freeze_its_own_holder_is_refused() {
    let w = World::new();
    let id = w.sh("", "termctl pause $TERMD_TERMINAL -- true");
    w.exits(125, &format!("wait {id}"));
    w.printed(&id, "would be frozen with it");
    let inside = w.pid(&w.idle("--thread t"));
    assert!(w.fails(6, &format!("pause --thread t --owner-pid {inside}")).contains("would be frozen with it"));
}

#[test]
fn a_caller_does_not_freeze_itself() {
    let w = World::new();
    let sibling = w.pid(&w.idle("--thread t"));
    let caller = w.sh("--thread t", "termctl pause --thread t");
    w.ok(&format!("wait {caller}"));
    assert!(procs::is_frozen(sibling));
    assert_eq!(w.json("pauses")["pauses"][0]["skipped_terminal_ids"], json!([caller]));
}

#[test]
fn a_command_that_somebody_else_stopped_is_suspended_and_stays_so() {
    let w = World::new();
    let id = w.idle("");
    procs::signal(w.pid(&id), Signal::SIGSTOP);
    w.reaches(&id, "suspended");
    w.ok(&format!("resume {}", w.ok("pause --all")));
    assert_eq!((w.state(&id), w.naps()[0].state), ("suspended".into(), 'T'));
    w.ok(&format!("signal {id} CONT"));
    w.reaches(&id, "running");
}
