//! Who holds a port, freeing it, and the jobs that no terminal owns.

use std::net::TcpStream;

use serde_json::{Value, json};

use super::entries::{entries, id};
use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::{LISTENER, isolated};

fn server(address: &str, port: u16) -> String {
    format!(
        "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 9, LocalAddr => \"{address}:{port}\", ReuseAddr => 1) or die; sleep 600'"
    )
}

fn is_open(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

#[test]
fn stop_port_ends_a_service_or_an_entry_whole() {
    isolated(|w| {
        let port = free_port();
        let command = format!("$D/nap 600 & {}; true", server("127.0.0.1", port));
        let service = w.sh(&format!("--ready-port {port}"), &command);
        assert_eq!(w.json(&format!("stop --port {port} --dry-run"))["outcomes"][0]["terminal_id"], json!(service));
        w.ok(&format!("stop --port {port}"));
        assert_eq!((is_open(port), w.naps().len()), (false, 0));

        let mut agent = Agent::hosted(&w, Kind::Claude, "chat", "agent");
        agent.background(&command);
        until("the server", || is_open(port));
        assert_eq!(w.json(&format!("who --port {port}"))["terminal"]["id"], json!(id(&entries(&w, 1)[0])));
        w.ok(&format!("stop --port {port}"));
        assert_eq!((is_open(port), w.naps().len(), w.state("agent")), (false, 0, "running".into()));
        w.fails(3, &format!("stop --port {port}"));
    });
}

#[test]
fn stop_port_ends_one_job_of_a_shell_or_below_a_shared_server() {
    isolated(|w| {
        let port = free_port();
        w.write("jobs", format!("$D/nap 600 & {} &\n", server("127.0.0.1", port)));
        w.ok("run --name shell -- bash --norc -i");
        w.ok("send shell '. $D/jobs' --enter");
        until("the server", || is_open(port));
        w.ok(&format!("stop --port {port}"));
        assert_eq!((is_open(port), w.naps().len(), w.state("shell")), (false, 1, "running".into()));

        w.shell(
            "ln -s $(command -v perl) $D/tmux; setsid -f $D/tmux -e 'system \". $ENV{D}/jobs; wait\"' >/dev/null 2>&1",
        );
        until("the server", || is_open(port));
        w.ok(&format!("stop --port {port}"));
        assert_eq!((is_open(port), w.naps().len()), (false, 2));
    });
}

/// An interactive shell, in which this line has opened the port.
fn shell_that_serves(w: &World, port: u16, line: &str) {
    w.write("serve", format!("exec {}\n", server("127.0.0.1", port)));
    w.ok("run --name shell -- bash --norc -i");
    w.ok(&format!("send shell {} --enter", shlex::try_quote(line).unwrap()));
    until("the server", || is_open(port));
}

#[test]
fn a_shell_sees_its_foreground_job_end_and_never_sees_it_suspended() {
    isolated(|w| {
        let port = free_port();
        shell_that_serves(&w, port, "sh $D/serve; echo $? > $D/status");
        w.ok(&format!("stop --port {port}"));
        until("the next command", || w.read("status").ends_with('\n'));
        assert_eq!(w.read("status"), "143\n");
    });
}

#[test]
fn a_shells_job_includes_what_has_lost_its_parent() {
    isolated(|w| {
        let port = free_port();
        shell_that_serves(&w, port, "sh -c '($D/nap 600 &); exec sh $D/serve'");
        w.until_naps(1);
        w.ok(&format!("stop --port {port}"));
        assert_eq!(w.naps(), []);
    });
}

#[test]
fn stop_port_spares_a_program_that_somebody_works_in() {
    isolated(|w| {
        let port = free_port();
        shell_that_serves(&w, port, r#"perl -e 'system "sh", "$ENV{D}/serve"; exec "$ENV{D}/nap", 600'"#);
        w.ok(&format!("stop --port {port}"));
        w.until_naps(1);
    });
}

#[test]
fn stop_port_ends_a_scripts_whole_pipeline() {
    if !crate::is_linux() {
        return;
    }
    isolated(|w| {
        let port = free_port();
        shell_that_serves(&w, port, "sh -c 'while :; do $D/nap 600 | sh $D/serve; done' &");
        w.until_naps(1);
        w.ok(&format!("stop --port {port}"));
        assert_eq!((is_open(port), w.naps().len()), (false, 0));
    });
}

#[test]
fn the_jobs_that_outlive_a_shell_stay_separate() {
    isolated(|w| {
        let port = free_port();
        shell_that_serves(&w, port, "set -m; $D/nap 600 & sh $D/serve & disown -a; exit");
        w.reaches("shell", "lingering");
        w.until_naps(1);
        w.ok(&format!("stop --port {port}"));
        assert_eq!((is_open(port), w.naps().len()), (false, 1));
    });
}

#[test]
fn a_service_that_a_shell_with_job_control_runs_is_ended_whole() {
    isolated(|w| {
        let port = free_port();
        w.write("serve", format!("exec {}\n", server("127.0.0.1", port)));
        let id = w.ok(&format!("run --restart always --ready-port {port} -- bash --norc -ic 'sh $D/serve | cat'"));
        w.ok(&format!("stop --port {port}"));
        assert_eq!((is_open(port), w.state(&id)), (false, "stopped".into()));
    });
}

#[test]
fn a_stop_of_a_job_outlives_the_daemon_and_spares_the_ports_next_holder() {
    isolated(|w| {
        let port = free_port();
        let start =
            |command: &str| Background(w.program("sh").args(["-c", &format!("exec {command}")]).spawn().unwrap());
        let drain = r#"select undef, undef, undef, 0.05 until -e "$ENV{D}/drained""#;
        let draining = server("127.0.0.1", port).replace("'$s =", "'$SIG{TERM} = sub { close $s }; $s =");
        let mut old = start(&draining.replace("sleep 600", drain));
        until("the old server", || is_open(port));
        let mut stop = w.background(&format!("--json stop --port {port} --grace 10m"));
        until("the port to be free", || !is_open(port));
        let mut new = start(&server("127.0.0.1", port));
        until("the new server", || is_open(port));
        w.crash();
        w.ok("ls");
        assert!(stop.is_waiting());
        w.write("drained", "");
        assert_eq!((stop.code(), old.code(), new.is_running()), (0, 0, true));
        let reply: Value = serde_json::from_str(&stop.output()).unwrap();
        assert_eq!(reply["outcomes"][0]["result"], "graceful");
    });
}

#[test]
fn stop_port_refuses_an_agent_and_a_shared_server() {
    isolated(|w| {
        for program in ["claude", "tmux"] {
            let port = free_port();
            w.shell(&format!("ln -s $(command -v perl) $D/{program}"));
            let command = server("127.0.0.1", port).replacen("perl", &format!("exec $D/{program}"), 1);
            let _holder = Background(w.program("sh").args(["-c", &command]).spawn().unwrap());
            until("the port", || is_open(port));
            w.fails(6, &format!("stop --port {port}"));
            assert!(is_open(port) && each(&w.json("strays")["strays"], "pid").is_empty());
        }
    });
}

#[test]
fn several_owners_of_a_port_are_all_named_and_none_is_stopped() {
    if !crate::is_linux() {
        return;
    }
    isolated(|w| {
        let port = free_port();
        let ids =
            ["127.0.0.1", "127.0.0.2"].map(|address| w.sh(&format!("--ready-port {port}"), &server(address, port)));
        for command in ["who", "stop"] {
            let error = w.fails(4, &format!("{command} --port {port}"));
            assert!(ids.iter().all(|id| error.contains(id)), "{error}");
        }
        assert_eq!(w.live(), ids.into());
    });
}

#[test]
fn a_bound_udp_port_has_an_owner() {
    isolated(|w| {
        let script = r#"perl -MIO::Socket::INET -e '$|=1; $s = IO::Socket::INET->new(Proto => "udp", LocalAddr => "127.0.0.1"); print $s->sockport, "\n"; sleep 600'"#;
        let id = w.sh("--ready-text '\\d\\n'", script);
        let port: u16 = w.ok(&format!("logs {id}")).parse().unwrap();
        let owner = w.json(&format!("who --port {port}"))["terminal"].take();
        assert_eq!((&owner["id"], &owner["udp_ports"], &owner["ports"]), (&json!(id), &json!([port]), &json!([])));
    });
}

#[test]
fn what_no_hook_reported_is_a_stray_and_is_left_alone() {
    isolated(|w| {
        w.ok("thread new quiet");
        let marked = Background(w.program("sleep").arg("600").env("CODEX_THREAD_ID", "quiet").spawn().unwrap());
        let server = Background(w.program("sh").args(["-c", &format!("exec {LISTENER} > $D/port")]).spawn().unwrap());
        until("the server", || w.read("port").ends_with('\n'));
        w.ok("stop --all --force");

        let (strays, port) = (w.json("strays")["strays"].take(), w.read("port").trim().replace("port ", ""));
        assert_eq!(each(&strays, "thread_id"), [json!("quiet"), Value::Null]);
        assert_eq!((&strays[0]["pid"], strays[1]["ports"].to_string()), (&json!(marked.0.id()), format!("[{port}]")));
        let pid = server.0.id();
        assert!(w.ok("strays").contains(&format!("termctl kill-tree {pid}")));
        assert!(w.fails(3, &format!("who --port {port}")).contains(&format!("pid {pid} listens on it: perl")));
        let plan = w.json(&format!("kill-tree {pid} --dry-run"))["outcomes"][0].take();
        assert_eq!((&plan["result"], &plan["processes"][0]["pid"]), (&json!("planned"), &json!(pid)));
        assert!(procs::look(pid as i32).is_some());
    });
}
