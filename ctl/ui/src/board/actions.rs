//! What each key does to the selected row, or why it does nothing.

use termd_client::calls::fields;
use termd_proto::v1::{Origin, Scope, Terminal, TerminalKind, Thread, ThreadStatus};

use super::model::Model;
use super::rows::Key;
use crate::operations::Operation;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Attach(String),
    ShowLog,
    Do(Operation),
}

type Possible = Result<Action, &'static str>;

/// The keys that act, with their words.
pub const KEYS: [(char, &str); 9] = [
    ('o', "open"),
    ('l', "log"),
    ('a', "answer"),
    ('z', "pause or resume"),
    ('i', "interrupt"),
    ('x', "stop"),
    ('r', "restart"),
    ('b', "open its port"),
    ('c', "clear all leftovers"),
];

pub fn of(model: &Model, key: char) -> Possible {
    let leftovers =
        model.board.terminals.iter().filter(|terminal| terminal.orphaned != 0).map(|terminal| terminal.id.clone());
    if key == 'c' || key == 'x' && model.selected == Some(Key::Leftovers) {
        let terminals =
            Some(leftovers.collect::<Vec<_>>()).filter(|ids| !ids.is_empty()).ok_or("nothing is left over")?;
        return Ok(Action::Do(Operation::PlanStop(Scope { terminals, ..Scope::default() })));
    }
    let row = &model.selection().ok_or("no row is selected")?.row;
    let whole = |workspace: &String| Scope { workspace: Some(workspace.clone()), ..Scope::default() };
    match (key, &row.key, model.selected_thread(), model.selected_terminal()) {
        ('b', ..) if row.ports.is_empty() => Err("it listens on no port"),
        ('b', ..) => Ok(Action::Do(Operation::OpenPort(row.ports.clone()))),
        (_, _, Some(thread), _) => of_chat(model, thread, key),
        (_, _, _, Some(terminal)) => of_terminal(terminal, key),
        ('z', Key::Project(workspace), ..) => Ok(Action::Do(Operation::TogglePause(whole(workspace)))),
        ('x', Key::Project(workspace), ..) => Ok(Action::Do(Operation::PlanStop(whole(workspace)))),
        (_, Key::Agent(pid), ..) if model.board.agents.iter().any(|it| it.pid == *pid) => {
            Err("it serves several chats; choose one of them")
        }
        (_, Key::Agent(_), ..) => Err("termd only looks at an agent that no hook has reported"),
        _ => Err("choose a chat or a terminal"),
    }
}

fn of_chat(model: &Model, thread: &Thread, key: char) -> Possible {
    let (id, scope) = (thread.id.clone(), fields::thread_scope(&thread.id, true));
    let is_busy = |thread: &Thread| matches!(thread.status(), ThreadStatus::Working | ThreadStatus::Waiting);
    let has_busy_child = || model.board.threads.iter().any(|it| it.parent_id.as_ref() == Some(&id) && is_busy(it));
    Ok(match (key, &thread.question) {
        ('o', _) => {
            Action::Attach(thread.host_terminal_id.clone().ok_or("its agent does not run in a termd terminal")?)
        }
        ('l', _) => Action::ShowLog,
        ('a', None) => return Err("it asks nothing"),
        ('a', Some(question)) if question.answer_in_agent && thread.question_count == 1 => {
            return Err("this is answered in the agent");
        }
        ('a', Some(_)) => Action::Do(Operation::BeginAnswer(id)),
        ('z', _) => Action::Do(Operation::TogglePause(scope)),
        ('i', _) if is_busy(thread) || has_busy_child() => Action::Do(Operation::Interrupt(id)),
        ('i', _) => return Err("it is in no turn"),
        ('x', _) => Action::Do(Operation::PlanStop(scope)),
        _ => return Err("a chat is not a command"),
    })
}

fn of_terminal(terminal: &Terminal, key: char) -> Possible {
    let (id, scope) = (terminal.id.clone(), fields::terminal_scope(&terminal.id));
    let is_adopted = terminal.origin() == Origin::Adopted;
    Ok(match key {
        'l' => Action::ShowLog,
        'r' if is_adopted => return Err("an agent ran it, so only the agent can run it again"),
        'r' if matches!(terminal.kind(), TerminalKind::EditorShell | TerminalKind::EditorTask) => {
            return Err("it is an editor's");
        }
        'r' => Action::Do(Operation::Restart(id)),
        'a' | 'i' => return Err("choose its chat"),
        _ if terminal.ended_at.is_some() => return Err("it has ended"),
        'o' if is_adopted || terminal.options.as_ref().is_some_and(|options| options.pipe) => {
            return Err("it has no pty; l shows its log");
        }
        'o' => Action::Attach(id),
        'z' => Action::Do(Operation::TogglePause(scope)),
        _ => Action::Do(Operation::PlanStop(scope)),
    })
}
