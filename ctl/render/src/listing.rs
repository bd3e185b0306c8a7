//! The listing, which shows at a glance whose each terminal is.

use std::collections::HashMap;
use std::fmt::Write;

use termd_proto::text::{count, fit, inert};
use termd_proto::v1::{ListResponse, Notices, Terminal, Thread};

use super::{age, columns, command, path, project, table, terminals, threads};

/// Where a terminal's last line begins: under its name.
const NOTE_INDENT: usize = 13;

/// The terminals of one thread in one workspace, or those of no thread.
struct Group<'a> {
    thread: Option<&'a Thread>,
    /// How many of its ancestors are listed above it.
    depth: usize,
    terminals: Vec<&'a Terminal>,
}

/// A sorted listing.
pub fn text(listing: &ListResponse) -> String {
    let (mut out, room) = (String::new(), columns());
    for workspace in listing.terminals.chunk_by(|a, b| a.workspace == b.workspace) {
        let folder = &workspace[0].workspace;
        let branch = workspace.iter().find_map(|terminal| terminal.branch.as_ref());
        let _ = writeln!(
            out,
            "{}  {}{}",
            inert(project(folder)),
            path(folder),
            branch.map_or(String::new(), |it| format!("  on {}", inert(it)))
        );
        let groups = group(workspace, &listing.threads);
        let rows: Vec<_> = groups.iter().flat_map(Group::rows).collect();
        let mut rows = table("    ", &rows).into_iter();
        for group in &groups {
            group.write(listing, &mut rows, room, &mut out);
        }
    }
    out
}

/// The last line of a listing that has leftovers. `selection` is the words that chose the listing.
pub fn leftovers(listing: &ListResponse, selection: &str) -> String {
    let (number, mebibytes) = (
        listing.terminals.iter().filter(|it| it.orphaned != 0).count(),
        listing.orphaned_memory_bytes.div_ceil(1 << 20),
    );
    if number == 0 {
        return String::new();
    }
    format!(
        "{} left over, using {mebibytes} MiB; stop with: termctl stop {} --orphaned\n",
        count(number, "terminal"),
        inert(selection)
    )
}

/// Terminals with no thread come first, then each thread in order of creation with its children below it.
fn group<'a>(terminals: &'a [Terminal], known: &'a [Thread]) -> Vec<Group<'a>> {
    let mut owned = HashMap::<_, Vec<_>>::new();
    for terminal in terminals {
        owned.entry(terminal.chat_thread_id.as_ref().or(terminal.thread_id.as_ref())).or_default().push(terminal);
    }
    let present: Vec<_> = known.iter().filter(|thread| owned.contains_key(&Some(&thread.id))).collect();
    let mut groups = Vec::from_iter(owned.remove(&None).map(|terminals| Group { thread: None, depth: 0, terminals }));
    for (thread, depth) in threads::nested(&present) {
        groups.extend(owned.remove(&Some(&thread.id)).map(|terminals| Group {
            thread: Some(thread),
            depth,
            terminals,
        }));
    }
    // An ended terminal can outlast the record of its thread.
    let forgotten = terminals.iter().filter_map(|terminal| owned.remove(&terminal.thread_id.as_ref()));
    groups.extend(forgotten.map(|terminals| Group { thread: None, depth: 0, terminals }));
    groups
}

impl Group<'_> {
    fn indent(&self) -> String {
        "  ".repeat(self.depth)
    }

    fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.terminals.iter().map(|terminal| {
            let mut row = terminals::row(terminal);
            row[0].insert_str(0, &self.indent());
            row
        })
    }

    /// A pause that covers the whole thread is named once, beside it.
    fn is_paused_by(&self, token: &String) -> bool {
        self.thread.is_some_and(|thread| thread.paused)
            && self.terminals.iter().all(|it| it.pause_tokens.contains(token))
    }

    fn write(&self, listing: &ListResponse, rows: &mut impl Iterator<Item = String>, room: usize, out: &mut String) {
        let line = |indent: usize, text: &str| fit(&format!("{:indent$}{}{text}", "", self.indent()), room) + "\n";
        let reasons = |wanted: &dyn Fn(&String) -> bool| -> Vec<_> {
            let pauses = listing.pauses.iter().filter(|pause| wanted(&pause.token));
            pauses.map(|pause| fit(pause.reason.as_ref().unwrap_or(&pause.token), 60)).collect()
        };
        if let Some(thread) = self.thread {
            *out += &line(2, &threads::heading(thread, &reasons(&|token| self.is_paused_by(token))));
            out.extend(threads::note(thread).map(|note| line(4, &note)));
        } else if let Some(id) = &self.terminals[0].thread_id {
            *out += &line(2, id);
        }
        for (terminal, row) in self.terminals.iter().zip(rows) {
            *out += &row;
            let own = reasons(&|token| terminal.pause_tokens.contains(token) && !self.is_paused_by(token));
            if !own.is_empty() {
                *out += &line(NOTE_INDENT, &format!("paused: {}", own.join(", ")));
            }
            if let Some(job) = &terminal.foreground {
                let title = terminal.title.iter().map(|title| format!("\"{}\"", fit(title, 40)));
                let cwd = terminal.current_cwd.iter().map(|cwd| format!("in {}", path(cwd)));
                *out += &line(NOTE_INDENT, &title.chain([fit(job, 60)]).chain(cwd).collect::<Vec<_>>().join("  "));
            }
            out.extend(terminal.preview.as_ref().map(|last| line(NOTE_INDENT, &format!("↳ {last}"))));
        }
    }
}

/// A line for each recent failure, and for each question that the listing does not show.
pub fn notices(
    listing: &ListResponse,
    Notices { failed, questions, more_failed, more_questions }: &Notices,
) -> Vec<String> {
    let is_shown = |id: &String| listing.threads.iter().filter_map(|it| it.question.as_ref()).any(|it| it.id == *id);
    let failed = failed.iter().map(|it| {
        let last = it.preview.clone().unwrap_or_else(|| command(&it.command));
        format!("failed {} ago: {}  {last}", age(it.ended_at.as_ref()), terminals::headline(it))
    });
    let waiting = questions.iter().filter(|it| !is_shown(&it.id));
    let waiting = waiting.map(|it| format!("waiting: {}  {}", fit(&it.thread_id, 20), threads::question(it)));
    let room = columns();
    let more = |number: u32, what| (number > 0).then(|| format!("and {number} more {what}"));
    let failed = failed.chain(more(*more_failed, "that failed; `termctl ls --ended` lists them"));
    let waiting = waiting.chain(more(*more_questions, "waiting; `termctl thread ls` lists them"));
    failed.chain(waiting).map(|line| fit(&line, room)).collect()
}
