//! Frames and keys, on a board of six agents.

use prost_types::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use termd_proto::v1::{
    self, AgentProcess, Question, Terminal, TerminalState, Thread, ThreadStatus, WatchBoardResponse as Board,
};

use super::draw::text_of;
use super::model::Model;
use super::pane::Pane;
use super::rows::Key;
use super::view::{Effect, View};
use crate::dialog::{Dialog, Item};
use crate::operations::{Operation, Outcome};

const NOW: i64 = 100_000;

fn ago(seconds: i64) -> Option<Timestamp> {
    Some(Timestamp { seconds: NOW - seconds, nanos: 0 })
}

fn chat(id: &str, title: &str, project: &str, status: ThreadStatus, mebibytes: u64) -> Thread {
    Thread {
        id: id.into(),
        title: Some(title.into()),
        workspace: format!("/src/{project}"),
        branch: Some("main".into()),
        agent: Some("agent".into()),
        status: status.into(),
        status_since: ago(125),
        turn_count: 1,
        cpu_percent: Some(2.0),
        memory_bytes: Some(mebibytes << 20),
        ..Thread::default()
    }
}

fn server(id: &str, command: &str, thread: &str, port: u32) -> Terminal {
    Terminal {
        id: id.into(),
        command: vec![command.into()],
        origin: v1::Origin::Adopted.into(),
        workspace: "/src/shop".into(),
        thread_id: Some(thread.into()),
        state: TerminalState::Running.into(),
        started_at: ago(4000),
        ports: vec![port],
        cpu_percent: Some(60.0),
        memory_bytes: Some(300 << 20),
        ..Terminal::default()
    }
}

fn board() -> Board {
    use ThreadStatus::{Idle, Waiting, Working};
    let question =
        Some(Question { text: "May it run: rm -rf\nbuild".into(), is_permission: true, ..Question::default() });
    Board {
        threads: vec![
            Thread { tool: Some("Bash: npm test".into()), ..chat("fix", "Fix checkout", "shop", Working, 1536) },
            Thread { parent_id: Some("fix".into()), ..chat("sub", "Explore", "shop", Working, 0) },
            Thread { parent_id: Some("fix".into()), ..chat("old", "A subagent that is done", "shop", Idle, 0) },
            Thread {
                preview: Some("All done.".into()),
                ..chat("wide", "日本語の検索を直す \x1b[2J", "shop", Idle, 210)
            },
            Thread { question, question_count: 1, ..chat("theme", "New theme", "blog", Waiting, 250) },
            Thread { failure: Some("credit too low".into()), ..chat("roles", "Add roles", "admin", Idle, 190) },
            Thread { agent_gone: true, ..chat("gone", "Yesterday's chat", "blog", Idle, 0) },
        ],
        terminals: vec![
            server("1aaaaa", "npm run dev", "fix", 5173),
            Terminal { orphaned: v1::Orphaned::Agent.into(), ..server("2bbbbb", "redis-server", "gone", 6379) },
        ],
        unmanaged: vec![AgentProcess {
            agent: "other".into(),
            pid: 77,
            cwd: Some("/src/docs".into()),
            ..AgentProcess::default()
        }],
        cpu_percent: Some(130.0),
        memory_bytes: 2500 << 20,
        ..Board::default()
    }
}

fn view() -> View {
    let mut view = View::default();
    view.model = Model::new(Vec::new(), NOW - 1000);
    (0..3).for_each(|_| view.model.take(board(), NOW, true));
    view.model.select(1);
    view
}

fn frame(view: &mut View, columns: u16, rows: u16) -> String {
    let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
    view.draw(&mut buffer);
    text_of(&buffer)
}

fn press(view: &mut View, keys: &str) -> Option<Effect> {
    keys.bytes().map(|key| view.press(&[key])).last().flatten()
}

#[test]
fn frames_at_each_size() {
    let mut view = view();
    view.pane =
        Pane { title: "New theme".into(), lines: vec!["May it run: rm -rf".into(), "build".into()], shows_start: true };
    for (columns, rows) in [(50, 12), (80, 24), (200, 60)] {
        insta::assert_snapshot!(format!("{columns}x{rows}"), frame(&mut view, columns, rows));
    }
    press(&mut view, "/5173\r?");
    insta::assert_snapshot!("actions", frame(&mut view, 80, 24));
}

#[test]
fn no_size_and_no_key_breaks_it() {
    for (columns, rows) in [(0, 0), (1, 1), (2, 40), (9, 3), (31, 16), (41, 5)] {
        let mut view = view();
        for key in "jj?\x1blG\x1b/e\rs G \x1b".bytes() {
            view.press(&[key]);
            assert!(!frame(&mut view, columns, rows).contains('\x1b'));
        }
    }
}

#[test]
fn the_selection_follows_its_row_and_no_key_acts_on_the_neighbour_of_one_that_has_gone() {
    let (mut view, mut next) = (view(), board());
    press(&mut view, "/checkout\r\x1b");
    next.threads[0].status = ThreadStatus::Waiting.into();
    view.model.take(next.clone(), NOW, false);
    assert_eq!(press(&mut view, "i"), Some(Effect::Begin(Operation::Interrupt("fix".into()))));
    next.threads.remove(0);
    view.model.take(next, NOW, false);
    assert_eq!((press(&mut view, "i"), press(&mut view, "x"), view.model.selected), (None, None, None));
}

#[test]
fn a_key_gets_its_own_question_whatever_earlier_keys_end_in_meanwhile() {
    let mut view = view();
    let [pause, given_up, awaited] =
        ["/checkout\r\x1bz", "x", "\x1b/redis\rx"].map(|keys| match press(&mut view, keys) {
            Some(Effect::Begin(operation)) => operation,
            other => panic!("{keys:?} gave {other:?}"),
        });
    let stop = |id: &str| Operation::Stop(vec![id.into()]);
    let asks = |id| Outcome::Asks(Dialog::menu(Vec::new(), vec![Item::new(Some('y'), "stop", Some(stop(id)))], 0));
    view.take_outcome(&pause, Outcome::Said("paused".into()));
    view.take_outcome(&given_up, asks("1aaaaa"));
    view.take_outcome(&awaited, asks("2bbbbb"));
    assert_eq!(press(&mut view, "y"), Some(Effect::Begin(stop("2bbbbb"))));
}

#[test]
fn a_click_selects_the_row_that_was_drawn_there() {
    let mut view = view();
    let row = frame(&mut view, 80, 24).lines().position(|line| line.contains("redis-server")).unwrap();
    view.press(format!("\x1b[<0;5;{}M", row + 1).as_bytes());
    assert_eq!(view.model.selected, Some(Key::Terminal("2bbbbb".into())));
}

#[test]
fn a_finished_chat_is_marked_until_the_user_has_looked_at_it() {
    let mut view = view();
    assert!(frame(&mut view, 80, 24).contains("✓ 日本語"));
    press(&mut view, "/all done\r\x1bj");
    assert!(frame(&mut view, 80, 24).contains("○ 日本語"));
}
