//! The board in a window: what each key does, and all that is drawn around the list. There is no I/O here.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::actions::{self, Action, KEYS};
use super::draw::{self, Areas};
use super::model::Model;
use super::pane::Pane;
use crate::dialog::{Dialog, Item, Reply, wrap};
use crate::keys::{self, Mouse, PAGE_DOWN, PAGE_UP, WHEEL_DOWN, WHEEL_UP};
use crate::operations::{Operation, Outcome};

/// The longest that fits is shown.
const HELP: [&str; 3] = [
    "Enter open  l log  a answer  z pause  i interrupt  x stop  r restart  b port  c clear leftovers  / search  s sort  Space fold  ? actions  q quit",
    "Enter open  l log  a answer  z pause  i interrupt  x stop  / search  ? all  q quit",
    "Enter open  l log  a answer  z pause  x stop  / search  ? all keys  q quit",
];
const VIEW_KEYS: [(char, &str); 4] =
    [('/', "search"), ('s', "sort by urgency, CPU, memory or name"), (' ', "fold or unfold (Space)"), ('q', "quit")];

#[derive(Default)]
enum Mode {
    #[default]
    List,
    Searching,
    /// The pane fills the window, so many lines back from its end.
    Log(usize),
    /// Each item stands for a key.
    Listing(Dialog<char>),
    /// This operation is about to ask something.
    Waiting(Operation),
    Confirming(Dialog<Option<Operation>>),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Attach(String),
    Begin(Operation),
    Quit,
}

#[derive(Default)]
pub struct View {
    pub model: Model,
    pub pane: Pane,
    pub notice: Option<String>,
    /// The figures are old, as the daemon has said nothing for this long.
    pub silence: Option<String>,
    mode: Mode,
    /// The first line on show, and where the list was last drawn.
    first: usize,
    list: Rect,
}

impl View {
    pub fn shows_log(&self) -> bool {
        matches!(self.mode, Mode::Log(_))
    }

    pub fn take_outcome(&mut self, operation: &Operation, outcome: Outcome) {
        let is_awaited = matches!(&self.mode, Mode::Waiting(awaited) if awaited == operation);
        match (outcome, is_awaited) {
            (Outcome::Asks(dialog), true) => self.mode = Mode::Confirming(dialog),
            (Outcome::Asks(_), false) => {}
            (Outcome::Said(notice), true) => (self.notice, self.mode) = (Some(notice), Mode::List),
            (Outcome::Said(notice), false) => self.notice = Some(notice),
        }
    }

    pub fn press(&mut self, key: &[u8]) -> Option<Effect> {
        let (mouse, key) = (keys::mouse(key), &keys::meaning(key)[..]);
        if mouse.is_none_or(|mouse| mouse.pressed) {
            self.notice = None;
        }
        match std::mem::take(&mut self.mode) {
            Mode::List => {
                return mouse.map_or(Some(key), |mouse| self.click(mouse)).and_then(|key| self.press_in_list(key));
            }
            Mode::Searching => self.press_in_search(key),
            Mode::Log(_) if matches!(key, b"\x1b" | b"\x03" | b"q" | b"l") => {}
            Mode::Log(back) => self.mode = Mode::Log(back.saturating_add_signed(-self.steps(key, mouse).unwrap_or(0))),
            Mode::Waiting(_) if matches!(key, b"\x1b" | b"\x03") => {}
            waiting @ Mode::Waiting(_) => self.mode = waiting,
            Mode::Listing(mut dialog) => match dialog.take(key, mouse) {
                Reply::StillOpen => self.mode = Mode::Listing(dialog),
                Reply::Closed => {}
                Reply::Chosen(key) => return self.press_in_list(key.to_string().as_bytes()),
            },
            Mode::Confirming(mut dialog) => match dialog.take(key, mouse) {
                Reply::StillOpen => self.mode = Mode::Confirming(dialog),
                Reply::Closed | Reply::Chosen(None) => {}
                Reply::Chosen(Some(operation)) => return Some(self.begin(operation)),
            },
        }
        None
    }

    /// How many rows down a key or the wheel goes.
    fn steps(&self, key: &[u8], mouse: Option<Mouse>) -> Option<isize> {
        let page = self.list.height.max(2) as isize - 1;
        Some(match (key, mouse.map(|mouse| mouse.button)) {
            (b"\x1b[A" | b"\x1bOA" | b"k", _) | (_, Some(WHEEL_UP)) => -1,
            (b"\x1b[B" | b"\x1bOB" | b"j", _) | (_, Some(WHEEL_DOWN)) => 1,
            (PAGE_UP, _) => -page,
            (PAGE_DOWN, _) => page,
            (b"\x1b[H" | b"\x1bOH" | b"g", _) => -i32::MAX as isize,
            (b"\x1b[F" | b"\x1bOF" | b"G", _) => i32::MAX as isize,
            _ => return None,
        })
    }

