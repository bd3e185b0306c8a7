//! Drawing the board. Its colours are the terminal's own eight, which suit any background, and each has a mark beside it.

use std::collections::VecDeque;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line as Text, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Widget};
use termd_proto::text::{count, fit, pad, width};
use termd_proto::v1::ThreadStatus;
use termd_render as render;

use super::model::{HISTORY, Line, Model};
use super::rows::{Mood, Order};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The pane has at least this many rows, in a window that has at least so many.
const SMALLEST_PANE: u16 = 4;
const PANE_FROM: u16 = 16;

/// The widths of the columns. One that does not fit has none.
struct Columns {
    title: usize,
    agent: usize,
    state: usize,
    history: usize,
    cpu: usize,
    memory: usize,
    ports: usize,
    /// Without its own column, the detail follows the title where there is room.
    detail: usize,
}

impl Columns {
    fn within(total: usize) -> Self {
        let from = |least: usize, width: usize| if total >= least { width } else { 0 };
        let (agent, state, history, cpu) =
            (from(96, 9), if total >= 60 { 15 } else { 10 }, from(110, HISTORY), from(70, 5));
        let (memory, ports) = (from(40, 9), if total >= 120 { 16 } else { from(30, 9) });
        let rest = total.saturating_sub(agent + state + history + cpu + memory + ports);
        let detail = from(140, rest.saturating_sub(46));
        Self { title: rest - detail, agent, state, history, cpu, memory, ports, detail }
    }
}

/// The parts of the window, from the top.
pub struct Areas {
    pub header: Rect,
    pub list: Rect,
    pub pane: Rect,
    pub footer: Rect,
}

impl Areas {
    /// The list gets the room, and the pane what is left.
    pub fn of(window: Rect, lines: usize) -> Self {
        let spare = window.height.saturating_sub(3).saturating_sub(lines.try_into().unwrap_or(u16::MAX));
        let pane = if window.height >= PANE_FROM { spare.clamp(SMALLEST_PANE, window.height / 3) } else { 0 };
        let heights = [Constraint::Length(2), Constraint::Fill(1), Constraint::Length(pane), Constraint::Length(1)];
        let [header, list, pane, footer] = Layout::vertical(heights).areas(window);
        Self { header, list, pane, footer }
    }
}

fn look(mood: Mood) -> (&'static str, Style) {
    let plain = Style::new();
    match mood {
        Mood::NeedsYou => ("?", plain.magenta().bold()),
        Mood::Failed => ("!", plain.red().bold()),
        Mood::LeftOver => ("~", plain.red()),
        Mood::Finished => ("✓", plain.blue().bold()),
        Mood::Working => ("●", plain.green()),
        Mood::Paused => ("‖", plain.cyan()),
        Mood::Running => ("$", plain),
        Mood::Idle => ("○", plain),
        Mood::Ended => ("·", plain.dim()),
    }
}

fn cell(text: &str, columns: usize) -> String {
    pad(&fit(text, columns.saturating_sub(1)), columns)
}

fn figure(text: &str, columns: usize) -> String {
    if columns == 0 { String::new() } else { format!("{text:>columns$}") }
}

/// A full bar is one core, or the row's own peak if that is more.
fn sparkline(history: &VecDeque<f64>) -> String {
    let top = history.iter().copied().fold(100.0, f64::max);
    history.iter().map(|&cpu| if cpu < 1.0 { ' ' } else { BARS[((cpu / top * 8.0) as usize).min(7)] }).collect()
}

fn port_list(ports: &[u32], columns: usize) -> String {
    let all = render::terminals::port_list(ports, &[]);
    // A port that is cut would read as another.
    if all.len() <= columns { all } else { format!(":{}+{}", ports[0], ports.len() - 1) }
}

fn line(model: &Model, Line { row, depth, children, is_folded }: &Line, columns: &Columns) -> Text<'static> {
    let (mark, style) = look(row.mood);
    let (lead, title_style) = match (row.is_heading(), row.mood) {
        (true, _) => (String::new(), style.bold()),
        (false, Mood::NeedsYou | Mood::Failed | Mood::Finished | Mood::Ended) => {
            (format!("{}{mark} ", "  ".repeat(depth - 1)), style)
        }
        (false, _) => (format!("{}{mark} ", "  ".repeat(depth - 1)), Style::new()),
    };
    let folded = if *is_folded { format!(" +{children}") } else { String::new() };
    let room = columns.title.saturating_sub(width(&lead) + folded.len() + 1);
    // What a chat asks is worth more than the end of its title.
    let shares = columns.detail == 0 && row.mood <= Mood::Failed && !row.detail.is_empty();
    let title = fit(&row.title, if shares { room * 3 / 5 } else { room }) + &folded;
    let rest = columns.title.saturating_sub(width(&lead) + width(&title));
    let beside = if columns.detail == 0 && rest > 8 { format!("  {}", row.detail) } else { String::new() };
    let detail_style = if row.mood <= Mood::Failed { Style::new() } else { Style::new().dim() };
    let history = model.history.get(&row.key).filter(|_| !row.is_heading()).map(sparkline).unwrap_or_default();
    let ports =
        if columns.ports == 0 { String::new() } else { format!(" {}", port_list(&row.ports, columns.ports - 1)) };
    let without_age = row.state.rsplit_once(' ').map_or("", |(state, _)| state);
    let state = if width(&row.state) < columns.state { &row.state } else { without_age };
    Text::from(vec![
        Span::styled(lead, style),
        Span::styled(title, title_style),
        Span::styled(cell(&beside, rest), detail_style),
        Span::styled(cell(&row.agent, columns.agent), Style::new().dim()),
        Span::styled(cell(state, columns.state), style),
        Span::styled(figure(&history, columns.history), Style::new().green()),
        Span::raw(figure(&row.cpu.map_or(String::new(), |cpu| format!("{cpu:.0}%")), columns.cpu)),
        Span::raw(figure(&row.memory.filter(|&bytes| bytes > 0).map_or(String::new(), render::bytes), columns.memory)),
        Span::styled(pad(&ports, columns.ports), Style::new().blue()),
        Span::styled(fit(&row.detail, columns.detail), detail_style),
    ])
}

