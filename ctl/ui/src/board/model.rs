//! The state of the board: its rows, the selection, and what the user has folded, searched for and seen. There is no I/O here.

use std::collections::{HashMap, HashSet, VecDeque};

use termd_proto::v1::{Terminal, Thread, ThreadStatus, WatchBoardResponse as Board};

use super::rows::{Key, Order, Row, Source};

/// So many samples of CPU use are kept for each row.
pub const HISTORY: usize = 8;

/// A row in its place on the board. Its own `children` are empty.
pub struct Line {
    pub row: Row,
    pub depth: usize,
    /// How many rows are right below it, and whether they are folded away.
    pub children: usize,
    pub is_folded: bool,
}

#[derive(Default)]
pub struct Model {
    pub board: Board,
    pub lines: Vec<Line>,
    /// If its row goes, nothing is selected, so that no key can act on a neighbour.
    pub selected: Option<Key>,
    pub order: Order,
    pub search: String,
    pub history: HashMap<Key, VecDeque<f64>>,
    /// The rows that are not as they are by default, which is open for all but the ended chats.
    toggled: HashSet<Key>,
    integrated: Vec<String>,
    /// The times are in seconds since the epoch.
    now: i64,
    last_look: i64,
    /// For each chat that the user has selected, when its status at that time had begun.
    seen: HashMap<String, Option<prost_types::Timestamp>>,
    /// Where the selection was last, from which the next move goes on.
    position: usize,
}

impl Model {
    pub fn new(integrated: Vec<String>, last_look: i64) -> Self {
        Self { integrated, last_look, ..Self::default() }
    }

    /// `is_sample` tells new figures from a board that was sent for a change.
    pub fn take(&mut self, board: Board, now: i64, is_sample: bool) {
        (self.board, self.now) = (board, now);
        self.arrange();
        if is_sample {
            let mut old = std::mem::take(&mut self.history);
            for Line { row, .. } in &self.lines {
                let history = self.history.entry(row.key.clone()).or_insert(old.remove(&row.key).unwrap_or_default());
                history.extend(row.cpu);
                history.drain(..history.len().saturating_sub(HISTORY));
            }
        }
    }

    /// Makes the lines again, after anything that they depend on has changed.
    pub fn arrange(&mut self) {
        let is_unseen = |thread: &&Thread| {
            let has_finished =
                thread.status() == ThreadStatus::Idle && thread.turn_count > 0 && thread.parent_id.is_none();
            has_finished
                && thread.status_since.is_some_and(|it| it.seconds >= self.last_look)
                && self.seen.get(&thread.id) != Some(&thread.status_since)
        };
        let unseen = self.board.threads.iter().filter(is_unseen).map(|thread| thread.id.clone()).collect();
        let source = Source {
            board: &self.board,
            now: self.now,
            order: self.order,
            unseen: &unseen,
            integrated: &self.integrated,
        };
        let (sections, search) = (source.sections(), self.search.to_lowercase());
        self.lines.clear();
        for section in sections.into_iter().filter_map(|section| matching(section, &search)) {
            self.add(section, 0);
        }
        match self.selected_index() {
            Some(index) => self.position = index,
            None => self.selected = None,
        }
    }

    fn add(&mut self, mut row: Row, depth: usize) {
        let children = std::mem::take(&mut row.children);
        let is_folded = self.search.is_empty()
            && !children.is_empty()
            && self.toggled.contains(&row.key) != (row.key == Key::Ended);
        self.lines.push(Line { row, depth, children: children.len(), is_folded });
        for child in children.into_iter().filter(|_| !is_folded) {
            self.add(child, depth + 1);
        }
    }

    pub fn selected_index(&self) -> Option<usize> {
        self.lines.iter().position(|line| Some(&line.row.key) == self.selected.as_ref())
    }

    pub fn selection(&self) -> Option<&Line> {
        self.lines.get(self.selected_index()?)
    }

    pub fn select(&mut self, index: usize) {
        self.position = index.min(self.lines.len().saturating_sub(1));
        self.selected = self.lines.get(self.position).map(|line| line.row.key.clone());
    }

    /// With nothing selected, any move goes to where the selection was.
    pub fn move_by(&mut self, rows: isize) {
        self.note_seen();
        self.select(self.selected_index().map_or(self.position, |index| index.saturating_add_signed(rows)));
        self.arrange();
    }

    /// The user has had the selected chat before them. It loses its mark as they leave it or open it.
    pub fn note_seen(&mut self) {
        if let Some(thread) = self.selected_thread() {
            self.seen.insert(thread.id.clone(), thread.status_since);
        }
    }

    /// `None` turns it the other way.
    pub fn fold(&mut self, is_folded: Option<bool>) {
        if let Some(line) = self.selection().filter(|line| line.children > 0 && Some(line.is_folded) != is_folded) {
            let key = line.row.key.clone();
            if !self.toggled.remove(&key) {
                self.toggled.insert(key);
            }
            self.arrange();
        }
    }

    pub fn next_order(&mut self) {
        self.order = match self.order {
            Order::Urgency => Order::Cpu,
            Order::Cpu => Order::Memory,
            Order::Memory => Order::Name,
            Order::Name => Order::Urgency,
        };
        self.arrange();
    }

    pub fn thread(&self, id: &str) -> Option<&Thread> {
        self.board.threads.iter().find(|thread| thread.id == id)
    }

    pub fn selected_thread(&self) -> Option<&Thread> {
        let Some(Key::Chat(id)) = &self.selected else { return None };
        self.thread(id)
    }

    pub fn selected_terminal(&self) -> Option<&Terminal> {
        let Some(Key::Terminal(id)) = &self.selected else { return None };
        self.board.terminals.iter().chain(&self.board.failed).find(|terminal| terminal.id == *id)
    }
}

/// A row that matches stays whole. Any other stays with just those below it that match.
fn matching(mut row: Row, search: &str) -> Option<Row> {
    if search.is_empty() || row.matches(search) {
        return Some(row);
    }
    row.children = row.children.into_iter().filter_map(|child| matching(child, search)).collect();
    (!row.children.is_empty()).then_some(row)
}
