//! Replays what the real agents sent in the scenario of `tests/profiles/run`.

use termd_proto::v1::{Observation, ObserveRequest};

use crate::{Ending, Event, profile};

const RECORDED: [(&str, &str); 5] = [
    ("copilot", include_str!("../recordings/copilot.jsonl")),
    ("gemini", include_str!("../recordings/gemini.jsonl")),
    ("opencode", include_str!("../recordings/opencode.jsonl")),
    ("pi", include_str!("../recordings/pi.jsonl")),
    ("qwen", include_str!("../recordings/qwen.jsonl")),
];

fn replay(name: &str, recording: &str) -> Vec<ObserveRequest> {
    let request = |line: &str| {
        let event = Event::parse(profile(name).unwrap(), line.as_bytes()).unwrap();
        assert!(event.rule().is_none() || event.cwd() == Some("/scratch/project"), "{name}: {line}");
        event.request()
    };
    recording.lines().filter_map(request).collect()
}

fn with(requests: &[ObserveRequest], observation: Observation) -> impl Iterator<Item = &ObserveRequest> {
    requests.iter().filter(move |request| request.observation() == observation)
}

#[test]
fn each_agents_events_tell_of_the_same_prompts_and_commands() {
    for (name, recording) in RECORDED {
        let requests = replay(name, recording);
        let session = &requests[0].thread_id;
        assert!(requests.iter().all(|it| it.parent_id.as_ref().unwrap_or(&it.thread_id) == session), "{name}");

        let prompts: Vec<_> = with(&requests, Observation::Prompted).map(|it| it.text.as_str()).collect();
        assert_eq!(prompts[..4], ["Serve the shop", "Edit it", "Think it over", "Follow the log"], "{name}");
        for observation in [Observation::ToolStarting, Observation::ToolFinished] {
            let programs = with(&requests, observation).filter_map(|it| it.command.as_ref()?.split(' ').next());
            assert_eq!(programs.take(3).collect::<Vec<_>>(), ["serve", "serve", "touch"], "{name}");
        }
        assert!(with(&requests, Observation::TurnFinished).count() >= 3, "{name}");
    }
}

#[test]
fn dialogs_subagents_and_failures_show_where_the_agent_has_them() {
    for (name, recording) in RECORDED {
        let requests = replay(name, recording);
        let dialogs: Vec<_> = with(&requests, Observation::PermissionRequested).collect();
        assert_eq!(dialogs.len(), usize::from(name != "pi"), "{name}");
        assert!(dialogs.iter().all(|dialog| dialog.text.ends_with(": mkdir made")), "{name}");

        let has_subagent = requests.iter().any(|it| it.parent_id.is_some() && it.command.is_some());
        assert_eq!(has_subagent, !["gemini", "pi"].contains(&name), "{name}");
        let tells_failure = requests.iter().any(|it| it.has_failed && it.text.contains("no credit is left"));
        assert_eq!(tells_failure, profile(name).unwrap().control.transcript.is_none(), "{name}");
    }
}

#[test]
fn a_transcript_tells_of_the_sessions_end_of_a_turn_and_not_of_a_subagents() {
    let read =
        |lines: &str| profile("copilot").unwrap().control.transcript.as_ref().unwrap().ending_in(lines.as_bytes());
    assert_eq!(read("{\"type\":\"abort\",\"agentId\":\"a\"}\nnot JSON\n{\"type\":\"user.message\"}\n"), None);
    assert_eq!(read("[]\r\n{\"type\":\"abort\"}\r\n"), Some(Ending::Interrupted));
    assert_eq!(read(r#"{"type":"session.error","data":{"message":"why"}}"#), Some(Ending::Failed("why".into())));
}
