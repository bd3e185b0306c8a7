//! The tab strip: grouping, labels, and what fits.

use std::collections::HashMap;

use termd_proto::text::{fit, width};
use termd_proto::v1::{TerminalState, ThreadStatus};

use super::views::Foreground;

const LABEL_WIDTH: usize = 32;
const DIVIDER: &str = "  |  ";

/// A live terminal, as the strip needs to know it.
pub struct Candidate {
    pub id: String,
    pub workspace: String,
    pub thread_id: Option<String>,
    pub thread_title: Option<String>,
    pub name: Option<String>,
    /// What tells it from others if it has no name.
    pub program: String,
    pub state: TerminalState,
    pub thread_status: ThreadStatus,
}

#[derive(Default)]
pub struct Viewpoint {
    pub workspace: Option<String>,
    pub thread_id: Option<String>,
    pub chosen_terminal: Option<String>,
    /// 0 for no limit.
    pub width: usize,
}

#[derive(Default)]
pub struct Strip {
    /// The tabs that fit, and the rest.
    pub groups: Vec<TabGroup>,
    pub overflow: Vec<TabGroup>,
    pub line: String,
    pub thread_id: Option<String>,
    /// Where the two buttons are in the line.
    pub overflow_column: Option<u32>,
    pub new_column: Option<u32>,
}

/// The tabs of one workspace.
pub struct TabGroup {
    pub label: String,
    pub workspace: String,
    pub current: bool,
    pub tabs: Vec<Tab>,
}

#[derive(Clone, Default)]
pub struct Tab {
    pub terminal_id: String,
    pub thread_id: Option<String>,
    pub label: String,
    pub thread_label: Option<String>,
    pub terminal_label: String,
    pub active: bool,
    pub state: TerminalState,
    pub thread_status: ThreadStatus,
    /// Where it begins in the line, unless it is in the overflow.
    pub column: Option<u32>,
    pub width: u32,
    pub position: u32,
}

/// Lays out `terminals`, which are in order of creation.
pub fn layout(terminals: &[Candidate], view: Viewpoint) -> Strip {
    let mut groups = group(terminals, &view);
    let tabs = groups.iter_mut().flat_map(|group| &mut group.tabs);
    tabs.enumerate().for_each(|(position, tab)| tab.position = position as u32);

    // The active tab always shows; the others follow in order for as long as they fit.
    let active = groups.iter().flat_map(|group| &group.tabs).find(|tab| tab.active).map(|tab| tab.position);
    let showing = |count: usize| strip(&groups, |tab| (tab.position as usize) < count || Some(tab.position) == active);
    let fits = |strip: &Strip| view.width == 0 || width(&strip.line) <= view.width;
    let mut result = showing(terminals.len());
    if !fits(&result) {
        let count = (1..terminals.len()).take_while(|&count| fits(&showing(count))).count();
        result = showing(count);
    }
    for columns in (1..LABEL_WIDTH).rev() {
        if fits(&result) {
            break;
        }
        for group in &mut groups {
            group.label = fit(&group.label, columns);
            group.tabs.iter_mut().filter(|tab| tab.active).for_each(|tab| tab.label = fit(&tab.label, columns));
        }
        result = strip(&groups, |tab| tab.active);
    }
    if !fits(&result) {
        result.line = fit(&result.line, view.width);
    }
    Strip { thread_id: view.thread_id, ..result }
}

fn group(terminals: &[Candidate], view: &Viewpoint) -> Vec<TabGroup> {
    let newest = |wanted: &dyn Fn(&Candidate) -> bool| terminals.iter().rev().find(|t| wanted(t)).map(|t| &t.id);
    let active = newest(&|t| Some(&t.id) == view.chosen_terminal.as_ref()).or_else(|| match view.thread_id {
        Some(_) => newest(&|t| t.thread_id == view.thread_id),
        None => newest(&|t| Some(&t.workspace) == view.workspace.as_ref()),
    });
    let mut siblings = HashMap::new();
    for terminal in terminals {
        *siblings.entry((&terminal.workspace, &terminal.thread_id)).or_insert(0) += 1;
    }

    // Sorted by path, so that no group moves when a terminal comes or goes.
    let mut paths: Vec<&String> = terminals.iter().map(|t| &t.workspace).chain(&view.workspace).collect();
    paths.sort_by_key(|&path| (Some(path) != view.workspace.as_ref(), path));
    paths.dedup();
    let tab = |terminal: &Candidate| Tab {
        terminal_id: terminal.id.clone(),
        thread_id: terminal.thread_id.clone(),
        label: label(terminal, siblings[&(&terminal.workspace, &terminal.thread_id)] > 1),
        active: Some(&terminal.id) == active,
        thread_label: terminal.thread_title.as_ref().or(terminal.thread_id.as_ref()).map(|it| fit(it, LABEL_WIDTH)),
        terminal_label: fit(terminal.name.as_ref().unwrap_or(&terminal.program), LABEL_WIDTH),
        state: terminal.state,
        thread_status: terminal.thread_status,
        ..Tab::default()
    };
    (paths.iter())
        .map(|&path| TabGroup {
            label: fit(unique_end(path, &paths), usize::MAX),
            workspace: path.clone(),
            current: Some(path) == view.workspace.as_ref(),
            tabs: terminals.iter().filter(|terminal| terminal.workspace == *path).map(tab).collect(),
        })
        .collect()
}

