//! Threads: the tree, the brief, transcripts and effects.

use std::collections::{BTreeMap, HashMap, HashSet};

use termd_proto::json::word;
use termd_proto::text::{count, fit, inert};
use termd_proto::v1::{Brief, Effect, NoteKind, Question, Thread, ThreadStatus, Turn, TurnState};

use super::{columns, interventions, path, table, terminals};
use crate::age;

const LONG_ID: usize = 24;

pub fn title(thread: &Thread) -> String {
    fit(thread.title.as_ref().unwrap_or(&thread.id), 60)
}

/// The thread's title with whatever is notable about it, and the id that commands take.
pub fn heading(thread: &Thread, pause_reasons: &[String]) -> String {
    let paused =
        if pause_reasons.is_empty() { "paused".into() } else { format!("paused: {}", pause_reasons.join(", ")) };
    let facts =
        [(thread.status() != ThreadStatus::Idle).then(|| word(thread.status())), thread.paused.then_some(paused)];
    let facts = facts.into_iter().flatten().chain(marks(thread).map(String::from)).collect::<Vec<_>>().join(", ");
    let id = thread.title.as_ref().map_or(String::new(), |_| format!("  thread {}", short_name(thread)));
    if facts.is_empty() { title(thread) + &id } else { format!("{} ({facts}){id}", title(thread)) }
}

/// What to type for it: its id, unless that is too long to.
pub fn short_name(thread: &Thread) -> String {
    if thread.id.len() > LONG_ID { thread.handle.clone() } else { inert(&thread.id).into() }
}

/// What is notable about its agent.
pub fn marks(thread: &Thread) -> impl Iterator<Item = &'static str> {
    let marks = [
        (thread.interrupting, "interrupting"),
        (thread.failure.is_some(), "failed"),
        (thread.agent_gone, "agent gone"),
    ];
    marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark)
}

/// The one line that says most about what it is doing.
pub fn note(thread: &Thread) -> Option<String> {
    let asked = thread.question.as_ref().map(|it| format!("? {}", question(it)));
    let failure = thread.failure.as_ref().map(|why| format!("! {why}"));
    asked.or(failure).or(thread.tool.as_ref().map(|tool| format!("▸ {tool}")))
}

/// The threads in their order, but each followed by its descendants; and how many of its ancestors are among them.
pub fn nested<'a>(threads: &[&'a Thread]) -> Vec<(&'a Thread, usize)> {
    let listed: HashSet<_> = threads.iter().map(|thread| &thread.id).collect();
    let mut children = HashMap::<_, Vec<_>>::new();
    for &thread in threads.iter().rev() {
        children.entry(thread.parent_id.as_ref().filter(|parent| listed.contains(parent))).or_default().push(thread);
    }
    let mut pending: Vec<_> = children.remove(&None).into_iter().flatten().map(|root| (root, 0)).collect();
    let mut nested = Vec::new();
    while let Some((thread, depth)) = pending.pop() {
        nested.push((thread, depth));
        pending.extend(children.remove(&Some(&thread.id)).into_iter().flatten().map(|child| (child, depth + 1)));
    }
    nested
}

/// Each tree is shown in the workspace of its root.
pub fn tree(threads: &[Thread]) -> String {
    let threads: Vec<_> = threads.iter().collect();
    let (mut workspaces, room) = (BTreeMap::<_, Vec<_>>::new(), columns());
    for tree in nested(&threads).chunk_by(|_, (_, depth)| *depth > 0) {
        workspaces.entry(&tree[0].0.workspace).or_default().extend_from_slice(tree);
    }
    let mut out = String::new();
    for (workspace, threads) in workspaces {
        out += &format!("{}\n", path(workspace));
        let rows: Vec<_> = threads.iter().map(|&(thread, depth)| row(thread, depth)).collect();
        for ((thread, depth), row) in threads.into_iter().zip(table("", &rows)) {
            let note = note(thread).or(thread.preview.as_ref().map(|line| format!("↳ {line}")));
            out += &row;
            out.extend(note.map(|note| fit(&format!("    {}{note}", "  ".repeat(depth)), room) + "\n"));
        }
    }
    out
}

