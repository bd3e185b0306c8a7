//! `integrate vscode` and its shims, with no editor. tests/editor has one.

use serde_json::{Value, json};

use crate::harness::window::Window;
use crate::harness::*;

const FILE: &str = "editor/settings.json";
const INTEGRATE: &str = "integrate vscode --settings $D/editor/settings.json";
const SYSTEM: &str = if cfg!(target_os = "macos") { "osx" } else { "linux" };

fn setting(w: &World, name: &str) -> Value {
    serde_json::from_str::<Value>(&w.read(FILE)).unwrap()[format!("terminal.integrated.{name}.{SYSTEM}")].take()
}

fn tab(w: &World, arguments: &[&str]) -> Window {
    let mut command = w.program(&text(&setting(w, "automationProfile")["path"]));
    command.args(arguments);
    Window::open(command, 80, 24)
}

#[test]
fn settings_as_people_save_them_are_kept_and_restored_to_the_byte() {
    let w = World::new();
    for old in ["", "{}", "// none\n", "\u{feff}{\r\n\t// mine\r\n\t\"a\": [1e3,], /* too */\r\n}\r\n", r#"{"a": 1}"#] {
        w.write(FILE, old);
        w.ok(&format!("{INTEGRATE} --dry-run"));
        assert_eq!(w.read(FILE), old);
        w.ok(INTEGRATE);
        let new = w.read(FILE);
        assert!(
            new.contains("sh (termd)")
                && ["\u{feff}", "// mine\r\n", "1e3", "// none"].iter().all(|it| new.contains(it) == old.contains(it))
        );
        assert!(!old.contains('\r') || new.matches('\n').count() == new.matches("\r\n").count());
        assert_eq!(w.json(INTEGRATE)["changed_files"], json!([]));
        w.ok(&format!("{INTEGRATE} --remove"));
        assert_eq!((w.read(FILE), w.has("state/vscode/shims/bin/sh")), (old.into(), false));
    }
    for broken in ["[]", "{\"a\": }", &format!("{{\"terminal.integrated.profiles.{SYSTEM}\": 5}}")] {
        w.write(FILE, broken);
        assert!(w.fails(1, INTEGRATE).contains("nothing was changed"));
        assert_eq!((w.read(FILE), w.has("state/vscode/undo.json")), (broken.into(), false));
    }
}

#[test]
fn the_users_own_profiles_are_carried_over_and_come_back_beside_later_edits() {
    let w = World::new();
    let old = json!({
        format!("terminal.integrated.profiles.{SYSTEM}"): {"mine": {"path": "/bin/bash", "args": ["--norc"]}},
        format!("terminal.integrated.defaultProfile.{SYSTEM}"): "mine",
        format!("terminal.integrated.automationProfile.{SYSTEM}"): {"path": "/bin/sh", "env": {"A": "b"}},
    });
    w.write(FILE, format!("{old:#}"));
    w.ok(INTEGRATE);
    assert_eq!(setting(&w, "profiles")[text(&setting(&w, "defaultProfile"))]["args"], json!(["--norc"]));
    assert_eq!(setting(&w, "automationProfile")["env"], json!({"A": "b"}));
    let edit = |text: String| text.replacen('{', "{\n  // later", 1);
    w.write(FILE, edit(w.read(FILE)));
    w.ok("integrate vscode --remove");
    assert_eq!(w.read(FILE), edit(format!("{old:#}")));
}

#[test]
fn a_profile_for_tasks_that_runs_termctl_itself_is_replaced_and_restored_whole() {
    let w = World::new();
    let old = json!({"path": "termctl", "args": ["run", "--attach", "--", "bash"]});
    w.write(FILE, json!({ format!("terminal.integrated.automationProfile.{SYSTEM}"): old }).to_string());
    w.ok(INTEGRATE);
    assert!(!setting(&w, "automationProfile")["args"].to_string().contains("--attach"));
    w.ok(&format!("{INTEGRATE} --remove"));
    assert_eq!(setting(&w, "automationProfile"), old);
}

#[test]
#[cfg(target_os = "linux")]
fn each_installed_editor_is_found() {
    let w = World::new();
    w.fails(3, "integrate vscode");
    let roots = [".config/Code", ".config/VSCodium", ".config/Cursor", ".local/share/code-server"];
    roots.iter().for_each(|root| w.write(&format!("{root}/machineid"), ""));
    w.ok("integrate vscode");
    assert!(roots.iter().all(|root| w.read(&format!("{root}/User/settings.json")).contains("(termd)")));
    w.ok("integrate vscode --remove");
    assert!(roots.iter().all(|root| !w.has(&format!("{root}/User/settings.json"))));
}

#[test]
fn a_shim_exits_as_its_task_does_and_its_shell_ends_with_the_tab() {
    let w = World::new();
    w.ok(INTEGRATE);
    let mut task = tab(&w, &["-c", r#"echo "[$TERMD_TERMINAL $0]"; exit 7"#, "a  'b"]);
    task.shows(" a  'b]");
    assert_eq!(task.process.code(), 7);
    assert!(task.text().contains(&format!("[{} ", w.ok("ls -aq"))));

    let mut shell = tab(&w, &[]);
    shell.press("$D/nap 600\r");
    w.until_naps(1);
    let own = shell.process.0.id() as i32;
    until("the tab to look busy", || w.processes().iter().any(|process| process.parent == own));
    drop(shell.master);
    until("all of it to end", || w.workload().is_empty());
}

#[test]
fn a_shell_opens_whatever_is_wrong_with_termd() {
    let w = World::new();
    w.ok(INTEGRATE);
    let opens = |why: &str| {
        let mut shell = tab(&w, &[]);
        shell.shows(why);
        shell.press("echo in' '[$TERMD_TERMINAL]\r");
        shell.shows("in []");
    };
    w.write("state/config.toml", "no toml");
    opens("outside termd");
    w.write("state/config.toml", "");
    w.ok("pause --all");
    opens("pause p-");
    let shim = w.read("state/vscode/shims/bin/sh");
    w.write("state/vscode/shims/bin/sh", shim.replace("/termctl ", "/gone "));
    opens("termctl does not run");
}

#[test]
fn variables_partial_profiles_later_choices_and_links_are_respected() {
    let mut w = World::new();
    let settings = |default: &str, profile: Value| json!({format!("terminal.integrated.profiles.{SYSTEM}"): {default: profile}, format!("terminal.integrated.defaultProfile.{SYSTEM}"): default});
    w.env.insert("WHERE", "/bin".into());
    w.shell("mkdir $D/editor; ln -s ../dotfiles.json $D/editor/settings.json");
    w.ok(INTEGRATE);
    for profile in [json!({"args": ["-l"]}), json!({"path": "${env:WHERE}/bash", "args": ["-l"]})] {
        w.write(FILE, settings("bash", profile.clone()).to_string());
        w.ok(INTEGRATE);
        assert_eq!(
            (setting(&w, "defaultProfile"), &setting(&w, "automationProfile")["args"]),
            ("bash (termd)".into(), &json!(["-l"]))
        );
        w.ok(&format!("{INTEGRATE} --remove"));
        assert_eq!(w.read("dotfiles.json"), settings("bash", profile).to_string());
    }
    w.write(FILE, settings("mine", json!({"path": "/no/shell"})).to_string());
    assert!(w.fails(1, INTEGRATE).contains("/no/shell"));
}
