//! Ids, names and scopes, and how terminals are listed.

use crate::harness::*;

#[test]
fn an_unknown_or_ambiguous_id_changes_nothing() {
    let w = World::new();
    let first = w.idle("");
    assert!(w.fails(2, &format!("stop {}", &first[..1])).contains("too short"));
    let ids: Vec<_> = (0..10).map(|_| w.idle("")).chain([first]).collect();
    let sharing = |digit: &str| ids.iter().filter(|id| id.starts_with(digit)).count();
    let digit = ids.iter().map(|id| &id[..1]).find(|digit| sharing(digit) > 1).unwrap();
    assert!(w.fails(4, &format!("stop {digit}")).contains(&format!("matches {} terminals", sharing(digit))));
    w.fails(3, &format!("stop {} no-such-name", ids[0]));
    for blank in ["''", "' '", "--thread ''", "--workspace ''", "", "--all --thread t"] {
        w.fails(2, &format!("stop {blank}"));
    }
    assert_eq!(w.naps().len(), 11);
    w.ok(&format!("stop ' {} '", ids[0][..5].to_uppercase()));
    assert_eq!(w.json(&format!("stop {}", &ids[0][..5]))["outcomes"][0]["result"], "already_ended");
    assert_eq!(w.naps().len(), 10);
}

#[test]
fn only_commands_that_change_nothing_look_in_other_workspaces() {
    let w = World::new();
    let id = w.idle(&format!("--name web --cwd {}", w.workspace("blog").display()));
    assert_eq!(w.terminal("web")["id"], *id);
    assert!(w.fails(3, "stop web").contains(&id));
    assert_eq!(w.naps().len(), 1);
}

#[test]
fn a_stop_goes_down_the_parents_and_not_the_forks() {
    let w = World::new();
    for it in ["root", "child --parent root", "leaf --parent child", "fork --forked-from root"] {
        w.ok(&format!("thread new {it}"));
    }
    let [_, _, leaf, fork] = ["root", "child", "leaf", "fork"].map(|thread| w.idle(&format!("--thread {thread}")));
    assert_eq!(finish(w.command("stop").env("TERMD_THREAD", "child")).code, 0);
    assert_eq!(finish(w.command("stop").env("TERMD_THREAD", "never-seen")).code, 0);
    assert!(w.live().len() == 3 && w.live().contains(&leaf));
    w.fails(3, "stop --thread never-seen");
    w.ok("stop --thread root");
    assert_eq!((w.live(), w.naps().len()), ([fork].into(), 1));
}

#[test]
fn a_subfolder_does_not_stop_its_workspace_and_a_deleted_one_still_matches() {
    let w = World::new();
    w.write("shop/src/file", "");
    let kept = w.idle("");
    assert!(w.fails(2, "stop --workspace src").contains(&format!("workspace {}/shop;", w.dir.display())));
    w.idle(&format!("--cwd {}", w.workspace("gone").display()));
    std::fs::remove_dir_all(w.dir.join("gone")).unwrap();
    w.ok("stop --workspace ../gone/");
    w.fails(3, "stop --workspace $D/typo");
    assert_eq!(w.live(), [kept].into());
}

#[test]
fn only_ended_terminals_can_be_removed() {
    let w = World::new();
    let (live, ended, other) = (w.idle(""), w.sh("", "echo bye"), w.sh("", "true"));
    for id in [&ended, &other] {
        w.reaches(id, "exited");
    }
    w.fails(6, &format!("rm {ended} {live}"));
    w.ok(&format!("rm {ended}"));
    w.fails(3, &format!("logs {ended}"));
    assert!(!w.has(&format!("state/terminals/{ended}")));
    assert_eq!(w.ok("prune --older-than 1h"), "removed 0 terminals");
    w.ok("prune");
    assert_eq!(w.ok("ls --ended -q"), live);
}

#[test]
fn escapes_and_newlines_are_inert_in_every_listing() {
    let w = World::new();
    let nasty = quote("x\x1b[2J\nforged\u{9b}\x07");
    w.ok(&format!("thread new {nasty} --title {nasty} --permission {nasty}"));
    w.ok(&format!("turn begin --thread {nasty} {nasty}"));
    let id = w.ok(&format!("run --name {nasty} --thread {nasty} --label a={nasty} -- sh -c 'printf \"a\\033]0;x\\007b\\n\"; $D/nap 600' {nasty}"));
    w.printed(&id, "ab");
    w.ok(&format!("pause --thread {nasty} --reason {nasty}"));
    let own = [format!("show {id}"), format!("thread show {nasty}"), format!("stop {id} --dry-run")];
    for line in ["ls", "ls --json", "thread ls", "pauses", "tabs", "audit"].map(String::from).into_iter().chain(own) {
        let output = w.ok(&line);
        assert!(output.contains("forged") && !output.contains("\nforged"), "{line}: {output}");
        assert!(output.chars().all(|letter| !letter.is_control() || letter == '\n'), "{line}: {output:?}");
    }
}

#[test]
fn a_listing_says_whose_each_terminal_is() {
    let w = World::new();
    w.ok("thread new fix --title 'Fix checkout'");
    w.ok("turn begin --thread fix go");
    let blog = w.ok(&format!("run --cwd {} -- sleep 600", w.workspace("blog").display()));
    let web = w.sh("--name web --thread fix --ready-text ready", "echo ready; sleep 600");
    let tests = w.ok("run --name tests --thread search -- sleep 600");
    w.ok("pause --thread search --reason 'plan review'");
    let listing = [(blog, "0blogx"), (web, "0webxx"), (tests, "0tests")]
        .iter()
        .fold(w.ok("ls"), |text, (id, fixed)| text.replace(id, fixed));
    let is_age = |word: &&str| word.strip_suffix('s').is_some_and(|number| number.parse::<u32>().is_ok());
    let lines: Vec<_> = listing
        .lines()
        .map(|line| line.split_whitespace().filter(|word| !is_age(word)).collect::<Vec<_>>().join(" "))
        .collect();
    insta::assert_snapshot!(lines.join("\n"), @r"
    shop ~/shop
    Fix checkout (working) thread fix
    [0webxx] web running sh -c 'echo ready; sleep 600'
    ↳ ready
    search (paused: plan review)
    [0tests] tests paused sleep 600
    blog ~/blog
    [0blogx] running sleep 600
    ");
    insta::assert_snapshot!(w.fails(3, "stop 3000"), @r#"
    error: no terminal matches "3000"; nothing was changed
    hint: for a port or a pid, try `termctl who --port 3000` or `--pid 3000`
    "#);
    assert!(w.json("ls --long web")["terminals"][0]["memory_bytes"].as_u64().unwrap() > 0);
}

#[test]
fn a_subfolder_does_not_pause_a_workspace_that_has_only_threads() {
    let w = World::new();
    w.write("plain/sub/file", "");
    w.ok("thread new t --workspace $D/plain");
    assert!(w.fails(2, "pause --workspace $D/plain/sub").ends_with("/plain\n"));
    w.ok("thread close t");
    w.ok("thread new home --workspace $D");
    w.ok("pause --workspace $D/plain/sub");
}
