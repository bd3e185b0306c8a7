//! What a key or a click does, in each mode.

use super::actions::{Action, Extent};
use super::{App, Mode};
use crate::failure::Result;
use crate::tty;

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

/// The keys, for `--help`.
pub fn manual() -> String {
    let lines = COMMANDS.iter().map(|(key, what)| format!("\n  {}  {what}", char::from(*key)));
    format!("{COMMANDS_TITLE}:{}", lines.collect::<String>())
}

/// An SGR mouse report, with its column and row from 0.
#[derive(Clone, Copy)]
struct Mouse {
    button: u32,
    column: u32,
    row: u32,
    pressed: bool,
}

/// The length of the first key in the input: an escape sequence, a character or a byte.
fn key_length(input: &[u8]) -> usize {
    match input {
        [0x1b, b'[', rest @ ..] => {
            rest.iter().position(|byte| (0x40..0x7f).contains(byte)).map_or(input.len(), |at| at + 3)
        }
        [0x1b, b'O', _, ..] => 3,
        [0xc0..=0xff, rest @ ..] => 1 + rest.iter().take_while(|byte| (0x80..0xc0).contains(*byte)).count(),
        _ => 1,
    }
}

/// Decodes a key that came as an escape sequence because the program on show asked for modifiers to be reported.
fn plain(key: &[u8]) -> Option<String> {
    let text = str::from_utf8(key.strip_prefix(b"\x1b[")?).ok()?;
    let (code, modifiers) = match text.strip_suffix('u') {
        Some(numbers) => numbers.split_once(';').unwrap_or((numbers, "1")),
        None => {
            text.strip_prefix("27;")?.strip_suffix('~')?.split_once(';').map(|(modifiers, code)| (code, modifiers))?
        }
    };
    let letter = char::from_u32(code.parse().ok()?)?;
    match modifiers {
        "1" => Some(letter.into()),
        "2" => Some(letter.to_uppercase().collect()),
        "5" if letter.is_ascii_lowercase() => Some(char::from(letter as u8 & 0x1f).into()),
        _ => None,
    }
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
            let key = input.split_off(..key_length(input)).unwrap_or_default();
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
        let is_prefix = tty::prefix_at(key).is_some();
        let plain = plain(key);
        let meaning = plain.as_ref().map_or(key, String::as_bytes);
        match (std::mem::replace(&mut self.mode, Mode::Typing), meaning) {
            (Mode::Typing, _) if is_prefix => self.mode = Mode::Command,
            (Mode::Typing, _) => typed.extend(key),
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
            let more = (self.strip.overflow_column..self.strip.new_column).contains(&Some(column))
                && self.strip.overflow_column.is_some();
            return tab
                .map(|tab| Action::Show(tab.terminal_id.clone()))
                .or(new)
                .or(more.then_some(Action::ListOverflow));
        }
        // The program's rows begin below the strip, and it may want the older form of report.
        let frame = self.frame.borrow();
        if frame.wants_mouse && (1..=self.body().rows).contains(&row) {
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

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn spelled_out_keys_mean_the_same_to_the_strip() {
        assert_eq!(plain(b"\x1b[27;2;90~").as_deref(), Some("Z"));
        assert_eq!(plain(b"\x1b[120;2u").as_deref(), Some("X"));
        assert_eq!(plain(b"\x1b[27u").as_deref(), Some("\x1b"));
        assert_eq!(plain(b"\x1b[27;5;99~").as_deref(), Some("\x03"));
        assert_eq!([plain(b"\x1b[A"), plain(b"\x1b[27;3;120~"), plain(b"x")], [None, None, None]);
    }
}
