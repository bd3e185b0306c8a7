//! What a key or a click does, in each mode.

use super::actions::{Action, Extent};
use super::{App, Mode};
use crate::failure::Result;
use crate::keys;

/// Fits 80 columns.
pub const HELP: &str = "n/p/1-9 tab  c shell  t thread  a answer  z pause  x stop  d quit  ? all keys";

const COMMANDS_TITLE: &str = "After Ctrl-]";
const COMMANDS: [(u8, &str); 11] = [
    (b'n', "next tab (1 to 9: that tab)"),
    (b'p', "previous tab"),
    (b'c', "new shell in this thread"),
    (b'o', "tabs that do not fit"),
    (b't', "switch thread"),
    (b'a', "answer a question"),
    (b'z', "pause or resume this tab"),
    (b'Z', "pause or resume its thread"),
    (b'x', "stop this tab"),
    (b'X', "stop its thread's terminals"),
    (b'd', "quit; the terminals go on"),
];
const WHEEL_UP: u32 = 64;
const WHEEL_DOWN: u32 = 65;
const WHEEL_LINES: isize = 3;
const PAGE_UP: &[u8] = b"\x1b[5~";
const PAGE_DOWN: &[u8] = b"\x1b[6~";

/// The keys, for `--help`.
pub fn manual() -> String {
    let lines = COMMANDS.iter().map(|(key, what)| format!("\n  {}  {what}", char::from(*key)));
    format!("{COMMANDS_TITLE}:{}\n  PageUp  scroll back, as the wheel does", lines.collect::<String>())
}

/// An SGR mouse report, with its column and row from 0.
#[derive(Clone, Copy)]
struct Mouse {
    button: u32,
    column: u32,
    row: u32,
    pressed: bool,
}

fn mouse(key: &[u8]) -> Option<Mouse> {
    let (last, numbers) = key.strip_prefix(b"\x1b[<")?.split_last()?;
    let mut numbers = str::from_utf8(numbers).ok()?.split(';').map(|number| number.parse::<u32>().ok());
    let mut next = || numbers.next().flatten();
    Some(Mouse {
        button: next()?,
        column: next()?.checked_sub(1)?,
        row: next()?.checked_sub(1)?,
        pressed: *last == b'M',
    })
}

impl App {
    /// Handles what was read from the keyboard. False means quit.
    pub(super) async fn press_all(&mut self, mut input: &[u8]) -> Result<bool> {
        let mut typed = Vec::new();
        while !input.is_empty() {
            let key = input.split_off(..keys::length(input)).unwrap_or_default();
            // The release of a click must not clear the notice that the click caused.
            if mouse(key).is_none_or(|mouse| mouse.pressed) {
                self.notice = None;
            }
            let action = match mouse(key) {
                Some(mouse) => self.click(mouse, &mut typed),
                None => self.press(key, &mut typed),
            };
            if let Some(tab) = self.active().filter(|_| !typed.is_empty() && (action.is_some() || input.is_empty())) {
                let _ = self.keystrokes.send((tab.terminal_id.clone(), self.body(), std::mem::take(&mut typed)));
            }
            match action {
                Some(Action::Quit) => return Ok(false),
                Some(action) => self.act(action).await?,
                None => {}
            }
        }
        Ok(true)
    }

    fn press(&mut self, key: &[u8], typed: &mut Vec<u8>) -> Option<Action> {
        let meaning = &keys::meaning(key)[..];
        let (is_prefix, page) =
            (meaning == keys::PREFIX.as_bytes(), self.body().rows.saturating_sub(1).max(1) as isize);
        if meaning.is_empty() {
            typed.extend(key.iter().filter(|_| matches!(self.mode, Mode::Typing) && self.scrollback.is_none()));
            return None;
        }
        match (std::mem::replace(&mut self.mode, Mode::Typing), meaning) {
            (Mode::Typing, _) if is_prefix => self.mode = Mode::Command,
            (Mode::Command, PAGE_UP) => return Some(Action::Scroll(page)),
            (Mode::Typing, PAGE_UP) if self.scrollback.is_some() => return Some(Action::Scroll(page)),
            (Mode::Typing, PAGE_DOWN) if self.scrollback.is_some() => return Some(Action::Scroll(-page)),
            (Mode::Typing, b"\x1b") if self.scrollback.is_some() => self.scrollback = None,
            (Mode::Typing, _) => {
                self.scrollback = None;
                typed.extend(key);
            }
            (Mode::Command, _) if is_prefix => typed.extend(key),
            (Mode::Command, b"?") => {
                let item = |&(key, what): &(u8, &str)| {
                    (format!("{}  {what}", char::from(key)), self.command(&[key]).unwrap_or(Action::Nothing))
                };
                let (title, items) = (vec![COMMANDS_TITLE.into()], COMMANDS.iter().map(item).collect());
                self.mode = Mode::Menu { title, items, selected: 0 };
            }
            (Mode::Command, _) => return self.command(meaning),
            (Mode::Menu { title, .. }, _) if title == [COMMANDS_TITLE] && self.command(meaning).is_some() => {
                return self.command(meaning);
            }
            (Mode::Menu { .. }, b"\x1b" | b"q" | b"n" | b"\x03") | (Mode::Answer { .. }, b"\x1b" | b"\x03") => {}
            (Mode::Menu { mut items, selected, .. }, b"\r") => {
                return (selected < items.len()).then(|| items.swap_remove(selected).1);
            }
            (Mode::Menu { items, .. }, b"y") if matches!(items[..], [.., (_, Action::Stop(_))]) => {
                return items.into_iter().next_back().map(|item| item.1);
            }
            (Mode::Menu { title, items, selected }, _) => {
                let selected = match meaning {
                    b"\x1b[A" | b"\x1bOA" | b"k" => selected.saturating_sub(1),
                    b"\x1b[B" | b"\x1bOB" | b"j" | b"\t" => (selected + 1).min(items.len().saturating_sub(1)),
                    _ => selected,
                };
                self.mode = Mode::Menu { title, items, selected };
            }
            (Mode::Answer { question, text }, b"\r") => return Some(Action::Answer(question.id, text)),
            (Mode::Answer { question, mut text }, _) => {
                match meaning {
                    b"\x7f" | b"\x08" => {
                        text.pop();
                    }
                    [0x20..=0xff, ..] => text += &String::from_utf8_lossy(meaning),
                    _ => {}
                }
                self.mode = Mode::Answer { question, text };
            }
        }
        None
    }