fn row(thread: &Thread, depth: usize) -> Vec<String> {
    let counts =
        [(thread.terminal_count, "terminal"), (thread.turn_count, "turn"), (thread.question_count, "question")];
    let counts =
        counts.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number as usize, noun));
    let fork = thread.forked_from_id.iter().map(|source| format!("fork of {}", fit(source, 20)));
    let counts = Some(counts.chain(fork).collect::<Vec<_>>().join(", ")).filter(|counts| !counts.is_empty());
    let about = thread.title.iter().map(|title| fit(title, 40)).chain(counts.map(|counts| format!("({counts})")));
    vec![
        format!("{} {}{}", if thread.active { '*' } else { ' ' }, "  ".repeat(depth), short_name(thread)),
        [word(thread.status())]
            .into_iter()
            .chain(thread.paused.then_some("paused").into_iter().chain(marks(thread)).map(String::from))
            .collect::<Vec<_>>()
            .join(", "),
        about.collect::<Vec<_>>().join("  "),
    ]
}

pub fn question(question: &Question) -> String {
    // This comes last, so that a line that is cut loses it before any of the command.
    let place = match question {
        Question { answer_in_agent: true, .. } => " (answer it in the agent)",
        Question { is_permission: true, text_is_cut: false, .. } => " (answer allow or deny)",
        _ => "",
    };
    let options = if question.options.is_empty() {
        String::new()
    } else {
        format!("  [{}]", inert(&question.options.join(" | ")))
    };
    format!("{}  {}{options}{place}", question.id, inert(&question.text.replace('\n', " ⏎ ")))
}

pub fn brief(brief: &Brief) -> String {
    let Some(thread) = &brief.thread else { return String::new() };
    let names = |threads: &[Thread]| threads.iter().map(|it| it.id.clone()).collect::<Vec<_>>().join(", ");
    let facts = [
        ("id", format!("{}, or {}", thread.id, thread.handle)),
        ("agent", thread.agent.clone().unwrap_or_default()),
        ("status", format!("{} for {}", word(thread.status()), age(thread.status_since.as_ref()))),
        ("in a call", thread.tool.clone().unwrap_or_default()),
        ("failure", thread.failure.clone().unwrap_or_default()),
        ("workspace", path(&thread.workspace)),
        ("runs in", thread.host_terminal_id.clone().unwrap_or_default()),
        ("ancestors", names(&brief.ancestors)),
        ("forked from", thread.forked_from_id.clone().unwrap_or_default()),
        ("children", names(&brief.children)),
        ("permissions", thread.permissions.join(", ")),
        (
            "transcript",
            format!("{}, context revision {}", count(thread.turn_count as usize, "turn"), thread.context_revision),
        ),
    ];
    let facts = facts
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("  {name:13}{}\n", inert(&value)));
    let sections = [
        ("questions", brief.questions.iter().map(|it| format!("  {}\n", question(it))).collect()),
        ("pauses", interventions::pauses("  ", &brief.pauses)),
        ("terminals", table("  ", &brief.terminals.iter().map(terminals::row).collect::<Vec<_>>()).concat()),
        ("latest turns", turns("  ", &brief.turns, false)),
        ("last intervention", interventions::audit("  ", brief.last_intervention.as_slice())),
    ];
    let sections =
        sections.into_iter().filter(|(_, body)| !body.is_empty()).map(|(name, body)| format!("{name}\n{body}"));
    [heading(thread, &[]) + "\n"].into_iter().chain(facts).chain(sections).collect()
}

/// Turns with their notes; unless `in_full`, only the open turn's.
pub fn turns(indent: &str, turns: &[Turn], in_full: bool) -> String {
    let mut lines = Vec::new();
    for turn in turns {
        lines.push(format!(
            "{}  {}{}  {}",
            turn.id,
            word(turn.state()),
            if turn.undone { ", undone" } else { "" },
            turn.prompt
        ));
        for note in turn.notes.iter().filter(|_| in_full || turn.state() == TurnState::Open) {
            let shown = if note.kind() == NoteKind::Output { usize::MAX } else { 1 };
            lines.extend(note.text.lines().take(shown).map(|line| format!("  {:10}{line}", word(note.kind()))));
        }
    }
    let room = columns();
    lines.iter().map(|line| fit(&format!("{indent}{line}"), room) + "\n").collect()
}

pub fn effects(effects: &[Effect]) -> String {
    let row = |effect: &Effect| {
        let terminal = effect
            .terminal_id
            .as_ref()
            .map(|id| format!("[{id}] {}", if effect.still_running { "still running" } else { "ended" }));
        vec![word(effect.kind()), terminal.unwrap_or_default(), fit(&effect.text, 200)]
    };
    if effects.is_empty() {
        String::new()
    } else {
        format!("not undone:\n{}", table("  ", &effects.iter().map(row).collect::<Vec<_>>()).concat())
    }
}
