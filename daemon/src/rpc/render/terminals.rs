//! Terminals, lists of them, and tabs.

use termd_proto::v1;

use super::{all, ids, page, pauses};
use crate::model::tabs::{Strip, Tab, TabGroup};
use crate::model::terminal::{Containment, EndReason, Exit, Life};
use crate::model::views::TerminalView;
use crate::model::{Holder, OsText};
use crate::process::signals;
use crate::rpc::options;
use crate::supervisor::adoption::Stray;
use crate::supervisor::listing::{List, Member, Notices};

impl From<TerminalView> for v1::Terminal {
    fn from(view: TerminalView) -> Self {
        let record = &view.record;
        let (exit_code, exit_signal) = match record.life.exit() {
            None => (None, None),
            Some(Exit::Code(code)) => (Some(code), None),
            Some(Exit::Signal(signal)) => (None, Some(signal)),
        };
        let end_reason = match record.life {
            Life::Ended { reason, .. } => reason.into(),
            _ => v1::EndReason::Unspecified,
        };
        let process_scope =
            if record.holder.is_some() { v1::ProcessScope::Connection } else { v1::ProcessScope::Workspace };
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
            containment: v1::Containment::from(record.containment).into(),
            pid: record.started.map(|started| started.pid as u32),
            exit_code,
            exit_signal: exit_signal.map(signals::name),
            exit_status: exit_code.or(exit_signal.map(|signal| 128 + signal)),
            end_reason: end_reason.into(),
            stop_reason: record.stop.as_ref().map_or(v1::EndReason::Unspecified, |stop| stop.reason().into()).into(),
            started_at: record.started.map(|started| started.at.into()),
            ended_at: record.life.ended_at().map(Into::into),
            preview: view.preview,
            ports: all(view.ports),
            cpu_percent: view.usage.map(|usage| usage.cpu_percent),
            memory_bytes: view.usage.map(|usage| usage.memory_bytes),
            size: Some(v1::Size { cols: record.size.cols.into(), rows: record.size.rows.into() }),
            pause_tokens: ids(view.pause_tokens),
            restarts: record.reruns.total,
            assigned_port: record.assigned_port.map(Into::into),
            options: options::render(record).map(Box::new),
            title: view.title,
            last_output_at: view.last_output.map(Into::into),
            current_cwd: view.foreground.as_ref().and_then(|job| job.cwd.as_ref()).map(OsText::lossy),
            foreground: view.foreground.map(|job| job.command),
            viewer_pids: view.viewers.iter().map(|&pid| pid as u32).collect(),
            owner_pid: if let Some(Holder::Process(owner)) = record.holder { Some(owner.pid as u32) } else { None },
            origin: if record.adopted.is_some() { v1::Origin::Adopted } else { v1::Origin::Started }.into(),
        }
    }
}

impl From<Member> for v1::Process {
    fn from(Member { pid, parent, command, stopped }: Member) -> Self {
        Self { pid: pid as u32, parent_pid: parent as u32, command, stopped }
    }
}

impl From<Stray> for v1::Stray {
    fn from(Stray { pid, command, cwd, ports, thread, started_at }: Stray) -> Self {
        Self {
            pid: pid as u32,
            command,
            cwd: cwd.as_ref().map(OsText::lossy),
            ports: all(ports),
            thread_id: thread.map(|id| id.0),
            started_at: Some(started_at.into()),
        }
    }
}

impl From<List> for v1::ListResponse {
    fn from(list: List) -> Self {
        let (terminals, next_page_token) = page(list.terminals);
        Self {
            terminals,
            next_page_token,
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

impl From<Strip> for v1::GetTabsResponse {
    fn from(Strip { groups, overflow, line, thread_id, overflow_column, new_column }: Strip) -> Self {
        Self { groups: all(groups), overflow: all(overflow), line, thread_id, overflow_column, new_column }
    }
}

impl From<TabGroup> for v1::TabGroup {
    fn from(TabGroup { label, workspace, current, tabs }: TabGroup) -> Self {
        Self { label, workspace, current, tabs: all(tabs) }
    }
}

impl From<Tab> for v1::Tab {
    fn from(tab: Tab) -> Self {
        Self {
            mark: crate::model::tabs::mark(&tab).trim().into(),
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

impl From<Containment> for v1::Containment {
    fn from(containment: Containment) -> Self {
        match containment {
            Containment::Cgroup => Self::Cgroup,
            Containment::Subreaper => Self::Subreaper,
            Containment::Scan => Self::Scan,
        }
    }
}

impl From<EndReason> for v1::EndReason {
    fn from(reason: EndReason) -> Self {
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
