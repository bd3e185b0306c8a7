//! Terminals, lists of them, and tabs.

use termd_core::kind::Kind;
use termd_core::tabs::{Strip, Tab, TabGroup};
use termd_core::terminal::{Containment, EndReason, Exit, Life};
use termd_core::views::TerminalView;
use termd_core::{Holder, OsText};
use termd_proto::v1;

use super::{Render, Shows, all, ids, page, pauses};
use crate::process::signals;
use crate::rpc::options;
use crate::supervisor::listing::{List, MemberView, Notices};
use crate::supervisor::origins::adopted::Stray;

impl Shows<TerminalView> for v1::Terminal {
    fn of(view: TerminalView) -> Self {
        let record = &view.record;
        let (exit_code, exit_signal) = match record.life().exit() {
            None => (None, None),
            Some(Exit::Code(code)) => (Some(code), None),
            Some(Exit::Signal(signal)) => (None, Some(signal)),
        };
        let end_reason = match record.life() {
            Life::Ended { reason, .. } => reason.render(),
            _ => v1::EndReason::Unspecified,
        };
        let process_scope = if record.holder.is_some() || record.open_tab().is_some_and(|tab| !tab.is_kept) {
            v1::ProcessScope::Connection
        } else {
            v1::ProcessScope::Workspace
        };
        Self {
            id: record.id.0.clone(),
            name: record.name.clone(),
            labels: record.labels.clone(),
            command: record.words(),
            cwd: record.cwd.lossy(),
            workspace: record.workspace.lossy(),
            thread_id: record.thread.clone().map(|id| id.0),
            turn_id: record.turn.map(|id| id.to_string()),
            process_scope: process_scope.into(),
            state: view.state.into(),
            containment: v1::Containment::of(record.containment).into(),
            pid: record.pid().map(|pid| pid as u32),
            exit_code,
            exit_signal: exit_signal.map(signals::name),
            exit_status: exit_code.or(exit_signal.map(|signal| 128 + signal)),
            wait_status: record.status_by_limit().or(exit_code).or(exit_signal.map(|signal| 128 + signal)),
            end_reason: end_reason.into(),
            stop_reason: record.stop().map_or(v1::EndReason::Unspecified, |stop| stop.reason().render()).into(),
            started_at: record.started().map(|started| started.at.render()),
            ended_at: record.life().ended_at().map(Render::render),
            preview: view.preview,
            ports: all(view.ports),
            failed: record.has_failed(),
            predecessor_id: record.predecessor.as_ref().map(|id| id.0.clone()),
            being_replaced: matches!(record.restart(), Some(termd_core::terminal::Restart::Pending(_))),
            chat_thread_id: view.chat.map(|id| id.0),
            udp_ports: all(view.udp_ports),
            cpu_percent: view.usage.and_then(|usage| usage.cpu_percent),
            memory_bytes: view.usage.map(|usage| usage.memory_bytes),
            size: Some(v1::Size { cols: record.size.cols.into(), rows: record.size.rows.into() }),
            pause_tokens: ids(view.pause_tokens),
            restarts: record.reruns().total,
            assigned_port: record.assigned_port.map(Into::into),
            options: options::render(record).map(Box::new),
            kind: v1::TerminalKind::of(record.kind).into(),
            title: view.title,
            orphaned: view.orphaned.into(),
            branch: view.branch,
            last_output_at: view.last_output.map(Render::render),
            current_cwd: view.foreground.as_ref().and_then(|job| job.cwd.as_ref()).map(OsText::lossy),
            foreground: view.foreground.map(|job| job.command),
            viewer_pids: view.viewers.iter().map(|&pid| pid as u32).collect(),
            owner_pid: record
                .open_tab()
                .filter(|tab| !tab.is_kept)
                .map(|tab| tab.pid as u32)
                .or(if let Some(Holder::Process(owner)) = record.holder { Some(owner.pid as u32) } else { None }),
            origin: if record.adopted().is_some() { v1::Origin::Adopted } else { v1::Origin::Started }.into(),
        }
    }
}

impl Shows<MemberView> for v1::Process {
    fn of(MemberView { pid, parent, command, stopped }: MemberView) -> Self {
        Self { pid: pid as u32, parent_pid: parent as u32, command, stopped }
    }
}

impl Shows<Stray> for v1::Stray {
    fn of(Stray { pid, command, cwd, ports, thread, started_at }: Stray) -> Self {
        Self {
            pid: pid as u32,
            command,
            cwd: cwd.as_ref().map(OsText::lossy),
            ports: all(ports.tcp),

            udp_ports: all(ports.udp),
            thread_id: thread.map(|id| id.0),
            started_at: Some(started_at.render()),
        }
    }
}

impl Shows<List> for v1::ListResponse {
    fn of(list: List) -> Self {
        let (terminals, next_page_token) = page(list.terminals);
        Self {
            terminals,
            next_page_token,
            orphaned_memory_bytes: list.orphaned_memory,
            threads: all(list.threads),
            pauses: pauses(list.pauses),
            current_workspace: list.current_workspace.as_ref().map(OsText::lossy),
            notices: list.notices.map(|Notices { failed, questions, more_failed, more_questions }| v1::Notices {
                failed: all(failed),
                questions: all(questions),
                more_failed: more_failed as u32,
                more_questions: more_questions as u32,
            }),
        }
    }
}

impl Shows<Strip> for v1::GetTabsResponse {
    fn of(Strip { groups, overflow, line, thread_id, overflow_column, new_column }: Strip) -> Self {
        Self { groups: all(groups), overflow: all(overflow), line, thread_id, overflow_column, new_column }
    }
}

impl Shows<TabGroup> for v1::TabGroup {
    fn of(TabGroup { label, workspace, current, tabs }: TabGroup) -> Self {
        Self { label, workspace, current, tabs: all(tabs) }
    }
}

impl Shows<Tab> for v1::Tab {
    fn of(tab: Tab) -> Self {
        Self {
            mark: termd_core::tabs::mark(&tab).trim().into(),
            terminal_id: tab.terminal_id,
            thread_id: tab.thread_id,
            label: tab.label,
            thread_label: tab.thread_label,
            terminal_label: tab.terminal_label,
            active: tab.active,
            state: tab.state.into(),
            thread_status: tab.thread_status.into(),
            column: tab.column,
            width: tab.width,
            position: tab.position,
        }
    }
}

impl Shows<Kind> for v1::TerminalKind {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Command => Self::Command,
            Kind::EditorShell => Self::EditorShell,
            Kind::EditorTask => Self::EditorTask,
        }
    }
}

impl Shows<Containment> for v1::Containment {
    fn of(containment: Containment) -> Self {
        match containment {
            Containment::Cgroup => Self::Cgroup,
            Containment::Subreaper => Self::Subreaper,
            Containment::Scan => Self::Scan,
        }
    }
}

impl Shows<EndReason> for v1::EndReason {
    fn of(reason: EndReason) -> Self {
        match reason {
            EndReason::Exit => Self::Exit,
            EndReason::Stop => Self::Stop,
            EndReason::Timeout => Self::Timeout,
            EndReason::Lease => Self::Lease,
            EndReason::Interrupt => Self::Interrupt,
            EndReason::Memory => Self::Memory,
            EndReason::Lost => Self::Lost,
        }
    }
}
