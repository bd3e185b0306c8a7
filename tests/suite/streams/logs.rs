//! Times in logs, and the logs of several terminals.

use std::io::{BufRead, BufReader};

use serde_json::Value;

use crate::harness::*;

const TALKER: &str = "while read line; do echo $line; done";

fn lines(w: &World, flags: &str) -> Vec<Value> {
    w.ok(&format!("--json logs {flags}")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn follow(w: &World, flags: &str) -> (Background, impl Iterator<Item = String> + use<>) {
    let mut follower = w.background(&format!("logs -f {flags}"));
    let (output, (sender, lines)) = (follower.0.stdout.take().unwrap(), std::sync::mpsc::sync_channel(0));
    std::thread::spawn(move || BufReader::new(output).lines().try_for_each(|line| sender.send(line.unwrap())));
    (follower, std::iter::from_fn(move || lines.recv_timeout(DEADLINE).ok()))
}

fn say(w: &World, terminal: &str, word: &str) {
    w.ok(&format!("send {terminal} {word} --enter"));
    w.printed(terminal, word);
    std::thread::sleep(std::time::Duration::from_millis(60));
}

fn talkers(w: &World, names: [&str; 2]) -> [String; 2] {
    names.map(|name| {
        w.sh(&format!("--name {name} --thread t --ready-text ready"), &format!("stty -echo; echo ready; {TALKER}"))
    })
}

#[test]
fn a_line_that_came_while_no_daemon_ran_has_its_own_time() {
    let w = World::new();
    let now = r#"perl -MTime::HiRes=time -e 'printf "%d\n", time * 1000'"#;
    let id = w.sh("", &format!("until [ -e $D/go ]; do sleep .02; done; {now}; sleep .3; {now}; {now} >$D/done"));
    w.crash();
    w.write("go", "");
    until("the output", || w.read("done").ends_with('\n'));
    nothing_happens();
    let millis = |time: &Value| text(time).parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let said: Vec<_> = lines(&w, &format!("{id} -t"))
        .iter()
        .map(|it| (text(&it["text"]).parse::<i64>().unwrap(), millis(&it["time"])))
        .collect();
    assert!(said[0].0 <= said[0].1 && said[0].1 < said[1].0 && said[1].0 <= said[1].1, "{said:?}");
    let done: i64 = w.read("done").trim().parse().unwrap();
    assert!((said[0].1..done + 250).contains(&millis(&w.terminal(&id)["last_output_at"])));
}

#[test]
fn lines_are_merged_by_time_and_then_selected() {
    let w = World::new();
    let [web, _] = talkers(&w, ["web", "worker"]);
    [("web", "one"), ("worker", "two"), ("web", "three"), ("worker", "four")]
        .iter()
        .for_each(|(who, word)| say(&w, who, word));
    assert_eq!(w.ok("logs web worker --tail 3"), "worker | two\nweb    | three\nworker | four");
    assert_eq!(w.ok("logs --thread t --grep ^t --tail 1"), "web    | three");
    let three = lines(&w, "web --grep three").remove(0);
    assert_eq!(three["terminal_id"], web);
    let time = text(&three["time"]);
    assert_eq!(w.ok(&format!("logs --all --since {time} --until {time}")), "web    | three");
    w.ok("stop web");
    assert_eq!(w.ok("logs --all --grep ^t"), "worker | two");
    assert_eq!(w.ok(&format!("logs --all --since {time}")), "web    | three\nworker | four");
    assert!(w.shell("TZ=XYZ-5:30 termctl logs web -t --tail 1").out.ends_with("+05:30 three\n"));
    for wrong in ["web --since soon", "web --grep (", "--all --raw", "--idle 1s", "web -t --from 3"] {
        w.fails(2, &format!("logs {wrong}"));
    }
}

#[test]
fn a_log_with_no_times_reads_and_says_so() {
    let w = World::new();
    let id = w.sh("", "echo old");
    w.ok(&format!("wait {id}"));
    assert_eq!(w.shell(&format!("rm $D/state/terminals/{id}/*.times")).code, 0);
    let done = w.exits(0, &format!("logs {id} -t --since 1h"));
    assert!(done.out == "- old\n" && done.err.contains("has no times"), "{done:?}");
    assert_eq!(w.ok(&format!("logs {id} --since 2100-01-01")), "");
}

#[test]
fn following_goes_on_through_restarts_and_takes_in_newcomers() {
    let w = World::new();
    talkers(&w, ["web", "api"]);
    let mut followers = ["--thread t --grep ^x", "web api --grep ^x", "web"].map(|flags| follow(&w, flags));
    let mut all_see = |word: &str| {
        say(&w, "web", word);
        for (_, lines) in &mut followers {
            assert!(lines.find(|line| line != "ready").unwrap().ends_with(word));
        }
    };
    all_see("x1");
    w.ok("restart web");
    all_see("x2");
    w.crash();
    all_see("x3");
    w.ok("daemon restart");
    all_see("x4");
    w.sh("--name late --thread t", "printf xlate");
    assert_eq!(followers[0].1.next().unwrap(), "late | xlate");
    assert_eq!(w.ok("logs web --previous"), "ready\nx1");
    w.fails(3, "logs api --previous");
    w.ok("stop --all");
    assert_eq!((followers[1].0.code(), followers[2].0.code(), followers[0].0.is_waiting()), (0, 0, true));
}

#[test]
fn a_slow_reader_holds_nobody_up_and_loses_no_line_when_the_daemon_dies() {
    let w = World::new();
    let id = w.sh("--pipe --ready-text 999999", "seq 1000000; exec $D/nap 600");
    for flags in [format!("{id} --grep ."), id.clone()] {
        let (_follower, mut lines) = follow(&w, &flags);
        assert_eq!(lines.next().unwrap(), "1");
        assert_eq!(w.ok(&format!("logs {id} --tail 1 --since 1h")), "1000000");
        w.crash();
        assert!(lines.take(999_999).map(|line| line.parse::<u32>().unwrap()).eq(2..=1_000_000), "{flags}");
    }
}

#[test]
fn a_tail_is_the_end_of_the_whole_log_whatever_was_drawn() {
    let w = World::new();
    let long = r#"perl -e 'print "first\n", "a" x 65533, "NEEDLE", "b" x 140000, "\nend\n"'"#;
    let ids = [long, r"printf 'a 1\nb 1\nc 1\n\033[3Aa 2\n\n\ndone\n'", r"echo first; printf '\033[?1049h'; seq 100"]
        .map(|it| w.sh("--size 40x8", it));
    for id in &ids {
        w.ok(&format!("wait {id}"));
        let whole = w.ok(&format!("logs {id}"));
        let whole: Vec<_> = whole.lines().collect();
        for (lines, flags) in [(1, ""), (2, ""), (12, ""), (2, "--grep ^")] {
            let tail = w.ok(&format!("logs {id} --tail {lines} {flags}"));
            assert!(tail == whole[whole.len().saturating_sub(lines)..].join("\n"), "{lines} {flags}: {tail:.80}");
        }
    }
    assert_eq!(w.ok(&format!("logs {} --grep aNEEDLEb", ids[0])).len(), 205_539);
}

#[test]
fn a_follower_misses_no_newcomer_after_a_prune_and_repeats_nothing_after_a_crash() {
    let w = World::new();
    w.idle("");
    let (_follower, mut lines) = follow(&w, "--all");
    for round in 0..3 {
        let id = w.sh("--name job", &format!("sleep .{}; printf {round}", u8::from(round == 0) * 5));
        assert!(lines.next().unwrap().ends_with(&format!("| {round}")));
        w.ok(&format!("wait {id}"));
        if round == 0 { drop(w.ok("prune")) } else { w.crash() }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_follower_of_everything_keeps_no_descriptor_of_a_terminal_that_has_ended() {
    let w = World::new();
    let (_follower, mut lines) = follow(&w, "--all");
    let mut run_and_follow = || {
        let id = w.sh("", "echo hello; read _");
        assert!(lines.next().unwrap().ends_with("hello"));
        w.ok(&format!("stop {id}"));
    };
    run_and_follow();
    let before = procs::descriptors(w.daemon());
    (0..20).for_each(|_| run_and_follow());
    until("the descriptors to be closed", || procs::descriptors(w.daemon()) <= before);
}

#[test]
fn a_search_finds_a_line_above_one_that_is_redrawn() {
    let w = World::new();
    let id = w.sh("", r"printf 'needle\nhay\n'; for n in $(seq 30); do printf '\033[A\033[Kstep %d\n' $n; done");
    w.ok(&format!("wait {id}"));
    assert_eq!(w.ok(&format!("logs {id} --grep needle")), "needle");
}
