//! Checkouts and their worktrees.

use serde_json::{Value, json};

use crate::harness::agent::{Agent, Kind};
use crate::harness::*;

/// Makes `shop` a real checkout, with a worktree inside it and one beside it.
fn checkout_with_worktrees() -> World {
    let w = World::new();
    let git = "git -c user.name=a -c user.email=a@example.com";
    let script = format!(
        "{git} init -qb main && {git} commit -qm a --allow-empty && {git} worktree add -q .trees/inner && {git} worktree add -q ../beside"
    );
    assert_eq!(w.shell(&script).code, 0);
    w
}

#[test]
fn a_repository_covers_its_worktrees_even_once_they_are_removed() {
    let w = checkout_with_worktrees();
    w.shell("mkdir -p $D/blog/.git");
    let ids = ["shop", "shop/.trees/inner", "beside", "blog"].map(|folder| w.idle(&format!("--cwd $D/{folder}")));
    assert_eq!(
        ids.each_ref().map(|id| w.terminal(id)["branch"].take()),
        [json!("main"), json!("inner"), json!("beside"), Value::Null]
    );

    w.shell("git worktree remove ../beside");
    w.ok("daemon restart");
    assert_eq!((w.ok("ls -q --orphaned"), &w.terminal(&ids[2])["orphaned"]), (ids[2].clone(), &json!("folder")));
    assert!(w.ok("ls --repo .").ends_with("termctl stop --repo . --orphaned"));
    w.ok("stop --repo $D/beside");
    assert_eq!((w.live(), w.naps().len()), ([ids[3].clone()].into(), 1));
    w.fails(3, "stop --repo /");
}

#[test]
fn a_pause_of_a_repository_holds_a_start_and_a_thread_in_a_worktree() {
    let w = checkout_with_worktrees();
    w.ok("thread new chat --workspace $D/beside");
    w.ok("pause --repo .");
    assert_eq!(w.state(&w.ok("run --cwd .trees/inner -- $D/nap 600")), "held");
    w.exits(124, "gate --thread chat --timeout 0");
    assert_eq!(each(&w.json("thread ls --repo .")["threads"], "branch"), ["beside"]);
    w.ok("resume --repo $D/beside");
    w.until_naps(1);
}

#[test]
fn an_inherited_workspace_swallows_no_checkout_below_it() {
    let w = World::new();
    w.shell("mkdir -p $D/blog/.git $D/shop/.git");
    w.shell("for d in shop blog; do cd $D/$d; TERMD_WORKSPACE=$D termctl run --name web --replace -- $D/nap 600; done");
    assert_eq!(w.naps().len(), 2);
}

#[test]
fn a_removed_worktree_stays_in_its_repository_when_its_server_makes_the_folder_again() {
    let w = checkout_with_worktrees();
    let id = w.idle("--cwd $D/beside");
    w.shell("git worktree remove ../beside; mkdir -p ../beside/.cache");
    until("the folder to be read again", || w.terminal(&id)["branch"].is_null());
    assert_eq!(w.ok("ls -q --repo ."), id);
}

#[test]
fn a_mistyped_folder_is_no_repository_and_a_bare_one_is() {
    let w = checkout_with_worktrees();
    w.idle("");
    w.fails(3, "stop --repo vendor/blgo");
    w.shell("git clone -q --bare . $D/bare.git && git -C $D/bare.git worktree add -q $D/of-bare main");
    let id = w.idle("--cwd $D/of-bare");
    assert_eq!(w.ok("ls -q --repo $D/bare.git"), id);
}

#[test]
fn a_restart_out_of_a_removed_worktree_is_no_leftover() {
    let w = checkout_with_worktrees();
    let old = w.idle("--name web --cwd $D/beside");
    w.shell("git worktree remove ../beside");
    w.ok(&format!("restart {old} --cwd ."));
    let web = w.terminal("web");
    assert_eq!((&web["orphaned"], &web["branch"]), (&Value::Null, &json!("main")));
}

#[test]
fn an_entry_stays_in_a_nested_worktree_that_is_removed() {
    crate::isolated(|w| {
        w.shell("mkdir -p $D/shop/.git $D/shop/inner/.git");
        let mut agent = Agent::hosted(&w, Kind::Claude, "chat", "agent");
        agent.background("cd inner && exec $D/nap 600");
        w.until_naps(1);
        let entry = until_some("the entry", || Some(w.ok("ls -q --workspace inner")).filter(|id| !id.is_empty()));
        w.shell("rm -r inner");
        until("it is a leftover", || w.ok("ls -q --orphaned") == entry);
        assert!(text(&w.terminal(&entry)["workspace"]).ends_with("/inner"));
    });
}