    /// Returns the key that a click stands for: one on the selected row lists its actions.
    fn click(&mut self, mouse: Mouse) -> Option<&'static [u8]> {
        if let Some(steps) = self.steps(b"", Some(mouse)) {
            self.model.move_by(steps);
        } else if mouse.is_click() && self.list.contains(Position::new(mouse.column as u16, mouse.row as u16)) {
            let index = Some(self.first + mouse.row as usize - usize::from(self.list.y))
                .filter(|&it| it < self.model.lines.len())?;
            if self.model.selected_index() == Some(index) {
                return Some(b"?");
            }
            self.model.note_seen();
            self.model.select(index);
        }
        None
    }

    fn press_in_list(&mut self, key: &[u8]) -> Option<Effect> {
        match key {
            _ if let Some(steps) = self.steps(key, None) => self.model.move_by(steps),
            b"q" | b"\x03" => return Some(Effect::Quit),
            b"/" => self.mode = Mode::Searching,
            b"\x1b" => self.press_in_search(key),
            b"s" => self.model.next_order(),
            b" " => self.model.fold(None),
            b"\x1b[D" | b"\x1bOD" => self.model.fold(Some(true)),
            b"\x1b[C" | b"\x1bOC" => self.model.fold(Some(false)),
            b"?" => self.list_actions(),
            b"\r" if self.model.selection().is_some_and(|line| line.row.is_heading()) => self.model.fold(None),
            b"\r" if self.model.selected_terminal().is_some() && actions::of(&self.model, 'o').is_err() => {
                return self.act('l');
            }
            b"\r" => return self.act('o'),
            &[letter] if KEYS.iter().any(|(key, _)| *key == char::from(letter)) => return self.act(letter.into()),
            _ => {}
        }
        None
    }

    fn press_in_search(&mut self, key: &[u8]) {
        self.mode = if matches!(key, b"\r" | b"\x1b" | b"\x03") { Mode::List } else { Mode::Searching };
        match key {
            b"\x1b" | b"\x03" => self.model.search.clear(),
            b"\x7f" | b"\x08" => drop(self.model.search.pop()),
            [0x20..=0xff, ..] => self.model.search += &String::from_utf8_lossy(key),
            _ => return,
        }
        self.model.arrange();
        let search = self.model.search.to_lowercase();
        if let Some(first) = self.model.lines.iter().position(|line| !search.is_empty() && line.row.matches(&search)) {
            self.model.select(first);
        }
    }

    fn list_actions(&mut self) {
        let acting = |&(key, label): &(char, &str)| Item {
            action: actions::of(&self.model, key).map(|_| key).map_err(Into::into),
            ..Item::new(Some(key), label, key)
        };
        let items = KEYS.iter().map(acting).chain(VIEW_KEYS.map(|(key, label)| Item::new(Some(key), label, key)));
        let title = self.model.selection().map(|line| line.row.title.clone());
        self.mode = Mode::Listing(Dialog::menu(Vec::from_iter(title), items.collect(), 0));
    }

    fn act(&mut self, key: char) -> Option<Effect> {
        self.model.note_seen();
        match actions::of(&self.model, key) {
            Ok(Action::Attach(terminal)) => return Some(Effect::Attach(terminal)),
            Ok(Action::Do(operation)) => return Some(self.begin(operation)),
            Ok(Action::ShowLog) => self.mode = Mode::Log(0),
            Err(why) => self.notice = Some(why.into()),
        }
        None
    }

    fn begin(&mut self, operation: Operation) -> Effect {
        if operation.may_ask() {
            self.mode = Mode::Waiting(operation.clone());
        } else {
            self.notice = Some("one moment…".into());
        }
        Effect::Begin(operation)
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        let mut areas = Areas::of(buffer.area, self.model.lines.len());
        let body = areas.list.union(areas.pane);
        draw::header(&self.model, areas.header, buffer);
        if self.shows_log() {
            areas.pane = body;
        } else {
            let (height, selected) = (usize::from(areas.list.height), self.model.selected_index());
            self.first = self.first.min(self.model.lines.len().saturating_sub(height));
            // The row above the selection shows too, since it may be its heading.
            self.first = selected.map_or(self.first, |index| {
                self.first.min(index.saturating_sub(1)).max((index + 1).saturating_sub(height))
            });
            draw::list(&self.model, self.first, areas.list, buffer);
        }
        self.list = areas.list;
        self.draw_pane(areas.pane, buffer);
        let keys = HELP.into_iter().find(|help| help.len() <= areas.footer.width.into()).unwrap_or("? keys  q quit");
        let help = match &mut self.mode {
            Mode::List if self.model.search.is_empty() => keys.into(),
            Mode::List => format!("only \"{}\"; Esc shows all  {keys}", self.model.search),
            Mode::Searching => format!("/{}_", self.model.search),
            Mode::Log(_) => "↑↓ PageUp PageDown scroll  Esc back".into(),
            Mode::Waiting(_) => "one moment…  Esc back".into(),
            Mode::Listing(dialog) => {
                dialog.draw(body, buffer);
                dialog.help().into()
            }
            Mode::Confirming(dialog) => {
                dialog.draw(body, buffer);
                dialog.help().into()
            }
        };
        let news = self.notice.as_ref().or(self.silence.as_ref());
        draw::footer(news.unwrap_or(&help), news.is_some(), areas.footer, buffer);
    }

    fn draw_pane(&mut self, area: Rect, buffer: &mut Buffer) {
        let height = usize::from(area.height.saturating_sub(1));
        let is_wrapped = self.pane.shows_start || self.shows_log();
        let lines = match is_wrapped {
            true => self
                .pane
                .lines
                .iter()
                .flat_map(|line| wrap(&format!("{line}\n"), usize::from(area.width).max(2)))
                .collect(),
            false => self.pane.lines.clone(),
        };
        let most = lines.len().saturating_sub(height);
        let first = match &mut self.mode {
            Mode::Log(back) => {
                *back = most.min(*back);
                most - *back
            }
            _ if self.pane.shows_start => 0,
            _ => most,
        };
        if !self.pane.title.is_empty() {
            draw::pane(&self.pane.title, &lines[first..lines.len().min(first + height)], area, buffer);
        }
    }
}
