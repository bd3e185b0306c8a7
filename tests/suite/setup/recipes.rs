//! Each recipe of the manual, as it stands there.

use crate::harness::*;
use crate::{isolated, skip};

const RECIPES: &str = include_str!("../../../docs/recipes.md");
const SERVER: &str = r#"#!/usr/bin/env perl
use IO::Socket::INET;
$| = 1;
print("all passed\n"), exit if "@ARGV" =~ /test|build/;
$socket = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1", LocalPort => $ENV{PORT}) or die;
print "level=$ENV{LOG_LEVEL} db=$ENV{DB_PORT}\n";
sleep 600;
"#;

fn kitchen(mut w: World) -> World {
    w.write("bin/npm", SERVER);
    w.write("shop/backup", "#!/bin/sh\ntermctl ls >$D/during");
    w.env.insert("PATH", format!("{}/bin:{}", w.dir.display(), w.env["PATH"].display()).into());
    w.env.insert("CI_JOB_ID", "7".into());
    assert_eq!(w.shell("chmod +x $D/bin/npm backup && cp $D/bin/npm db && cp db api").code, 0);
    w
}

fn code(title: &str) -> &'static str {
    let section = RECIPES.split("\n## ").find(|section| section.starts_with(title)).unwrap();
    section.split("```").nth(1).unwrap().split_once('\n').unwrap().1
}

#[track_caller]
fn cook(w: &World, script: &str) -> String {
    let done = w.shell(&format!("set -e\n{script}"));
    assert_eq!(done.code, 0, "{script}{}", done.err);
    done.out
}

fn has_tools(w: &World) -> bool {
    let has_all = w.shell("command -v jq && command -v make && command -v git").code == 0;
    has_all || (skip("the recipes need jq, make and git"), false).1
}

#[test]
fn every_recipe_has_a_test() {
    for title in RECIPES.lines().filter_map(|line| line.strip_prefix("## ")) {
        assert!(include_str!("recipes.rs").contains(&format!("code(\"{title}\")")), "{title}");
    }
}

#[test]
fn jobs_leave_nothing_behind() {
    let w = kitchen(World::new());
    let other = w.idle("--label job=8");
    assert!(cook(&w, code("A CI job that leaves nothing behind")).contains("all passed\n"));
    assert_eq!((w.live(), w.workload().len()), ([other].into(), 1));
    cook(&w, code("Servers that end with a script, even if it is killed"));
    until("the server to end", || w.workload().len() == 1);
    cook(&w, code("Keep a build's output, and still use it in a pipeline"));
    assert_eq!((cook(&w, "gzip -dc build.log.gz"), w.ok("logs build")), ("all passed\n".into(), "all passed".into()));
}

#[test]
fn projects_come_up_and_go_down() {
    let w = kitchen(World::new());
    if !has_tools(&w) {
        return;
    }
    w.write("shop/Makefile", code("A three-service project in a Makefile"));
    cook(&w, "make up up; make up");
    w.printed("api", &format!("db={}", w.terminal("db")["assigned_port"]));
    assert!(cook(&w, code("Restart with another setting")).contains("level= "));
    w.printed("web", "level=debug");
    assert_eq!(w.workload().len(), 3);
    cook(&w, "make down; git init -q; git -c user.name=t -c user.email=t@localhost commit -qm first --allow-empty");
    cook(&w, code("A worktree for each agent"));
    let ports = each(&w.json("ls")["terminals"], "ports");
    assert!(ports.len() == 2 && ports[0] != ports[1] && w.workload().len() == 2);
}

#[test]
fn chores_touch_only_what_they_should() {
    let w = kitchen(World::new());
    w.idle("--label kind=preview");
    let kept = w.sh("--name web --ready-text Panic", "echo fine; echo Panic; exec $D/nap 600");
    let reap = code("Reap idle servers every night");
    cook(&w, reap);
    assert_eq!(w.live().len(), 2);
    until("the preview to be reaped", || (cook(&w, &reap.replace("8h", "200ms")), w.live() == [kept.clone()].into()).1);
    cook(&w, code("Pause everything during a backup"));
    assert!(w.read("during").contains("paused") && w.state(&kept) == "running");
    let found = cook(&w, code("Find out what went wrong a moment ago"));
    assert!(found.ends_with("| Panic\n") && found.lines().count() == 1, "{found}");
}

#[test]
fn leftovers_are_cleared() {
    let w = kitchen(World::new());
    w.workspace("gone");
    let (kept, _left) = (w.idle(""), w.idle("--cwd $D/gone"));
    w.shell("rm -r $D/gone");
    cook(&w, code("Clear the day's leftovers"));
    assert_eq!(w.live(), [kept].into());
}

#[test]
fn a_port_is_freed_whoever_has_it() {
    isolated(|w| {
        let (w, port) = (kitchen(w), free_port());
        if !has_tools(&w) {
            return;
        }
        for start in ["termctl run -- ./db", "./db >/dev/null 2>&1 &"] {
            cook(&w, &format!("PORT={port} {start}"));
            until("the server", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
            cook(&w, &code("Free a port").replace("3000", &port.to_string()));
            assert_eq!(w.workload(), []);
        }
    });
}

#[test]
fn habits_of_other_tools_carry_over() {
    let w = kitchen(World::new());
    assert!(cook(&w, code("Coming from tmux")).contains("all passed"));
    cook(&w, code("Coming from pm2"));
    assert_eq!((w.live().len(), w.ok("ls -aq").lines().count()), (1, 3));
}
