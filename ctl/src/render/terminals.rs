//! Terminals: the listing, and one in detail.

use std::collections::HashMap;
use std::fmt::Write;

use termd_proto::json::word;
use termd_proto::text::{fit, inert};
use termd_proto::v1::{EndReason, GetResponse, ListResponse, Terminal, TerminalState};

use super::{age, columns, command, path, table, threads};

pub fn state(terminal: &Terminal) -> String {
    let exit = terminal.exit_signal.clone().or(terminal.exit_code.map(|code| code.to_string()));
    match (terminal.state(), terminal.end_reason(), exit) {
        (TerminalState::Exited, _, Some(exit)) => format!("exited ({exit})"),
        (TerminalState::Lingering, _, Some(exit)) if exit != "0" => format!("lingering ({exit})"),
        (TerminalState::Stopped, reason, _) if reason != EndReason::Stop => format!("stopped ({})", word(reason)),
        (TerminalState::Unspecified, ..) => "unknown".into(),
        (state, ..) => word(state),
    }
}

fn ports(terminal: &Terminal) -> String {
    terminal.ports.iter().map(|port| format!(":{port}")).collect::<Vec<_>>().join(" ")
}

pub fn row(terminal: &Terminal) -> Vec<String> {
    vec![
        format!("[{}] {}", terminal.id, fit(terminal.name.as_deref().unwrap_or_default(), 24)).trim_end().into(),
        state(terminal),
        fit(&ports(terminal), 24),
        age(terminal.ended_at.as_ref().or(terminal.started_at.as_ref())),
        terminal.cpu_percent.map_or(String::new(), |percent| format!("{percent:.0}%")),
        terminal.memory_bytes.map_or(String::new(), |bytes| format!("{:.0} MiB", bytes as f64 / 1_048_576.0)),
        command(&terminal.command),
    ]
}

/// Terminals by workspace, the caller's first, and by thread within it.
pub fn sort(listing: &mut ListResponse) {
    let mut rank = HashMap::new();
    for terminal in &listing.terminals {
        let next = rank.len() + 1;
        rank.entry(terminal.thread_id.clone()).or_insert(if terminal.thread_id.is_some() { next } else { 0 });
    }
    let is_other = |terminal: &Terminal| Some(&terminal.workspace) != listing.current_workspace.as_ref();
    listing
        .terminals
        .sort_by_cached_key(|terminal| (is_other(terminal), terminal.workspace.clone(), rank[&terminal.thread_id]));
}

/// A sorted listing, which answers "whose is it" at a glance.
pub fn listing(listing: &ListResponse) -> String {
    let known: HashMap<_, _> = listing.threads.iter().map(|thread| (&thread.id, thread)).collect();
    let (mut out, room) = (String::new(), columns());
    for workspace in listing.terminals.chunk_by(|a, b| a.workspace == b.workspace) {
        let folder = &workspace[0].workspace;
        let _ = writeln!(
            out,
            "{}  {}",
            inert(folder.rsplit('/').find(|part| !part.is_empty()).unwrap_or("/")),
            path(folder)
        );
        let mut lines = table("    ", &workspace.iter().map(row).collect::<Vec<_>>()).into_iter();
        for terminals in workspace.chunk_by(|a, b| a.thread_id == b.thread_id) {
            // A pause that holds the whole thread is named once, beside it.
            let thread = terminals[0].thread_id.as_ref().map(|id| (id, known.get(id)));
            let of_thread = |token: &String| {
                thread.is_some_and(|(_, it)| it.is_some_and(|it| it.paused))
                    && terminals.iter().all(|it| it.pause_tokens.contains(token))
            };
            let reasons = |wanted: &dyn Fn(&String) -> bool| -> Vec<_> {
                let pauses = listing.pauses.iter().filter(|pause| wanted(&pause.token));
                pauses.map(|pause| fit(pause.reason.as_ref().unwrap_or(&pause.token), 60)).collect()
            };
            let _ = match thread {
                Some((_, Some(thread))) => {
                    writeln!(out, "  {}", fit(&threads::heading(thread, &reasons(&of_thread)), room - 2))
                }
                Some((id, None)) => writeln!(out, "  {}", fit(id, room - 2)),
                None => Ok(()),
            };
            if let Some(question) = thread.and_then(|(_, thread)| thread?.question.as_ref()) {
                let _ = writeln!(out, "    ? {}", fit(&threads::question(question), room - 6));
            }
            for (terminal, line) in terminals.iter().zip(&mut lines) {
                out += &line;
                let own = reasons(&|token| terminal.pause_tokens.contains(token) && !of_thread(token));
                let notes = (!own.is_empty()).then(|| format!("paused: {}", own.join(", "))).into_iter();
                for note in notes.chain(terminal.preview.iter().map(|line| format!("↳ {line}"))) {
                    let _ = writeln!(out, "{:13}{}", "", fit(&note, room - 13));
                }
            }
        }
    }
    out
}

pub fn summary(terminal: &Terminal) -> String {
    let labels: Vec<_> = terminal.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let facts = [
        ("workspace", Some(path(&terminal.workspace))),
        ("thread", terminal.thread_id.clone()),
        ("turn", terminal.turn_id.clone()),
        ("command", Some(command(&terminal.command))),
        ("cwd", Some(path(&terminal.cwd))),
        ("pid", terminal.pid.map(|pid| pid.to_string())),
        ("ports", Some(ports(terminal))),
        ("labels", Some(labels.join(" "))),
        ("paused by", Some(terminal.pause_tokens.join(" "))),
        ("started", terminal.started_at.as_ref().map(|at| format!("{} ago", age(Some(at))))),
        ("ended", terminal.ended_at.as_ref().map(|at| format!("{} ago", age(Some(at))))),
        ("exit", terminal.exit_signal.clone().or(terminal.exit_code.map(|code| code.to_string()))),
        ("scope", Some(format!("{}, contained by {}", word(terminal.process_scope()), word(terminal.containment())))),
        ("last line", terminal.preview.clone()),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| Some(format!("  {name:11}{}\n", inert(&value.filter(|it| !it.is_empty())?))));
    format!("{}  {}\n{}", row(terminal)[0], state(terminal), facts.collect::<String>())
}

pub fn detail(detail: &GetResponse) -> String {
    let mut out = detail.terminal.as_ref().map(summary).unwrap_or_default();
    out.extend((!detail.processes.is_empty()).then_some("processes\n"));
    let roots = detail.processes.iter().filter(|it| !detail.processes.iter().any(|other| other.pid == it.parent_pid));
    let (mut pending, room): (Vec<_>, _) = (roots.rev().map(|root| (root, 1)).collect(), columns());
    while let Some((process, depth)) = pending.pop() {
        let line = format!(
            "{}{} {}{}",
            "  ".repeat(depth),
            process.pid,
            if process.stopped { "(stopped) " } else { "" },
            process.command
        );
        out += &(fit(&line, room) + "\n");
        pending.extend(
            detail
                .processes
                .iter()
                .rev()
                .filter(|child| child.parent_pid == process.pid)
                .map(|child| (child, depth + 1)),
        );
    }
    out
}
