//! The messages of streaming calls.

use termd_core::ids::LeaseId;
use termd_core::views::Event;
use termd_proto::v1::{self, EventKind, WatchEventsResponse};

use super::{Render, Shows};
use crate::clock::{Clock, SystemClock};
use crate::supervisor::events::Update;
use crate::supervisor::logs::{Awaited, LogPiece, NotReady};
use crate::supervisor::windows::{Frame, Shown};

impl Shows<LeaseId> for v1::HoldLeaseResponse {
    fn of(id: LeaseId) -> Self {
        Self { lease_id: id.0 }
    }
}

impl Shows<LogPiece> for v1::ReadLogResponse {
    fn of(LogPiece { terminal, text, data, next_offset, dropped_bytes }: LogPiece) -> Self {
        Self {
            text,
            data,
            next_offset: next_offset.0,
            dropped_bytes,
            terminal_id: terminal.map(|id| id.0).unwrap_or_default(),
        }
    }
}

impl Shows<Frame> for v1::Screen {
    fn of(Frame { lines, cursor: (cursor_row, cursor_col), offset, .. }: Frame) -> Self {
        Self { lines, cursor_row, cursor_col, offset: offset.0 }
    }
}

impl Shows<Frame> for v1::WatchScreenResponse {
    fn of(mut frame: Frame) -> Self {
        Self {
            input_modes: std::mem::take(&mut frame.input_modes),
            clipboard_writes: std::mem::take(&mut frame.clipboard),
            wants_mouse: frame.wants_mouse,
            alternate_screen: frame.is_alternate,
            kitty_keyboard_flags: frame.kitty_flags.into(),
            screen: Some(frame.render()),
        }
    }
}

impl Shows<Shown> for v1::AttachResponse {
    fn of(shown: Shown) -> Self {
        Self {
            data: shown.data,
            next_offset: shown.next_offset.0,
            repaint: shown.repaint,
            dropped_bytes: shown.dropped_bytes,
            terminal: shown.terminal.map(Render::render),
            refusal: shown.refusal,
            window_in_use: shown.window_in_use,
            idle_after_requests: shown.idle_after_requests,
            ..Self::default()
        }
    }
}

impl Shows<Update> for WatchEventsResponse {
    fn of(update: Update) -> Self {
        let time = Some(SystemClock.now().render());
        match update {
            Update::Change(sequence, time, event) => Self { sequence, time: Some(time.render()), ..(*event).render() },
            Update::Resync(sequence) => Self { sequence, time, kind: EventKind::Resync.into(), ..Self::default() },
            Update::Snapshot { sequence, items, more } => {
                let mut snapshot = Self { sequence, time, kind: EventKind::Snapshot.into(), more, ..Self::default() };
                for item in items.into_iter().map(Self::of) {
                    snapshot.terminals.extend(item.terminal);
                    snapshot.threads.extend(item.thread);
                    snapshot.pauses.extend(item.pause);
                    snapshot.questions.extend(item.question);
                }
                snapshot
            }
        }
    }
}

impl Shows<Event> for WatchEventsResponse {
    fn of(event: Event) -> Self {
        let of_kind = |kind: EventKind| Self { kind: kind.into(), ..Self::default() };
        match event {
            Event::Terminal(it) => Self { terminal: Some(it.render()), ..of_kind(EventKind::Terminal) },
            Event::TerminalRemoved(it) => Self { terminal: Some(it.render()), ..of_kind(EventKind::TerminalRemoved) },
            Event::Thread(it) => Self { thread: Some(it.render()), ..of_kind(EventKind::Thread) },
            Event::ThreadRemoved(it) => Self { thread: Some(it.render()), ..of_kind(EventKind::ThreadRemoved) },
            Event::Pause(it) => Self { pause: Some((&*it).render()), ..of_kind(EventKind::Pause) },
            Event::PauseReleased(it) => Self { pause: Some((&*it).render()), ..of_kind(EventKind::PauseReleased) },
            Event::Question(it) => Self { question: Some(it.render()), ..of_kind(EventKind::Question) },
        }
    }
}

impl Shows<Awaited> for v1::AwaitReadyResponse {
    fn of(Awaited { terminal, had_conditions, not_ready }: Awaited) -> Self {
        let not_ready =
            not_ready.map(|NotReady { timed_out, problem, hint }| v1::NotReady { timed_out, problem, hint });
        Self { terminal: Some(terminal.render()), had_conditions, not_ready }
    }
}