/// What to call a terminal that has no name: its title, else the job that its shell runs, else that shell and its folder.
pub fn activity(program: String, title: Option<&str>, foreground: Option<&Foreground>) -> String {
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().trim_start_matches('-').to_owned();
    match (title, foreground) {
        (Some(title), _) => title.into(),
        (None, None) => program,
        (None, Some(Foreground { command, is_shell, cwd })) => {
            let (first, arguments) = command.split_once(' ').unwrap_or((command, ""));
            let folder = cwd.as_ref().map(|cwd| file_name(&cwd.lossy())).unwrap_or_default();
            let is_at_prompt = *is_shell && file_name(first) == program;
            format!("{} {}", file_name(first), if is_at_prompt { &folder } else { arguments }).trim_end().into()
        }
    }
}

fn label(terminal: &Candidate, has_siblings: bool) -> String {
    let own = terminal.name.as_ref().unwrap_or(&terminal.program);
    match terminal.thread_title.as_ref().or(terminal.thread_id.as_ref()) {
        Some(thread) if has_siblings => {
            format!("{}: {}", fit(thread, LABEL_WIDTH / 2 + 2), fit(own, LABEL_WIDTH / 2 - 4))
        }
        Some(thread) => fit(thread, LABEL_WIDTH),
        None => fit(own, LABEL_WIDTH),
    }
}

/// The fewest trailing components that no other path ends in.
fn unique_end<'a>(path: &'a str, all: &[&String]) -> &'a str {
    let shared = |end: &str| all.iter().any(|other| *other != path && other.ends_with(end));
    let start = path.rmatch_indices('/').map(|(slash, _)| slash).find(|&slash| !shared(&path[slash..]));
    start.map(|slash| &path[slash + 1..]).filter(|end| !end.is_empty()).unwrap_or(path)
}

pub fn mark(tab: &Tab) -> &'static str {
    match tab.state {
        _ if tab.thread_status == ThreadStatus::Waiting => " ?",
        TerminalState::Paused | TerminalState::Held | TerminalState::Suspended => " ‖",
        TerminalState::Stopping => " ×",
        TerminalState::Lingering => " ~",
        TerminalState::Restarting => " ↻",
        _ => "",
    }
}

fn strip(groups: &[TabGroup], shown: impl Fn(&Tab) -> bool) -> Strip {
    let mut strip = Strip::default();
    let mut hidden_tabs = 0;
    for group in groups {
        let (mut tabs, hidden): (Vec<_>, Vec<_>) = group.tabs.iter().cloned().partition(&shown);
        let with = |tabs| TabGroup {
            label: group.label.clone(),
            workspace: group.workspace.clone(),
            current: group.current,
            tabs,
        };
        if !tabs.is_empty() || group.current {
            strip.line += if strip.line.is_empty() { "" } else { DIVIDER };
            strip.line += &group.label;
            let mut column = width(&strip.line);
            for tab in &mut tabs {
                let text = format!(" [{}{}]", tab.label, mark(tab));
                (tab.column, tab.width) = (Some(column as u32 + 1), width(&text) as u32 - 1);
                column += width(&text);
                strip.line += &text;
            }
            strip.groups.push(with(tabs));
        }
        if !hidden.is_empty() {
            hidden_tabs += hidden.len();
            strip.overflow.push(with(hidden));
        }
    }
    if hidden_tabs > 0 {
        strip.overflow_column = Some(width(&strip.line) as u32 + 2);
        strip.line += &format!("  ▾{hidden_tabs}");
    }
    strip.line += "  +";
    strip.new_column = Some(width(&strip.line) as u32 - 1);
    strip
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terminal(id: usize, workspace: &str, title: &str) -> Candidate {
        Candidate {
            id: id.to_string(),
            workspace: workspace.into(),
            thread_id: Some(title.into()),
            thread_title: None,
            name: None,
            program: format!("cmd{id}"),
            state: TerminalState::Running,
            thread_status: ThreadStatus::Idle,
        }
    }

    fn view(thread: &str, width: usize) -> Viewpoint {
        Viewpoint { workspace: Some("/src/shop".into()), thread_id: Some(thread.into()), chosen_terminal: None, width }
    }

    #[test]
    fn the_current_workspace_leads_and_labels_are_the_shortest_unique_ends() {
        let places = [("/a/docs", "chat 1"), ("/src/shop", "Fix"), ("/b/docs", "Theme"), ("/src/shop", "Fix")];
        let terminals: Vec<_> =
            places.iter().enumerate().map(|(id, (path, title))| terminal(id, path, title)).collect();
        let strip = layout(&terminals, view("Fix", 0));
        assert_eq!(strip.line, "shop [Fix: cmd1] [Fix: cmd3]  |  a/docs [chat 1]  |  b/docs [Theme]  +");
        assert_eq!(strip.groups[0].tabs.iter().map(|tab| tab.active).collect::<Vec<_>>(), [false, true]);
    }

    #[test]
    fn at_every_width_the_line_fits_no_tab_is_lost_and_the_active_one_shows() {
        let terminals: Vec<_> =
            (0..12).map(|id| terminal(id, ["/src/shop", "/src/日本語"][id % 2], &format!("検索 {id}"))).collect();
        for columns in 1..200 {
            let strip = layout(&terminals, view("検索 9", columns));
            assert!(width(&strip.line) <= columns, "{columns}: {}", strip.line);
            let count = |groups: &[TabGroup]| groups.iter().map(|group| group.tabs.len()).sum::<usize>();
            assert_eq!(count(&strip.groups) + count(&strip.overflow), 12);
            assert!(strip.groups.iter().flat_map(|group| &group.tabs).any(|tab| tab.active && tab.terminal_id == "9"));
        }
    }
}
