//! The commands that agents run with their own shell tool.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::entries::{entries, frozen_naps, id};
use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::{COUNTER, LISTENER, isolated};

#[test]
fn an_entry_that_was_listed_during_its_call_has_its_servers_pid_afterwards() {
    isolated(|w| {
        w.shell("mkfifo $D/go");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.background("$D/nap 600 & read line < $D/go");
        let nap = w.until_naps(1)[0].pid;
        // By then termd no longer looks at the shell at each survey. The agent never reaps it.
        std::thread::sleep(std::time::Duration::from_millis(1100));
        assert_ne!(entries(&w, 1)[0]["pid"], nap);
        w.shell("echo > $D/go");
        until("the server's pid", || entries(&w, 1)[0]["pid"] == nap);
    });
}

#[test]
fn each_command_is_one_entry_of_its_thread_and_is_stopped_alone() {
    isolated(|w| {
        for kind in [Kind::Codex, Kind::Claude] {
            let session = if kind == Kind::Codex { "one" } else { "two" };
            let mut agent = Agent::start(&w, kind, session);
            agent.background(&format!("{LISTENER}; true"));
            agent.subagent = Some(format!("sub-{session}"));
            let detaching = "setsid $D/nap 600 & (env -i $D/nap 600 &); $D/nap 600 & exit";
            agent.foreground(detaching);
            agent.foreground("true");
            w.until_naps(3);
            let [web, naps] = &entries(&w, 2)[..] else { unreachable!() };
            assert_eq!((&web["thread_id"], &naps["thread_id"]), (&json!(session), &json!(agent.subagent)));
            assert_eq!((&naps["command"], &naps["containment"]), (&json!([detaching]), &json!("scan")));
            assert!(w.ok("ls").contains(detaching) && w.ok(&format!("thread show {session}")).contains(&id(web)));
            let port = until_some("the port", || w.terminal(&id(web))["ports"][0].as_u64());
            assert_eq!(w.json(&format!("who --port {port}"))["terminal"]["id"], web["id"]);
            for line in ["attach ID", "send ID x", "screen ID", "restart ID", "resize ID 80x24", "signal ID INT"] {
                w.fails(6, &line.replace("ID", &id(web)));
            }
            assert_eq!(w.ok("restart --all"), "");

            let outcome = w.json(&format!("stop {}", id(naps)))["outcomes"][0].take();
            assert_eq!((&outcome["result"], &outcome["verified"]), (&json!("graceful"), &json!(false)));
            assert_eq!((w.naps(), w.live()), (vec![], [id(web)].into()));
            w.ok(&format!("stop --thread {session}"));
            assert_eq!(
                w.workload().iter().map(|it| it.pid as u32).collect::<Vec<_>>(),
                [agent.process.as_ref().unwrap().0.id()]
            );
        }
        assert_eq!(w.ok("ls -a -q").lines().count(), 4);
    });
}

#[test]
fn an_entry_outlives_its_agent_and_the_daemon_and_so_does_its_pause() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.foreground("echo up; (env -i $D/nap 600; echo down) & exit");
        w.until_naps(1);
        drop(agent);
        let entry = id(&entries(&w, 1)[0]);
        let token = w.ok("pause --thread chat");
        w.crash();
        assert_eq!(
            (w.state(&entry), frozen_naps(&w), w.ok(&format!("logs {entry}"))),
            ("paused".into(), 1, "up".into())
        );
        w.ok(&format!("resume {token}"));
        assert_eq!(frozen_naps(&w), 0);

        w.shell("rm -r $D/claude-0");
        let mut waiter = w.background(&format!("wait {entry} --text down"));
        assert!(waiter.is_waiting());
        procs::signal(w.naps()[0].pid, Signal::SIGKILL);
        assert_eq!(waiter.code(), 0);
        assert!(w.fails(125, &format!("wait {entry}")).contains("no exit status"));
        assert_eq!((w.state(&entry), &w.terminal(&entry)["exit_code"]), ("exited".into(), &Value::Null));
    });
}

#[test]
fn output_is_read_only_from_a_regular_file() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Codex, "chat");
        agent.background("exec $D/nap 600");
        agent.background("(echo logged; exec $D/nap 600) > $D/server.log; true");
        w.until_naps(2);
        let entries = entries(&w, 2);
        w.fails(6, &format!("logs {}", id(&entries[0])));
        w.printed(&id(&entries[1]), "logged");
    });
}

