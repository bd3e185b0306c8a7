//! `integrate` changes only its own lines, and `doctor` follows what it wrote.

use crate::harness::World;

#[test]
fn adding_and_removing_gives_back_the_same_bytes() {
    let json =
        ["", "{}", r#"{"a":1}"#, "\u{feff}{\r\n\t\"hooks\": {\"Stop\": []}, // mine\r\n\t\"mcpServers\": {},\r\n}"];
    let toml = [
        "a.x = 1\r\nmodel = \"m\"\na.y = 2",
        "\u{feff}# first\n[mcp_servers.other]\ncommand = \"x\"\n\n# last\n",
        "mcp_servers = { other = { command = \"x\" } }\n",
        "\n",
    ];
    let files = [
        ("claude", ".claude/settings.json"),
        ("claude", ".claude.json"),
        ("codex", ".codex/hooks.json"),
        ("gemini", ".gemini/settings.json"),
        ("qwen", ".qwen/settings.json"),
        ("copilot", ".copilot/mcp-config.json"),
        ("opencode", ".config/opencode/opencode.json"),
        ("pi", ".pi/agent/mcp.json"),
        ("cursor", ".cursor/hooks.json"),
    ];
    let cases = files.into_iter().flat_map(|file| json.map(|text| (file, text)));
    for ((agent, file), text) in cases.chain(toml.map(|text| (("codex", ".codex/config.toml"), text))) {
        let w = World::new();
        w.write(file, text);
        w.ok(&format!("integrate {agent}"));
        assert!(w.read(file).contains("termctl"), "{file}: {text:?}");
        assert!(w.ok(&format!("integrate {agent}")).starts_with("nothing to change"));
        w.ok(&format!("integrate {agent} --remove"));
        assert_eq!((w.has(file), &*w.read(file)), (true, text), "{file}");
    }
}

#[test]
fn what_the_user_adds_meanwhile_stays_with_what_was_empty() {
    let w = World::new();
    w.write(".claude.json", "{\n  \"mcpServers\": {}\n}\n");
    w.ok("integrate claude");
    w.write(".claude.json", w.read(".claude.json").replacen('{', "{\n  \"new\": 1,", 1));
    w.ok("integrate claude --remove");
    assert_eq!(w.read(".claude.json"), "{\n  \"new\": 1,\n  \"mcpServers\": {}\n}\n");

    w.ok("integrate codex");
    let mine = "# about other\n[mcp_servers.other]\ncommand = \"x\"\n";
    w.write(
        ".codex/config.toml",
        format!("# mine\n{}{mine}[mcp_servers.termd.tools.x]\na = 1\n", w.read(".codex/config.toml")),
    );
    w.ok("integrate codex --remove");
    assert_eq!(w.read(".codex/config.toml"), format!("# mine\n{mine}"));
}

#[test]
fn a_users_wrapper_and_a_read_only_file_are_left_whole() {
    let w = World::new();
    let wrapper = r#"{"mcpServers": {"termd": {"command": "my-wrapper", "args": ["--log"]}}}"#;
    w.write(".claude.json", wrapper);
    for flag in ["", "--remove"] {
        assert!(w.exits(0, &format!("integrate claude {flag}")).err.contains("my-wrapper"));
        assert_eq!(w.read(".claude.json"), wrapper);
    }
    w.write(".codex/config.toml", "");
    w.shell("chmod 444 $D/.codex/config.toml");
    for flag in ["--dry-run", ""] {
        assert!(w.fails(1, &format!("integrate codex {flag}")).contains("read-only"));
    }
    assert!(!w.has(".codex/hooks.json"));
}

#[test]
fn a_hook_that_the_user_has_wrapped_gets_no_twin() {
    let w = World::new();
    w.ok("integrate codex");
    let wrapped = w.read(".codex/hooks.json").replace(r#""command": ""#, r#""command": "nice "#);
    w.write(".codex/hooks.json", &wrapped);
    assert!(w.exits(0, "integrate codex").err.contains("PreToolUse"));
    assert_eq!(w.read(".codex/hooks.json"), wrapped);
    assert!(w.shell("termctl doctor | grep codex").out.starts_with("ok"));

    let for_one_tool = r#"{"matcher": "WebFetch", "hooks": [{"command": "nice termctl hook codex"}]}"#;
    w.write(".codex/hooks.json", format!(r#"{{"hooks": {{"PreToolUse": [{for_one_tool}]}}}}"#));
    w.ok("integrate codex");
    let settings: serde_json::Value = serde_json::from_str(&w.read(".codex/hooks.json")).unwrap();
    assert_eq!(settings["hooks"]["PreToolUse"].as_array().unwrap().len(), 2);
}

#[test]
fn doctor_sees_what_is_missing_or_unreadable() {
    let w = World::new();
    let finding = || w.shell("termctl doctor | grep codex").out;
    w.ok("integrate codex");
    w.write(".codex/config.toml", "");
    assert!(finding().starts_with("warning") && finding().contains("config.toml"), "{}", finding());
    w.shell("TERMD_HOME=$D/other termctl integrate codex");
    assert!(finding().contains("another instance"), "{}", finding());
    w.write(".codex/hooks.json", "{");
    assert!(finding().starts_with("problem") && finding().contains("hooks.json"), "{}", finding());
}

#[test]
fn hooks_that_are_switched_off_are_said_to_be() {
    let w = World::new();
    w.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert!(w.exits(0, "integrate claude").err.contains("disableAllHooks"));
    assert!(w.exits(1, "doctor").out.contains("disableAllHooks"));
}

#[test]
fn what_is_written_outlasts_an_upgrade_that_repoints_a_link() {
    let mut w = World::new();
    w.env.insert("TERMD_SERVICE_MANAGER", "systemd".into());
    let install = "mkdir $D/1 $D/bin; cd $(dirname $(command -v termctl)); cp termctl termd termd-keeper $D/1; ln -s $D/1/termctl $D/bin";
    assert_eq!(w.shell(&format!("{install}; $D/bin/termctl integrate claude")).code, 0);
    let unit = w.shell("$D/bin/termctl service install --dry-run").out;
    assert!(unit.contains("/bin/termctl\" daemon run\n"), "{unit}");
    let finding = || w.shell("termctl doctor | grep claude").out;
    w.shell("mv $D/1 $D/2");
    assert!(finding().starts_with("problem") && finding().contains("/bin/termctl does not run"));
    w.shell("ln -sf $D/2/termctl $D/bin");
    assert!(finding().starts_with("ok"));
}

#[test]
fn with_no_name_it_sets_up_what_it_finds_and_one_bad_file_stops_no_other() {
    let w = World::new();
    let outcomes = |code, flags: &str| -> Vec<(String, bool)> {
        let done = crate::harness::finish(w.command(&format!("--json integrate {flags}")).env("PATH", "/nonexistent"));
        assert_eq!(done.code, code, "{}", done.err);
        let report: serde_json::Value = serde_json::from_str(&done.out).unwrap();
        let programs = report["programs"].as_array().unwrap().iter();
        programs.map(|it| (it["name"].as_str().unwrap().into(), it["error"].is_null())).collect()
    };
    assert_eq!(outcomes(0, ""), []);
    w.write(".copilot/config.json", "{}");
    w.write(".gemini/settings.json", "{ broken");
    w.write(".pi/agent/settings.json", "{}");
    let expected = [("copilot", true), ("gemini", false), ("pi", true)].map(|(name, is_fine)| (name.into(), is_fine));
    let made = [".copilot/hooks/termd.json", ".copilot/mcp-config.json", ".pi/agent/extensions/termd.ts"];
    assert_eq!((outcomes(1, "--dry-run"), made.map(|file| w.has(file))), (expected.to_vec(), [false; 3]));
    assert_eq!((outcomes(1, ""), made.map(|file| w.has(file))), (expected.to_vec(), [true; 3]));
    assert_eq!(w.read(".gemini/settings.json"), "{ broken");

    let agents = w.json("agents")["agents"].take();
    let integrated = agents.as_array().unwrap().iter().filter(|it| it["integrated"] == true);
    assert_eq!(integrated.map(|it| it["name"].as_str().unwrap()).collect::<Vec<_>>(), ["copilot", "pi"]);
    w.write(".gemini/settings.json", "{}");
    outcomes(0, "--remove");
    assert_eq!(made.map(|file| w.has(file)), [false; 3]);
}

#[test]
fn a_file_of_the_users_in_the_plugins_place_is_left_alone() {
    let (w, file) = (World::new(), ".pi/agent/extensions/termd.ts");
    w.write(file, "// mine");
    assert!(w.fails(1, "integrate pi").contains("another name"));
    w.ok("integrate pi --remove");
    assert_eq!((w.read(file), w.has(".pi/agent/mcp.json")), ("// mine".into(), false));
}
