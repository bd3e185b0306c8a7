//! What termd does for macOS, as far as that runs anywhere: under `scan`, and with a stand-in for launchctl.

use nix::sys::signal::Signal;

use crate::harness::*;

/// Like launchd, it goes on unloading after `bootout` has returned, and starts a job after `bootstrap` has.
const LAUNCHCTL: &str = r#"#!/bin/sh
start() { touch "$D/starting.$$"; (sleep .4; termd --detach; rm "$D/starting.$$") >/dev/null 2>&1 & }
case $1 in
print) [ "${2##*/}" != dev.termd.daemon ] || [ -e "$D/loaded" ] ;;
bootout) [ -e "$D/loaded" ] || exit 3; (termctl daemon stop; sleep .4; rm "$D/loaded") >/dev/null 2>&1 & ;;
bootstrap) [ ! -e "$D/loaded" ] || exit 5; touch "$D/loaded"; start ;;
kickstart) [ -e "$D/loaded" ] || exit 113; start ;;
esac
"#;

fn scanning() -> World {
    let mut w = World::new();
    w.env.insert("TERMD_CONTAINMENT", "scan".into());
    w.env.remove("TERMD_CGROUP");
    w
}

#[test]
fn launchd_is_given_the_time_that_it_takes() {
    let mut w = scanning();
    w.write("bin/launchctl", LAUNCHCTL);
    w.env.insert("PATH", format!("{}/bin:{}", w.dir.display(), w.env["PATH"].display()).into());
    w.env.insert("TERMD_SERVICE_MANAGER", "launchd".into());
    w.shell("chmod +x $D/bin/launchctl");
    let id = w.idle("");
    for _ in 0..2 {
        w.ok("service install");
        w.ok("daemon status");
    }
    let plist = "Library/LaunchAgents/dev.termd.daemon.plist";
    assert!(w.read(plist).contains(&format!("<string>{}/state/launchd.log</string>", w.dir.display())));
    until("launchd to have made every start", || w.shell("find $D -name 'starting.*'").out.is_empty());
    w.ok("daemon stop");
    w.write("state/config.toml", "broken");
    assert!(finish(&mut w.command("ls")).err.contains("config.toml"));
    w.write("state/config.toml", "");
    assert_eq!(w.state(&id), "running");
    std::fs::remove_file(w.dir.join("loaded")).unwrap();
    w.ok("service uninstall");
    assert!(!w.has(plist));
}

#[test]
fn a_command_that_is_continued_is_noticed_though_its_keeper_says_nothing() {
    let w = scanning();
    let id = w.idle("");
    let command = procs::look(w.pid(&id)).unwrap();
    procs::signal(command.pid, Signal::SIGSTOP);
    w.reaches(&id, "suspended");
    procs::signal(command.parent, Signal::SIGSTOP);
    procs::signal(command.pid, Signal::SIGCONT);
    w.reaches(&id, "running");
    w.ok(&format!("pause {id}"));
    procs::signal(command.parent, Signal::SIGSTOP);
    procs::signal(command.pid, Signal::SIGCONT);
    until("it to be frozen again", || procs::is_frozen(command.pid));
}

#[test]
fn doctor_says_which_private_folders_terminals_cannot_read() {
    let w = scanning();
    w.write("Documents/letter", "");
    w.write("Desktop", "no folder can be listed here");
    w.ok("daemon start");
    let checks = w.json("doctor")["checks"].take();
    let privacy = checks.as_array().unwrap().iter().find(|check| check["name"] == "privacy").unwrap();
    assert_eq!(
        (&privacy["status"], &privacy["detail"]),
        (&"warning".into(), &"terminals cannot read ~/Desktop".into())
    );
    assert_eq!(w.ok("ls -aq"), "");
}