    fn command(&self, key: &[u8]) -> Option<Action> {
        let tabs = self.tabs();
        let at = tabs.iter().position(|tab| tab.active);
        let show = |index: usize| tabs.get(index).map(|tab| Action::Show(tab.terminal_id.clone()));
        match key {
            b"n" | b"\t" | b"\x1b[C" | b"\x1bOC" => show(at.map_or(0, |at| (at + 1) % tabs.len())),
            b"p" | b"\x1b[D" | b"\x1bOD" => show(at.filter(|&at| at > 0).unwrap_or(tabs.len()).checked_sub(1)?),
            [digit @ b'1'..=b'9'] => show(usize::from(digit - b'1')),
            b"c" | b"+" => Some(Action::NewShell),
            b"o" => Some(Action::ListOverflow),
            b"t" => Some(Action::ListThreads),
            b"a" => Some(Action::BeginAnswer),
            b"z" => Some(Action::TogglePause(Extent::Tab)),
            b"Z" => Some(Action::TogglePause(Extent::Thread)),
            b"x" => Some(Action::ConfirmStop(Extent::Tab)),
            b"X" => Some(Action::ConfirmStop(Extent::Thread)),
            b"d" | b"q" => Some(Action::Quit),
            _ => None,
        }
    }

    fn click(&mut self, mouse: Mouse, typed: &mut Vec<u8>) -> Option<Action> {
        let Mouse { button, column, row, pressed } = mouse;
        let is_click = button == 0 && pressed;
        if let Mode::Menu { .. } = self.mode {
            if let WHEEL_UP | WHEEL_DOWN = button {
                return self.press(if button == WHEEL_UP { b"k" } else { b"j" }, typed);
            }
            let index = self.menu_item_at(row as usize, column as usize).filter(|_| is_click);
            return match is_click.then(|| std::mem::replace(&mut self.mode, Mode::Typing))? {
                Mode::Menu { items, .. } => items.into_iter().nth(index?).map(|item| item.1),
                _ => None,
            };
        }
        if row == 0 && is_click {
            let tabs = self.strip.groups.iter().flat_map(|group| &group.tabs);
            let tab = tabs
                .into_iter()
                .find(|tab| tab.column.is_some_and(|start| (start..start + tab.width).contains(&column)));
            let new = self.strip.new_column.is_some_and(|at| at.abs_diff(column) <= 1).then_some(Action::NewShell);
            let overflow = self.strip.overflow_column.zip(self.strip.new_column);
            let more = overflow.is_some_and(|(start, end)| (start..end).contains(&column));
            return tab
                .map(|tab| Action::Show(tab.terminal_id.clone()))
                .or(new)
                .or(more.then_some(Action::ListOverflow));
        }
        // The program's rows begin below the strip, and it may want the older form of report.
        let frame = self.frame.borrow();
        if !frame.wants_mouse && matches!(button, WHEEL_UP | WHEEL_DOWN) {
            if !frame.alternate_screen {
                return Some(Action::Scroll(if button == WHEEL_UP { WHEEL_LINES } else { -WHEEL_LINES }));
            }
            // A pager has no lines above its screen, and scrolls by the cursor keys.
            let introducer = if frame.input_modes.contains("[?1h") { 'O' } else { '[' };
            let key = format!("\x1b{introducer}{}", if button == WHEEL_UP { 'A' } else { 'B' });
            typed.extend(key.repeat(WHEEL_LINES as usize).bytes());
        } else if frame.wants_mouse && (1..=self.body().rows).contains(&row) {
            if frame.input_modes.contains("[?1006h") {
                typed.extend(format!("\x1b[<{button};{};{row}{}", column + 1, if pressed { 'M' } else { 'm' }).bytes());
            } else {
                typed.extend(
                    b"\x1b[M"
                        .iter()
                        .copied()
                        .chain([if pressed { button } else { 3 }, column + 1, row].map(|it| (it + 32).min(255) as u8)),
                );
            }
        }
        None
    }
}
