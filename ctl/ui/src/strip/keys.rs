//! What a key or a click does, in each mode.

use termd_client::Result;

use super::actions::{Extent, UserAction};
use super::{App, Mode};
use crate::dialog::{Dialog, Item, Reply};
use crate::keys::{self, Mouse, PAGE_DOWN, PAGE_UP, WHEEL_DOWN, WHEEL_UP, mouse};
use crate::operations::Operation;

/// Fits 80 columns.
pub const HELP: &str = "n/p/1-9 tab  c shell  t thread  a answer  z pause  x stop  d quit  ? all keys";

const COMMANDS_TITLE: &str = "After Ctrl-]";
const COMMANDS: [(u8, &str); 12] = [
    (b'n', "next tab (1 to 9: that tab)"),
    (b'p', "previous tab"),
    (b'c', "new shell in this thread"),
    (b'o', "tabs that do not fit"),
    (b't', "switch thread"),
    (b'a', "answer a question"),
    (b'i', "interrupt its thread's turn"),
    (b'z', "pause or resume this tab"),
    (b'Z', "pause or resume its thread"),
    (b'x', "stop this tab"),
    (b'X', "stop its thread's terminals"),
    (b'd', "quit; the terminals go on"),
];
const WHEEL_LINES: isize = 3;

/// The keys, for `--help`.
pub fn manual() -> String {
    let lines = COMMANDS.iter().map(|(key, what)| format!("\n  {}  {what}", char::from(*key)));
    format!("{COMMANDS_TITLE}:{}\n  PageUp  scroll back, as the wheel does", lines.collect::<String>())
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
                Some(UserAction::Quit) => return Ok(false),
                Some(action) => self.act(action).await?,
                None => {}
            }
        }
        Ok(true)
    }

    fn press(&mut self, key: &[u8], typed: &mut Vec<u8>) -> Option<UserAction> {
        let meaning = &keys::meaning(key)[..];
        let (is_prefix, page) =
            (meaning == keys::PREFIX.as_bytes(), self.body().rows.saturating_sub(1).max(1) as isize);
        if meaning.is_empty() {
            typed.extend(key.iter().filter(|_| matches!(self.mode, Mode::Typing) && self.scrollback.is_none()));
            return None;
        }
        match (std::mem::replace(&mut self.mode, Mode::Typing), meaning) {
            (Mode::Typing, _) if is_prefix => self.mode = Mode::Command,
            (Mode::Command, PAGE_UP) => return Some(UserAction::Scroll(page)),
            (Mode::Typing, PAGE_UP) if self.scrollback.is_some() => return Some(UserAction::Scroll(page)),
            (Mode::Typing, PAGE_DOWN) if self.scrollback.is_some() => return Some(UserAction::Scroll(-page)),
            (Mode::Typing, b"\x1b") if self.scrollback.is_some() => self.scrollback = None,
            (Mode::Typing, _) => {
                self.scrollback = None;
                typed.extend(key);
            }
            (Mode::Command, _) if is_prefix => typed.extend(key),
            (Mode::Command, b"?") => {
                let item = |&(key, what): &(u8, &str)| {
                    Item::new(Some(key.into()), what, self.command(&[key]).unwrap_or(UserAction::Nothing))
                };
                self.mode =
                    Mode::Choosing(Dialog::menu(vec![COMMANDS_TITLE.into()], COMMANDS.iter().map(item).collect(), 0));
            }
            (Mode::Command, _) => return self.command(meaning),
            (Mode::Waiting(_), b"\x1b" | b"\x03") => {}
            (waiting @ Mode::Waiting(_), _) => self.mode = waiting,
            (Mode::Choosing(mut dialog), _) => return self.after_choice(dialog.press(meaning), dialog),
            (Mode::Confirming(mut dialog), _) => self.after_confirmation(dialog.press(meaning), dialog),
        }
        None
    }

    fn after_choice(&mut self, reply: Reply<UserAction>, dialog: Dialog<UserAction>) -> Option<UserAction> {
        match reply {
            Reply::StillOpen => self.mode = Mode::Choosing(dialog),
            Reply::Closed => {}
            Reply::Chosen(action) => return Some(action),
        }
        None
    }

    fn after_confirmation(&mut self, reply: Reply<Option<Operation>>, dialog: Dialog<Option<Operation>>) {
        match reply {
            Reply::StillOpen => self.mode = Mode::Confirming(dialog),
            Reply::Closed | Reply::Chosen(None) => {}
            Reply::Chosen(Some(operation)) => self.begin(operation),
        }
    }

    fn command(&self, key: &[u8]) -> Option<UserAction> {
        let tabs = self.tabs();
        let at = tabs.iter().position(|tab| tab.active);
        let show = |index: usize| tabs.get(index).map(|tab| UserAction::Show(tab.terminal_id.clone()));
        match key {
            b"n" | b"\t" | b"\x1b[C" | b"\x1bOC" => show(at.map_or(0, |at| (at + 1) % tabs.len())),
            b"p" | b"\x1b[D" | b"\x1bOD" => show(at.filter(|&at| at > 0).unwrap_or(tabs.len()).checked_sub(1)?),
            [digit @ b'1'..=b'9'] => show(usize::from(digit - b'1')),
            b"c" | b"+" => Some(UserAction::NewShell),
            b"o" => Some(UserAction::ListOverflow),
            b"t" => Some(UserAction::ListThreads),
            b"a" => Some(UserAction::BeginAnswer),
            b"i" => Some(UserAction::Interrupt),
            b"z" => Some(UserAction::TogglePause(Extent::Tab)),
            b"Z" => Some(UserAction::TogglePause(Extent::Thread)),
            b"x" => Some(UserAction::ConfirmStop(Extent::Tab)),
            b"X" => Some(UserAction::ConfirmStop(Extent::Thread)),
            b"d" | b"q" => Some(UserAction::Quit),
            _ => None,
        }
    }

    fn click(&mut self, mouse: Mouse, typed: &mut Vec<u8>) -> Option<UserAction> {
        let Mouse { button, column, row, pressed } = mouse;
        let is_click = mouse.is_click();
        match std::mem::replace(&mut self.mode, Mode::Typing) {
            Mode::Choosing(mut dialog) => return self.after_choice(dialog.click(mouse), dialog),
            Mode::Confirming(mut dialog) => {
                self.after_confirmation(dialog.click(mouse), dialog);
                return None;
            }
            mode => self.mode = mode,
        }
        if row == 0 && is_click {
            let tabs = self.strip.groups.iter().flat_map(|group| &group.tabs);
            let tab = tabs
                .into_iter()
                .find(|tab| tab.column.is_some_and(|start| (start..start + tab.width).contains(&column)));
            let new = self.strip.new_column.is_some_and(|at| at.abs_diff(column) <= 1).then_some(UserAction::NewShell);
            let overflow = self.strip.overflow_column.zip(self.strip.new_column);
            let more = overflow.is_some_and(|(start, end)| (start..end).contains(&column));
            return tab
                .map(|tab| UserAction::Show(tab.terminal_id.clone()))
                .or(new)
                .or(more.then_some(UserAction::ListOverflow));
        }
        // The program's rows begin below the strip, and it may want the older form of report.
        let frame = self.frame.borrow();
        if !frame.wants_mouse && matches!(button, WHEEL_UP | WHEEL_DOWN) {
            if !frame.alternate_screen {
                return Some(UserAction::Scroll(if button == WHEEL_UP { WHEEL_LINES } else { -WHEEL_LINES }));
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
