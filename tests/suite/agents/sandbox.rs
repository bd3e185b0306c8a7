//! Callers in other pid namespaces: the guard, and pids.

use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::{LISTENER, isolated};

const SANDBOX: &str = "unshare --pid --fork";

#[test]
fn a_sandboxed_command_only_reads_and_stops_its_own_threads_terminals() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Codex, "chat");
        w.idle("--name mine --thread chat");
        w.idle("--name theirs --thread other");
        for (status, line) in [
            (6, "termctl run -- true"),
            (6, "env -i TERMD_HOME=$TERMD_HOME $(command -v termctl) run -- true"),
            (6, "termctl send mine x"),
            (6, "termctl restart mine"),
            (6, "termctl pause mine"),
            (6, "termctl set theirs --thread chat"),
            (6, "termctl prune"),
            (6, "termctl daemon stop"),
            (6, "termctl stop --all"),
            (6, "env CODEX_THREAD_ID=other termctl stop theirs"),
            (0, "termctl ls"),
            (0, "termctl logs theirs"),
            (0, "termctl wait theirs --idle 1ms"),
            (0, "termctl stop mine"),
        ] {
            assert_eq!(agent.foreground(&format!("{SANDBOX} {line} 2>> $D/errors")), status, "{line}");
        }
        assert!(w.read("errors").contains("MCP tools"));
        assert_eq!([w.state("mine"), w.state("theirs")], ["stopped", "running"]);
        assert_eq!(
            (agent.foreground("termctl run -- true"), w.shell(&format!("{SANDBOX} termctl run -- true")).code),
            (0, 0)
        );

        w.write("state/config.toml", "allow_sandboxed = true");
        w.ok("daemon restart");
        assert_eq!(agent.foreground(&format!("{SANDBOX} termctl run -- true")), 0);
    });
}

#[test]
fn after_clear_a_session_may_still_stop_what_the_last_one_started() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "first");
        w.idle("--name web --thread first");
        for (session, source, status) in [("second", "clear", 0), ("unrelated", "startup", 6)] {
            agent.session = session.into();
            agent.begin_session(source);
            assert_eq!(agent.foreground(&format!("{SANDBOX} termctl stop web")), status, "{session}");
        }
    });
}

#[test]
fn a_port_in_a_sandboxs_own_network_is_listed() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.background(&format!("{SANDBOX} --net {}", LISTENER.replace("127.0.0.1", "0.0.0.0")));
        let (id, port) = until_some("the port", || {
            let entry = w.json("ls")["terminals"][0].take();
            Some((entry["id"].as_str()?.to_owned(), entry["ports"][0].as_u64()?))
        });
        w.printed(&id, &format!("port {port}"));
        w.ok(&format!("stop {id} --grace 200ms"));
        assert_eq!(w.workload().len(), 1);
    });
}

#[test]
fn a_pid_of_another_namespace_is_translated_or_refused() {
    isolated(|w| {
        let bystander = w.bystander();
        w.ok("daemon start");
        let script = format!(
            "termctl kill-tree {}; echo $?; $D/nap 600 & termctl run --name owned --owner-pid $! -- sleep 600 >/dev/null; \
             termctl kill-tree $! >/dev/null; wait $!; echo $?",
            bystander.0.id()
        );
        assert_eq!(w.shell(&format!("{SANDBOX} sh -c {}", quote(&script))).out, "3\n143\n");
        assert!(procs::look(bystander.0.id() as i32).is_some());
        w.reaches("owned", "stopped");
    });
}
