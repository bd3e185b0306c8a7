//! Starting a terminal: what it inherits, its names, and starts that fail.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::LISTENER;
use crate::harness::*;

#[test]
fn a_child_gets_the_callers_setting_and_nothing_of_the_daemons() {
    if !crate::is_linux() {
        return;
    }
    let w = World::new();
    w.shell("trap '' INT QUIT; umask 0; ONLY_THE_DAEMONS=1 RUST_LOG=info termctl daemon start 7</dev/null");
    w.write(
        "bin/mine",
        "#!/bin/sh\nenv; umask; ulimit -Sn; ls /proc/self/fd | xargs; exec grep -E 'Sig(Blk|Ign)' /proc/self/status",
    );
    let done = w.shell("chmod +x $D/bin/mine; umask 027; ulimit -Sn 300; unset TERM; PATH=$D/bin:$PATH termctl run --env A=b=c -- mine");
    let id = done.out.trim();
    w.ok(&format!("wait {id}"));
    let output = w.ok(&format!("logs {id}"));
    assert!(output.ends_with("0027\n300\n0 1 2 3\nSigBlk:\t0000000000000000\nSigIgn:\t0000000000000000"), "{output}");
    for line in ["A=b=c".into(), format!("TERMD_TERMINAL={id}"), "TERM=xterm-256color".into()] {
        assert!(output.lines().any(|it| it == line), "{line}");
    }
    assert!(!output.contains("ONLY_THE_DAEMONS") && !output.contains("RUST_LOG"));
}

#[test]
fn each_failed_start_has_its_own_message_and_leaves_nothing() {
    let w = World::new();
    w.write("plain", "x");
    w.write("script", "#!/no/such/shell\n");
    w.write("dos", "#!/bin/sh\r\ntrue\r\n");
    w.write("foreign", b"\x7fELF\0\0\0");
    w.shell("chmod +x $D/script $D/dos $D/foreign");
    assert!(w.fails(2, "run --thread t --cwd $D/nowhere -- true").contains("nowhere does not exist"));
    assert!(w.fails(127, "run --thread t -- no-such-program").contains("no program \"no-such-program\""));
    assert!(w.fails(126, "run --thread t -- $D/plain").contains("not executable"));
    assert!(w.fails(126, "run --thread t -- $D/script").contains("bad interpreter, \"/no/such/shell\""));
    assert!(w.fails(126, "run -- $D/dos").contains("Windows line ends"));
    assert!(w.fails(126, "run -- $D/foreign").contains("Exec format error"));
    for bad in [
        "--name 3000",
        "--name p-x",
        "--size 0x5",
        "--env NOVALUE",
        "--ready-text '('",
        "--timeout soon",
        "--thread ''",
    ] {
        w.fails(2, &format!("run {bad} -- true"));
    }
    assert_eq!((w.json("ls --ended"), w.json("thread ls")), (json!({"terminals": []}), json!({"threads": []})));
    assert_eq!(std::fs::read_dir(w.dir.join("state/terminals")).unwrap().count(), 0);
}

#[test]
fn every_way_to_a_workspace_gives_the_same_one() {
    let w = World::new();
    let root = w.workspace("my café");
    std::fs::create_dir(root.join("src")).unwrap();
    symlink(&root, w.dir.join("link")).unwrap();
    for flags in
        ["--cwd $D/link", "--cwd '$D/my café/'", "--cwd $D/link/src", "--cwd ../link/src/..", "--workspace $D/link/."]
    {
        assert_eq!(w.terminal(&w.idle(flags))["workspace"], root.to_str().unwrap(), "{flags}");
    }
    assert_eq!(w.ok("ls -q --workspace $D/link/src").lines().count(), 5);
    // A home folder under version control does not swallow every project.
    w.write(".git/HEAD", "");
    w.write("loose/file", "");
    assert_eq!(w.terminal(&w.idle("--cwd $D/loose"))["workspace"], w.dir.join("loose").to_str().unwrap());
}

#[test]
fn bytes_that_are_not_utf8_arrive_unchanged() {
    let w = World::new();
    let (odd, folder) = (OsStr::from_bytes(b"a\xff \xfeb"), w.dir.join(OsStr::from_bytes(b"caf\xe9")));
    std::fs::create_dir(&folder).unwrap();
    let script = "printf '%s|%s|%s' \"$0\" \"$ODD\" \"${PWD##*/}\" > $D/draft; mv $D/draft $D/seen; $D/nap 600";
    let id = finish(w.command("run -- sh -c").arg(script).arg(odd).env("ODD", odd).current_dir(&folder)).out;
    let check = || {
        until("the report", || w.has("seen"));
        assert_eq!(std::fs::read(w.dir.join("seen")).unwrap(), b"a\xff \xfeb|a\xff \xfeb|caf\xe9");
        std::fs::remove_file(w.dir.join("seen")).unwrap();
    };
    check();
    w.crash();
    assert_eq!(finish(w.command(&format!("restart {id}")).env("ODD", odd)).code, 0);
    check();
    assert_eq!(finish(w.command("stop --workspace").arg(&folder)).code, 0);
    assert_eq!(w.workload(), []);
}

