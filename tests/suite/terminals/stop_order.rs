//! Parents first: wrappers, worker pools, and parents that do not listen.

use crate::harness::*;
use crate::{COUNTER, SLOW_SERVER};

// Perl puts off a signal that comes just before it blocks, so these parents poll for their children.

/// A wrapper that passes SIGTERM on, above a server that cleans up at the first and dies of a second.
const WRAPPED: &str = r#"
$| = 1;
if ($child = fork) {
    $SIG{TERM} = sub { select undef, undef, undef, .1; kill TERM => $child };
    print "ready\n";
    select undef, undef, undef, .02 until waitpid($child, 1) > 0;
    exit;
}
$SIG{TERM} = sub { $terms++ and exit 1 };
print "ready\n";
select undef, undef, undef, .02 until $terms;
select undef, undef, undef, .02 for 1..25;
open F, ">$ENV{D}/clean";
"#;

/// A master that lets its workers finish their jobs. A worker that gets SIGTERM itself dies.
const POOL: &str = r#"
$| = 1;
for (1..3) {
    next if fork;
    select undef, undef, undef, .02 until -e "$ENV{D}/drain";
    open F, ">>$ENV{D}/jobs"; print F "x"; exit;
}
$SIG{TERM} = sub { select undef, undef, undef, .1; open F, ">$ENV{D}/drain" };
print "ready\n";
select undef, undef, undef, .02 until waitpid(-1, 1) < 0;
"#;

fn until_ready(w: &World, id: &str, count: usize) {
    until("every process to be ready", || w.ok(&format!("logs {id}")).matches("ready").count() == count);
}

#[test]
fn a_server_below_a_wrapper_gets_one_signal_unless_the_stop_is_at_once() {
    for (flag, is_clean) in [("--at-once", false), ("", true)] {
        let w = World::new();
        w.write("wrapped.pl", WRAPPED);
        let id = w.sh("", "perl $D/wrapped.pl; true");
        until_ready(&w, &id, 2);
        w.ok(&format!("stop {id} --grace 10m {flag}"));
        assert_eq!((w.has("clean"), w.workload()), (is_clean, vec![]));
    }
}

#[test]
fn a_pool_loses_no_job_to_stop_or_to_kill_tree() {
    let w = World::new();
    w.write("pool.pl", POOL);
    w.ok("run --name pool --ready-text ready -- perl $D/pool.pl");
    assert_eq!(w.json("stop pool --grace 10m")["outcomes"][0]["result"], "graceful");
    assert_eq!(w.read("jobs"), "xxx");

    std::fs::remove_file(w.dir.join("drain")).unwrap();
    let log = std::fs::File::create(w.dir.join("log")).unwrap();
    let master = Background(w.program("perl").arg(w.dir.join("pool.pl")).stdout(log).spawn().unwrap());
    until("the pool", || w.read("log") == "ready\n");
    let reply = w.json(&format!("kill-tree {} --grace 10m", master.0.id()));
    assert_eq!(w.read("jobs"), "xxxxxx", "{reply}");
}

#[test]
fn a_deaf_parent_costs_its_child_no_cleanup_even_if_the_daemon_dies_in_between() {
    let w = World::new();
    let id = w.sh("", &format!("{SLOW_SERVER} & {COUNTER}"));
    until_ready(&w, &id, 2);
    w.ok(&format!("stop {id} --grace 4s --no-wait"));
    until("the parent's signal", || w.read("terms") == "x");
    w.crash();
    w.reaches(&id, "stopped");
    assert_eq!((w.has("clean"), w.read("terms"), w.workload()), (true, "x".into(), vec![]));
}

#[test]
fn make_deletes_the_target_that_it_was_in_the_middle_of() {
    let w = World::new();
    if w.shell("command -v make").code != 0 {
        return crate::skip("make is not installed");
    }
    w.write("shop/Makefile", "half:\n\ttouch half; $(D)/nap 600\n");
    let id = w.ok("run -- make");
    w.until_naps(1);
    assert_eq!(w.json(&format!("stop {id} --grace 10m"))["outcomes"][0]["result"], "graceful");
    assert_eq!((w.has("shop/half"), w.workload()), (false, vec![]));
}