/// The totals, and the heads of the columns.
pub fn header(model: &Model, area: Rect, buffer: &mut Buffer) {
    let (board, columns) = (&model.board, Columns::within(area.width.into()));
    let with = |status| {
        board
            .threads
            .iter()
            .filter(|thread| thread.status() == status && (status == ThreadStatus::Waiting || !thread.paused))
            .count()
    };
    let counted = |number: usize, words: &str, mood| {
        (number > 0).then(|| Span::styled(format!("{number} {words}  "), look(mood).1))
    };
    let leftovers = board.terminals.iter().filter(|terminal| terminal.orphaned != 0).count();
    let failed = board.failed.len() + board.threads.iter().filter(|it| it.failure.is_some() && !it.agent_gone).count();
    let totals = [
        Some(Span::styled("termd  ", Style::new().bold())),
        counted(with(ThreadStatus::Waiting), "waiting", Mood::NeedsYou),
        counted(failed, "failed", Mood::Failed),
        counted(with(ThreadStatus::Working), "working", Mood::Working),
        counted(leftovers, "left over", Mood::LeftOver),
        Some(Span::raw(format!("{}  ", render::bytes(board.memory_bytes)))),
        board.cpu_percent.map(|cpu| Span::raw(format!("{cpu:.0}% CPU  "))),
        Some(Span::raw(count(board.terminals.len(), "terminal"))),
    ];
    // A figure that is cut would read as another.
    let mut used = 0;
    let totals = totals.into_iter().flatten().take_while(|total| {
        used += total.width();
        used <= usize::from(area.width)
    });
    let head = |name: &str, order| if model.order == order { format!("{name}▾") } else { name.into() };
    let heads = [
        cell(&head("NAME", Order::Name), columns.title),
        cell("AGENT", columns.agent),
        cell("STATE", columns.state),
        figure(&head("CPU", Order::Cpu), columns.history + columns.cpu),
        figure(&head("MEMORY", Order::Memory), columns.memory),
        cell(" PORTS", columns.ports),
        cell("NOW", columns.detail),
    ];
    let lines = vec![Text::from_iter(totals), Text::styled(heads.concat(), Style::new().dim())];
    Paragraph::new(lines).render(area, buffer);
}

/// Draws the lines from `first` on.
pub fn list(model: &Model, first: usize, area: Rect, buffer: &mut Buffer) {
    let (columns, selected) = (Columns::within(area.width.into()), model.selected_index());
    for ((index, shown), place) in model.lines.iter().enumerate().skip(first).zip(area.rows()) {
        line(model, shown, &columns).render(place, buffer);
        if Some(index) == selected {
            buffer.set_style(place, Style::new().fg(Color::Reset).not_dim().reversed());
        }
    }
    if model.lines.is_empty() {
        let nothing = "No agent or terminal runs. `termctl integrate` sets your agents up.";
        Paragraph::new(if model.search.is_empty() { nothing } else { "Nothing matches." }).render(area, buffer);
    }
}

pub fn pane(title: &str, lines: &[String], area: Rect, buffer: &mut Buffer) {
    let columns = usize::from(area.width);
    let rule =
        Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(fit(&format!("{title} "), columns));
    Paragraph::new(lines.iter().map(|line| Text::raw(fit(line, columns))).collect::<Vec<_>>())
        .block(rule)
        .render(area, buffer);
}

pub fn footer(text: &str, is_news: bool, area: Rect, buffer: &mut Buffer) {
    let style = if is_news { Style::new().bold().reversed() } else { Style::new().dim() };
    Text::styled(fit(text, area.width.into()), style).render(area, buffer);
}

pub fn drop_colours(buffer: &mut Buffer) {
    buffer.set_style(buffer.area, Style::new().fg(Color::Reset));
}

/// The rows of a buffer as plain text.
pub fn text_of(buffer: &Buffer) -> String {
    let row = |cells: &[ratatui::buffer::Cell]| {
        let mut line = String::new();
        let mut at = 0;
        while let Some(cell) = cells.get(at) {
            line += cell.symbol();
            at += width(cell.symbol()).max(1);
        }
        line.trim_end().to_owned() + "\n"
    };
    buffer.content.chunks(usize::from(buffer.area.width).max(1)).map(row).collect()
}

/// The header and all the lines, for a reader that is no window.
pub fn once(model: &Model, columns: u16) -> String {
    let rows = u16::try_from(model.lines.len().max(1)).unwrap_or(u16::MAX - 2);
    let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows + 2));
    header(model, Rect::new(0, 0, columns, 2), &mut buffer);
    list(model, 0, Rect::new(0, 2, columns, rows), &mut buffer);
    text_of(&buffer)
}