#[test]
fn what_a_terminal_starts_has_the_same_owner() {
    let w = World::new();
    let script = "echo ${CODEX_THREAD_ID-none}; termctl run --name inner -- $D/nap 600";
    let outer = finish(w.command("run --thread worker -- sh -c").arg(script).env("CODEX_THREAD_ID", "boss")).out;
    w.ok(&format!("wait {outer}"));
    assert!(w.ok(&format!("logs {outer}")).starts_with("none\n"));
    assert_eq!(w.terminal("inner")["thread_id"], "worker");
    assert_eq!(w.json("thread show worker")["thread"]["parent_id"], "boss");
    assert_eq!(w.json(&format!("who --pid {}", w.until_naps(1)[0].pid))["terminal"]["name"], "inner");
    w.fails(3, &format!("who --pid {}", w.daemon()));
}

#[test]
fn a_live_name_is_unique_in_its_workspace() {
    let w = World::new();
    let first = w.idle("--name web --thread t");
    assert!(w.fails(6, "run --name web -- true").contains(&first));
    assert_eq!(w.idle("--name web --reuse"), first);
    w.fails(6, "run --name web --reuse -- true");
    w.fails(6, "run --name web --replace --thread other -- true");
    w.fails(127, "run --name web --replace --thread t -- no-such-program");
    assert_eq!(w.state(&first), "running");
    let second = w.idle("--name web --replace --thread t");
    let elsewhere = w.idle(&format!("--name web --cwd {}", w.workspace("blog").display()));
    assert_eq!((w.live(), w.naps().len()), ([second, elsewhere].into(), 2));
}

#[test]
fn restart_keeps_the_owner_and_can_take_the_callers_environment() {
    let w = World::new();
    let old = w.sh("--name web --thread t --label a=b", "echo $X; $D/nap 600");
    let pid = w.until_naps(1)[0].pid;
    let new = finish(w.command("restart web --update-env").env("X", "new")).out;
    w.printed(new.trim(), "new");
    let terminal = w.terminal("web");
    assert_eq!(
        (&terminal["id"], &terminal["thread_id"], &terminal["labels"]),
        (&json!(new.trim()), &json!("t"), &json!({"a": "b"}))
    );
    assert_eq!((w.state(&old), procs::look(pid)), ("stopped".into(), None));
    assert_eq!((w.ok("ls -q --label a=b"), w.ok("ls -q --label a=c")), (new.trim().into(), String::new()));
}

#[test]
fn readiness_waits_and_shows_the_last_output_of_a_command_that_dies() {
    let w = World::new();
    let id = w.sh("--ready-text 'port \\d+'", &format!("sleep .2; {LISTENER}"));
    let port = w.json("ls")["terminals"][0]["ports"][0].clone();
    assert_eq!(w.ok(&format!("logs {id}")), format!("port {port}"));
    assert_eq!(w.json(&format!("who --port {port}"))["terminal"]["id"], *id);
    w.ok(&format!("wait {id} --port {port}"));
    assert!(
        w.fails(1, "run --ready-text up -- sh -c 'echo address in use; exit 3'")
            .contains("exited (3) before it was ready\n  address in use")
    );
    // That port is open, but it is another terminal's.
    let late = w.exits(124, &format!("run --ready-port {port} --ready-timeout 200ms -- $D/nap 600"));
    assert_eq!(w.state(late.out.trim()), "running");
}

#[test]
fn limits_are_refused_with_the_limit() {
    let w = World::with_config("max_terminals = 2");
    let ids = [w.idle("--name a"), w.idle("")];
    assert!(w.fails(6, "run -- true").contains("limit of 2"));
    w.ok(&format!("restart {}", ids[0]));
    assert!(w.fails(2, &format!("run --name {} -- true", "n".repeat(300))).contains("limit is 256"));
    assert!(w.fails(2, &format!("wait a --text {}", "x".repeat(5000))).contains("limit is 4096"));
    w.fails(2, "wait a --text '((a{99}){99}){99}'");
    w.ok("thread new t0");
    (1..64).for_each(|depth| drop(w.ok(&format!("thread new t{depth} --parent t{}", depth - 1))));
    assert!(w.fails(6, "thread new t64 --parent t63").contains("limit of 64"));
}

#[test]
fn a_child_gets_the_callers_limits_and_niceness_and_not_the_daemons() {
    let w = World::new();
    w.shell("ulimit -St 600; termctl daemon start");
    let show = "sh -c 'nice; ulimit -St; ulimit -Ss'";
    let [direct, through_termd] = ["", "termctl run --attach --"]
        .map(|prefix| w.shell(&format!("ulimit -Ss 2048; nice -n 3 {prefix} {show}")).out);
    assert!(direct.ends_with("\n2048\n"), "{direct}");
    assert_eq!(through_termd.replace('\r', ""), direct);
}

#[test]
fn readiness_ends_when_the_command_fails_even_if_a_child_lingers() {
    let w = World::new();
    let failed = w.fails(1, "run --ready-text up --ready-timeout 1h -- sh -c '$D/nap 600 & echo boom; exit 3'");
    assert!(failed.contains("(3)") && failed.contains("boom"), "{failed}");
}

#[test]
fn no_queue_refuses_to_reuse_a_terminal_that_is_held() {
    let w = World::new();
    w.ok("pause --all");
    w.idle("--name web");
    w.fails(6, "run --name web --reuse --no-queue -- $D/nap 600");
}
