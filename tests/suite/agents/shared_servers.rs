//! Servers that serve everybody, whoever started them first.

use super::entries::{entries, frozen_naps};
use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::isolated;

/// Commands that start a stand-in for each kind of server, with somebody's work below it.
const SERVERS: [(&str, &str); 3] = [("codex", "app-server"), ("claude", "daemon run"), ("tmux", "")];

fn start_line(w: &World, program: &str, arguments: &str) -> String {
    w.shell(&format!("ln -s $(command -v perl) $D/{program}"));
    format!("setsid -f $D/{program} -e 'system \"$ENV{{D}}/nap\", 600' {arguments} </dev/null >/dev/null 2>&1")
}

#[test]
fn a_pause_or_stop_of_the_terminal_that_started_one_leaves_it_and_its_work_alone() {
    isolated(|w| {
        for (count, (program, arguments)) in (1..).zip(SERVERS) {
            let id = w.sh("", &format!("{}; exec sleep 600", start_line(&w, program, arguments)));
            w.until_naps(count);
            w.ok(&format!("pause {id}"));
            assert_eq!((frozen_naps(&w), procs::is_frozen(w.pid(&id))), (0, true));
            assert!(w.ok(&format!("stop {id}")).contains(program));
            assert_eq!((w.naps().len(), w.live().len()), (count, 0));
        }
        let strays = w.json("strays");
        assert_eq!((each(&strays["strays"], "pid").len(), each(&strays["shared"], "pid").len()), (0, 3));
        assert!(!w.ok("strays").contains("kill-tree"));
    });
}

#[test]
fn one_that_hides_its_environment_takes_none_of_the_terminals_own_orphans_with_it() {
    isolated(|w| {
        for program in ["ssh-agent", "screen"] {
            w.shell(&format!("ln -s $(command -v perl) $D/{program}"));
            let server = format!("setsid -f env -i $D/{program} -e 'open F, \">$ARGV[0]\"; sleep 600' $D/{program}.up");
            let orphans = "($D/nap 600 &); setsid -f $D/nap 600";
            let wait = format!("until [ -e $D/{program}.up ]; do sleep 0.05; done");
            let id = w.sh("", &format!("{server} </dev/null; {wait}; {orphans}; exec sleep 600"));
            w.until_naps(2);
            w.ok(&format!("stop {id}"));
            assert_eq!(w.naps(), [], "{program}");
        }
        assert_eq!(each(&w.json("strays")["shared"], "pid").len(), 2);
    });
}

#[test]
fn it_keeps_no_terminal_live() {
    isolated(|w| {
        let id = w.sh("", &format!("{}; sleep 0.2", start_line(&w, "tmux", "")));
        w.reaches(&id, "exited");
        assert_eq!(w.naps().len(), 1);
    });
}

#[test]
fn it_ends_with_no_default_spare_or_as_a_terminals_own_command() {
    isolated(|w| {
        let id = w.sh("", &format!("{}; exec sleep 600", start_line(&w, "tmux", "")));
        w.ok("run --name own -- $D/tmux -e 'system \"$ENV{D}/nap\", 600'");
        w.until_naps(2);
        w.ok(&format!("stop {id} --no-default-spare"));
        w.ok("stop own");
        assert_eq!(w.workload(), []);
    });
}

#[test]
fn one_that_an_agents_command_started_is_no_entry() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Codex, "chat");
        agent.foreground(&format!("{}; $D/nap 600 &", start_line(&w, "tmux", "")));
        w.until_naps(2);
        entries(&w, 1);
        w.ok("stop --all --force");
        assert_eq!(w.naps().len(), 1);
    });
}
