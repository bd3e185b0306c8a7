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

fn shim(w: &World) -> String {
    text(&setting(w, "profiles")[text(&setting(w, "defaultProfile"))]["path"][0])
}

fn tab(w: &World, arguments: &[&str]) -> Window {
    let mut command = w.program(&shim(w));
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
        assert_eq!(w.read(FILE), old);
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
    assert_eq!(setting(&w, "automationProfile"), json!({"path": "/bin/sh", "env": {"A": "b"}}));
    let edit = |text: String| text.replacen('{', "{\n  // later", 1);
    w.write(FILE, edit(w.read(FILE)));
    w.ok("integrate vscode --remove");
    assert_eq!(w.read(FILE), edit(format!("{old:#}")));
}

#[test]
fn a_shell_opens_on_another_machine_without_the_state_folder_and_just_after_the_removal() {
    let w = World::new();
    w.ok(INTEGRATE);
    let (cached, paths) = (shim(&w), setting(&w, "profiles")["sh (termd)"]["path"].take());
    assert_eq!(
        (&paths[1], &paths[2], setting(&w, "automationProfile")),
        (&json!("/bin/sh"), &json!("sh"), Value::Null)
    );
    w.shell("rm -r $D/state");
    tab(&w, &["-c", "echo in termd ${TERMD_TERMINAL:+yes}"]).shows("in termd yes");
    w.ok(&format!("{INTEGRATE} --remove"));
    assert_eq!(w.shell(&format!("{cached} -c 'echo [$TERMD_TERMINAL]'")).out.trim(), "[]");
}

#[test]
#[cfg(target_os = "linux")]
fn each_installed_editor_is_found() {
    let w = World::new();
    w.fails(3, "integrate vscode");
    let roots = [
        ".config/Code",
        ".config/VSCodium",
        ".config/Windsurf",
        ".var/app/com.visualstudio.code/config/Code",
        ".local/share/code-server",
    ];
    let others =
        [".config/Code/User/profiles/-1a2b/settings.json", ".vscode-server-insiders/data/Machine/settings.json"];
    others.iter().for_each(|file| w.write(file, "{}"));
    roots.iter().for_each(|root| w.write(&format!("{root}/machineid"), ""));
    w.ok("integrate vscode");
    assert!(roots.iter().all(|root| w.read(&format!("{root}/User/settings.json")).contains("(termd)")));
    assert!(others.iter().all(|file| w.read(file).contains("(termd)")));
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
    w.write(&shim(&w), w.read(&shim(&w)).replace("/termctl ", "/gone "));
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
            (setting(&w, "defaultProfile"), &setting(&w, "profiles")["bash (termd)"]["args"]),
            ("bash (termd)".into(), &json!(["-l"]))
        );
        w.ok(&format!("{INTEGRATE} --remove"));
        assert_eq!(w.read("dotfiles.json"), settings("bash", profile).to_string());
    }
    w.write(FILE, settings("mine", json!({"path": "/no/shell"})).to_string());
    assert!(w.fails(1, INTEGRATE).contains("/no/shell"));
}

#[test]
fn a_profile_that_opens_a_shell_by_a_command_is_no_task() {
    let mut w = World::new();
    let profiles = json!({"mine": {"path": "sh", "args": ["-c", "exec cat"]}});
    let key = |name: &str| format!("terminal.integrated.{name}.{SYSTEM}");
    w.write(FILE, json!({key("profiles"): profiles, key("defaultProfile"): "mine"}).to_string());
    w.ok(INTEGRATE);
    let variables = setting(&w, "profiles")["sh (termd)"]["env"].take();
    w.env.insert("TERMD_INTERACTIVE", text(&variables["TERMD_INTERACTIVE"]).into());
    let mut tab = tab(&w, &["-c", "echo up; exec cat"]);
    tab.shows("up");
    assert_eq!(w.ok("logs --workspace ."), "");
}
