//! One terminal: in a row, and in detail.

use termd_proto::json::word;
use termd_proto::text::{count, fit, inert, shell_word};
use termd_proto::v1::{
    EndReason, GetResponse, Origin, Orphaned, ProcessScope, RunOptions, Terminal, TerminalKind, TerminalState,
};

use super::{age, columns, path};

pub fn state(terminal: &Terminal) -> String {
    let exit = terminal.exit_signal.clone().or(terminal.exit_code.map(|code| code.to_string()));
    match (terminal.state(), terminal.end_reason(), exit) {
        (TerminalState::Exited, _, Some(exit)) => format!("exited ({exit})"),
        (TerminalState::Lingering, _, Some(exit)) if exit != "0" => format!("lingering ({exit})"),
        (TerminalState::Restarting, _, Some(exit)) => format!("restarting ({exit})"),
        (TerminalState::Stopped, reason, _) if reason != EndReason::Stop => format!("stopped ({})", word(reason)),
        (TerminalState::Unspecified, ..) => "unknown".into(),
        (state, ..) => word(state),
    }
}

/// The state with how often the command has been run again, so that a crash loop shows even while it runs.
pub fn state_and_restarts(terminal: &Terminal) -> String {
    match terminal.restarts {
        0 => state(terminal),
        restarts => format!("{}, {}", state(terminal), count(restarts as usize, "restart")),
    }
}

/// What its start was given, as the flags that would give it again.
fn options(options: &RunOptions) -> String {
    let seconds =
        |duration: prost_types::Duration| format!("{}s", duration.seconds as f64 + f64::from(duration.nanos) / 1e9);
    let size =
        |bytes: u64| if bytes.is_multiple_of(1 << 20) { format!("{}MiB", bytes >> 20) } else { bytes.to_string() };
    let readiness = options.readiness.clone().unwrap_or_default();
    let flags = [
        ("--restart", (options.restart != 0).then(|| word(options.restart()).replace('_', "-"))),
        ("--max-restarts", options.max_restarts.map(|most| most.to_string())),
        ("--memory-limit", options.memory_limit_bytes.map(size)),
        ("--stop-signal", options.stop_signal.clone()),
        ("--grace", options.grace.map(seconds)),
        ("--ready-text", readiness.text),
        ("--ready-port", readiness.port.filter(|_| !options.auto_port).map(|port| port.to_string())),
        ("--ready-cmd", readiness.command),
        ("--ready-timeout", readiness.timeout.map(seconds)),
    ];
    let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", shell_word(&value?))));
    let variables = options.env_names.iter().map(|name| format!("--env {name}=…"));
    let switches = [("--auto-port", options.auto_port), ("--pipe", options.pipe)];
    let switches = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into());
    flags.chain(switches).chain(variables).collect::<Vec<_>>().join(" ")
}

pub fn why_orphaned(terminal: &Terminal) -> Option<&'static str> {
    match terminal.orphaned() {
        Orphaned::Unspecified => None,
        Orphaned::Agent => Some("its agent or its chat has ended"),
        Orphaned::Window => Some("its editor's tab or task has ended"),
        Orphaned::Folder => Some("its workspace was deleted"),
    }
}

pub fn ports(terminal: &Terminal) -> String {
    port_list(&terminal.ports, &terminal.udp_ports)
}

pub fn port_list(tcp: &[u32], udp: &[u32]) -> String {
    let udp = udp.iter().map(|port| format!(":{port}/udp"));
    tcp.iter().map(|port| format!(":{port}")).chain(udp).collect::<Vec<_>>().join(" ")
}

/// Its command as it could be typed. An adopted one is a line of shell already.
pub fn command(terminal: &Terminal) -> String {
    match terminal.origin() {
        Origin::Adopted => inert(&super::one_line(&terminal.command.concat())).into(),
        Origin::Started | Origin::Unspecified => match (terminal.kind(), &terminal.command[..]) {
            // The editor's own arguments say nothing.
            (TerminalKind::EditorShell, [shell, ..]) => inert(shell.rsplit('/').next().unwrap_or_default()).into(),
            (TerminalKind::EditorTask, [_, .., task]) => inert(task).into(),
            _ => super::command(&terminal.command),
        },
    }
}

pub fn label(id: &str, name: Option<&str>) -> String {
    name.map_or_else(|| format!("[{id}]"), |name| format!("[{id}] {}", fit(name, 24)))
}

/// Its id, name and state.
pub fn headline(terminal: &Terminal) -> String {
    format!("{} {}", label(&terminal.id, terminal.name.as_deref()), state_and_restarts(terminal))
}

pub fn row(terminal: &Terminal) -> Vec<String> {
    let unnamed = (terminal.origin() == Origin::Adopted).then_some("(adopted)");
    vec![
        label(&terminal.id, terminal.name.as_deref().or(unnamed)),
        state_and_restarts(terminal) + if terminal.orphaned == 0 { "" } else { ", orphaned" },
        fit(&ports(terminal), 24),
        terminal.ended_at.map_or_else(|| age(terminal.started_at.as_ref()), |at| age(Some(&at)) + " ago"),
        terminal.cpu_percent.map_or(String::new(), |percent| format!("{percent:.0}%")),
        terminal.memory_bytes.map_or(String::new(), |bytes| format!("{:.0} MiB", bytes as f64 / 1_048_576.0)),
        command(terminal),
    ]
}

pub fn summary(terminal: &Terminal) -> String {
    let labels: Vec<_> = terminal.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let facts = [
        ("workspace", Some(path(&terminal.workspace))),
        ("branch", terminal.branch.clone()),
        ("orphaned", why_orphaned(terminal).map(Into::into)),
        ("thread", terminal.thread_id.clone()),
        ("turn", terminal.turn_id.clone()),
        ("command", Some(command(terminal))),
        ("run by", (terminal.origin() == Origin::Adopted).then(|| "the agent's own shell tool".into())),
        ("cwd", Some(path(&terminal.cwd))),
        ("title", terminal.title.clone()),
        ("foreground", terminal.foreground.clone()),
        ("now in", terminal.current_cwd.as_ref().filter(|cwd| **cwd != terminal.cwd).map(|cwd| path(cwd))),
        ("pid", terminal.pid.map(|pid| pid.to_string())),
        ("ports", Some(ports(terminal))),
        ("options", terminal.options.as_deref().map(options)),
        ("labels", Some(labels.join(" "))),
        ("paused by", Some(terminal.pause_tokens.join(" "))),
        ("started", terminal.started_at.as_ref().map(|at| format!("{} ago", age(Some(at))))),
        ("ended", terminal.ended_at.as_ref().map(|at| format!("{} ago", age(Some(at))))),
        ("exit", terminal.exit_signal.clone().or(terminal.exit_code.map(|code| code.to_string()))),
        ("lives", (terminal.process_scope() == ProcessScope::Connection).then(|| "as long as its owner".into())),
        ("runs under", Some(word(terminal.containment()) + " containment")),
        ("last line", terminal.preview.clone()),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| Some(format!("  {name:12}{}\n", inert(&value.filter(|it| !it.is_empty())?))));
    format!(
        "{}  {}\n{}",
        label(&terminal.id, terminal.name.as_deref()),
        state_and_restarts(terminal),
        facts.collect::<String>()
    )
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
