use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use termd_proto::v1::Observation;

use super::*;

/// An agent that is unlike the built-in ones in each way that the format allows.
const UNLIKE: &str = r#"
    title = "Other"
    events = [
        { name = "notice", means = "permission_requested", when = { name = "about.kind", value = "dialog*" } },
        { name = "tool.before", means = "tool_starting", holds = true },
    ]
    environment = { command = { name = "IN_SHELL", value = "1" } }
    fields = { event = ["type"], session = ["session_id", "sessionId"], tool = ["tool"], command = ["args.line"] }
    tools = { shell = ["run"] }
    replies = { deny = { json = { block = true, why = ["{text}"] } } }
    hooks = { file = { folder = ".other", name = "termd.js" }, longest_wait = 60, layout = { plugin = ["other.js"] } }
"#;

fn parse(text: &str) -> Result<Profile, (usize, String)> {
    catalog::parse("other", text, |_| Ok(format!("run({PLUGIN_COMMAND})")))
}

#[test]
fn a_wrong_profile_names_its_line() {
    let cases = [
        ("tool_starting", "tool_startin", 5, "unknown variant"),
        ("holds = true", "holds = false", 3, "a pause needs"),
        ("holds = true", "holds = true, ends_turn = true", 5, "needs the reply"),
        ("longest_wait = 60", "longest_wait = 5", 11, "more than 10"),
        ("json = { block = true, why = [\"{text}\"] }", "exit = 0", 10, "needs an exit code"),
        ("tools =", "tool =", 9, "unknown field"),
    ];
    for (right, wrong, line, words) in cases {
        let (found, problem) = parse(&UNLIKE.replace(right, wrong)).unwrap_err();
        assert!(found == line && problem.contains(words), "{wrong}: line {found}: {problem}");
    }
    parse(&format!("\u{feff}{}", UNLIKE.replace('\n', "\r\n"))).unwrap();
}

#[test]
fn every_built_in_profile_parses_and_holds_tool_calls() {
    assert!(!all().is_empty());
    for profile in all() {
        assert!(
            profile.events.iter().any(|rule| rule.means == Meaning::ToolStarting && rule.holds),
            "{}",
            profile.name
        );
    }
}

#[test]
fn an_agent_with_other_fields_events_and_replies_needs_only_a_profile() {
    let profile = parse(UNLIKE).unwrap();
    let read = |event: serde_json::Value| Event::parse(&profile, event.to_string().as_bytes()).unwrap().request();
    let call = read(json!({"type": "tool.before", "sessionId": "s", "tool": "run", "args": {"line": "make"}})).unwrap();
    assert_eq!((&*call.thread_id, call.command.as_deref(), call.agent.as_deref()), ("s", Some("make"), Some("other")));

    let notice =
        |kind| read(json!({"type": "notice", "session_id": "s", "about": {"kind": kind}})).map(|it| it.observation());
    assert_eq!((notice("dialog_open"), notice("idle")), (Some(Observation::PermissionRequested), None));

    let denial = profile.replies.deny.json.as_ref().unwrap().fill("{text}", "a \"quoted\" {text}");
    assert_eq!(json!(denial), json!({"block": true, "why": ["a \"quoted\" {text}"]}));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_command_comes_whole_out_of_any_shell_that_is_no_wrapper(script in "[a-d '\"\\\\$&|;-]{1,30}") {
        prop_assert_eq!(wrapper::unwrap(&["bash".into(), "-c".into(), script.clone()]), script);
    }
}

#[test]
fn a_helpers_variables_name_no_thread() {
    let threads = |entries: &str| Marks::of(all(), entries.split(' ').map(str::as_bytes)).threads;
    assert_eq!(threads("CLAUDE_CODE_SESSION_ID=s AI_AGENT=claude-code_agent"), ["s"]);
    assert_eq!(threads("CLAUDE_CODE_SESSION_ID=s AI_AGENT=claude-code_harness"), [""; 0]);
}

#[test]
fn a_tag_counts_events_and_tells_agents_apart() {
    let first = Tag::next(b"one", None, 700, false);
    let (second, other) = (Tag::next(b"one", Some(first), 9, true), Tag::next(b"two", Some(first), 9, false));
    assert_eq!((second.key(), second.serial(), second.begins_shell_call()), (first.key(), 701, true));
    assert!(other.key() != first.key() && other.serial() == 9);
    assert_eq!([second.limit(), u64::MAX, 1024].map(Tag::of_limit), [Some(second), None, None]);
}

#[test]
fn what_people_work_in_is_shared_and_what_a_test_drives_is_not() {
    let shared = SharedPrograms::new(&never_adopt_by_default());
    let is_server = |name, executable: &str, line: &str| {
        shared.is_server(&Program::of(
            name,
            Some(executable.as_ref()),
            &line.split(',').map(Into::into).collect::<Vec<_>>(),
        ))
    };
    assert!(is_server("tmux: server", "/usr/bin/tmux", "tmux,new"));
    assert!(is_server("PM2 v6.0.1: God", "/usr/bin/node", "PM2 v6.0.1: God Daemon (/home/a/.pm2)"));
    assert!(is_server("2.1.358", "/home/a/.local/share/claude/versions/2.1.358", "x,daemon,run"));
    assert!(is_server("Notes", "/Applications/Notes.app/Contents/MacOS/Notes", "Notes"));
    assert!(!is_server(
        "Python",
        "/Applications/Xcode.app/Contents/Developer/Python.app/Contents/MacOS/Python",
        "python3"
    ));
    assert!(!is_server("chromium", "/usr/lib/chromium/chromium", "/usr/lib/chromium/chromium --headless=new"));
    assert!(!is_server("node", "/usr/bin/node", "node,/home/codex/server.js,app-server"));
    assert!(!is_server("codex", "/opt/codex", "codex,exec"));
}

#[test]
fn codexs_updater_is_shared_and_is_no_agent() {
    let program = Program::of("codex", None, &["codex app-server daemon pid-update-loop".into()]);
    assert_eq!((program.agent, program.is_agents_server), (None, true));
}

#[test]
fn only_a_browser_needs_its_arguments_to_count_as_shared() {
    let shared = SharedPrograms::new(&never_adopt_by_default());
    assert_eq!(["chromium", "tmux"].map(|name| shared.has(&Program::of(name, None, &[]))), [false, true]);
}