#[test]
fn a_command_is_frozen_in_mid_call_and_leaves_no_record_if_it_ends_within_it() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Codex, "chat");
        let call = agent.announce("exec $D/nap 600");
        let token = w.ok("pause --thread chat");
        // Its hook had let it through before the pause.
        agent.spawn(&call, false);
        let nap = w.until_naps(1)[0].pid;
        let second = w.ok("pause --thread chat --wait 1m");
        assert_eq!(frozen_naps(&w), 1);
        [token, second].iter().for_each(|token| drop(w.ok(&format!("resume {token}"))));
        procs::signal(nap, Signal::SIGKILL);
        w.until_naps(0);
        agent.finish(call);
        until("the record to go", || w.ok("ls -a -q").is_empty());
    });
}

#[test]
fn an_interrupt_stops_the_turns_commands_and_an_undo_names_them() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.background("$D/nap 600; : earlier");
        agent.hook("UserPromptSubmit", json!({ "prompt": "again" }));
        agent.background("$D/nap 600; : later");
        w.until_naps(2);
        let mut interrupt = w.background("--json turn interrupt --thread chat --wait 1m");
        w.until_naps(1);
        agent.hook("Interrupt", json!({}));
        assert_eq!(interrupt.code(), 0);
        assert_eq!(
            serde_json::from_str::<Value>(&interrupt.output()).unwrap()["outcomes"].as_array().unwrap().len(),
            1
        );
        assert_eq!(entries(&w, 1)[0]["command"][0], "$D/nap 600; : earlier");
        assert!(w.fails(6, "turn undo --thread chat 2").contains(": earlier"));
    });
}

#[test]
fn an_agent_that_stops_or_pauses_everything_skips_its_own_command() {
    isolated(|w| {
        let mut agent = Agent::hosted(&w, Kind::Claude, "chat", "agent");
        agent.background("$D/nap 600; true");
        w.until_naps(1);
        assert_eq!(
            agent.foreground("termctl ls -q > $D/seen; termctl pause --all -- true && termctl stop --all; exit"),
            0
        );
        assert_eq!((w.read("seen").lines().count(), w.naps(), w.state("agent")), (2, vec![], "running".into()));
    });
}

#[test]
fn a_hosted_agents_commands_are_entries_of_their_own_that_its_terminal_covers() {
    isolated(|w| {
        let mut agent = Agent::hosted(&w, Kind::Codex, "chat", "agent");
        agent.foreground("setsid $D/nap 600 &");
        agent.background(&format!("{COUNTER} > $D/ready"));
        until("both", || w.naps().len() == 1 && !w.read("ready").is_empty());
        let (entries, host) = (entries(&w, 2), w.json("show agent"));
        assert_eq!(host["processes"].as_array().unwrap().len(), 1);
        assert_eq!(w.json("thread show chat")["thread"]["host_terminal_id"], host["terminal"]["id"]);

        let (outer, inner) = (w.ok("pause agent"), w.ok("pause --thread chat"));
        w.ok(&format!("resume {outer}"));
        assert_eq!((frozen_naps(&w), procs::is_frozen(w.pid("agent"))), (1, false));
        let outer = w.ok("pause agent");
        w.ok(&format!("resume {inner}"));
        assert_eq!((frozen_naps(&w), w.state(&id(&entries[0]))), (1, "paused".into()));
        w.ok(&format!("resume {outer}"));
        assert_eq!(frozen_naps(&w), 0);

        let outcomes = w.json("stop agent --grace 2s")["outcomes"].take();
        assert_eq!(outcomes[0]["terminal_id"], host["terminal"]["id"]);
        assert_eq!((w.read("terms"), w.workload(), w.live().len()), ("x".into(), vec![], 0));
    });
}

#[test]
fn nothing_is_adopted_if_the_setting_is_off() {
    isolated(|w| {
        w.write("state/config.toml", "adopt = false");
        let mut agent = Agent::start(&w, Kind::Codex, "chat");
        agent.background("exec $D/nap 600");
        w.until_naps(1);
        w.ok("stop --all");
        assert_eq!((w.naps().len(), w.live().len()), (1, 0));
    });
}
