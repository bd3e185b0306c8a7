//! The messages of streaming calls.

use termd_proto::v1::{self, EventKind, WatchEventsResponse};

use crate::model::ids::LeaseId;
use crate::model::views::Event;
use crate::supervisor::streams::{Frame, LogPiece, Shown, Update};

impl From<LeaseId> for v1::HoldLeaseResponse {
    fn from(id: LeaseId) -> Self {
        Self { lease_id: id.0 }
    }
}

impl From<LogPiece> for v1::ReadLogResponse {
    fn from(LogPiece { terminal, text, data, next_offset, dropped_bytes }: LogPiece) -> Self {
        Self {
            text,
            data,
            next_offset: next_offset.0,
            dropped_bytes,
            terminal_id: terminal.map(|id| id.0).unwrap_or_default(),
        }
    }
}

impl From<Frame> for v1::Screen {
    fn from(Frame { lines, cursor: (cursor_row, cursor_col), offset, .. }: Frame) -> Self {
        Self { lines, cursor_row, cursor_col, offset: offset.0 }
    }
}

impl From<Frame> for v1::WatchScreenResponse {
    fn from(mut frame: Frame) -> Self {
        Self {
            input_modes: std::mem::take(&mut frame.input_modes),
            clipboard_writes: std::mem::take(&mut frame.clipboard),
            wants_mouse: frame.wants_mouse,
            alternate_screen: frame.is_alternate,
            kitty_keyboard_flags: frame.kitty_flags.into(),
            screen: Some(frame.into()),
        }
    }
}

impl From<Shown> for v1::AttachResponse {
    fn from(shown: Shown) -> Self {
        Self {
            data: shown.data,
            next_offset: shown.next_offset.0,
            repaint: shown.repaint,
            dropped_bytes: shown.dropped_bytes,
            terminal: shown.terminal.map(Into::into),
            refusal: shown.refusal,
            window_in_use: shown.window_in_use,
            returned_keys: shown.returned_keys,
        }
    }
}

impl From<Update> for WatchEventsResponse {
    fn from(update: Update) -> Self {
        let time = Some(crate::clock::now().into());
        match update {
            Update::Change(sequence, time, event) => Self { sequence, time: Some(time.into()), ..(*event).into() },
            Update::Resync(sequence) => Self { sequence, time, kind: EventKind::Resync.into(), ..Self::default() },
            Update::Snapshot { sequence, items, more } => {
                let mut snapshot = Self { sequence, time, kind: EventKind::Snapshot.into(), more, ..Self::default() };
                for item in items.into_iter().map(Self::from) {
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

impl From<Event> for WatchEventsResponse {
    fn from(event: Event) -> Self {
        let of_kind = |kind: EventKind| Self { kind: kind.into(), ..Self::default() };
        match event {
            Event::Terminal(it) => Self { terminal: Some(it.into()), ..of_kind(EventKind::Terminal) },
            Event::TerminalRemoved(it) => Self { terminal: Some(it.into()), ..of_kind(EventKind::TerminalRemoved) },
            Event::Thread(it) => Self { thread: Some(it.into()), ..of_kind(EventKind::Thread) },
            Event::ThreadRemoved(it) => Self { thread: Some(it.into()), ..of_kind(EventKind::ThreadRemoved) },
            Event::Pause(it) => Self { pause: Some((&*it).into()), ..of_kind(EventKind::Pause) },
            Event::PauseReleased(it) => Self { pause: Some((&*it).into()), ..of_kind(EventKind::PauseReleased) },
            Event::Question(it) => Self { question: Some(it.into()), ..of_kind(EventKind::Question) },
        }
    }
}
