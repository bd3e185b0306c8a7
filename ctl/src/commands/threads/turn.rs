//! `termctl turn`.

use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use termd_client::calls::fields;
use termd_client::{Client, Result, call, pages, request_id};
use termd_proto::text::{count, inert};
use termd_proto::v1::{
    self, AddNoteRequest, BeginTurnRequest, EndTurnRequest, InterruptTurnRequest, ListTurnsRequest, NoteKind,
    UndoTurnsRequest,
};
use termd_render::{interventions, show, show_as, threads};

use crate::args::{self, OwnThread};

#[derive(Args)]
#[command(after_help = "Examples:
  termctl turn begin --thread checkout 'Fix the total'
  termctl turn note --thread checkout --kind patch cart.js
  termctl turn end --thread checkout")]
pub struct Turn {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Wait at the gate, open a turn, and print its id
    Begin {
        #[command(flatten)]
        thread: OwnThread,
        /// Something that came with the prompt
        #[arg(long, value_name = "PATH")]
        attachment: Vec<String>,
        /// The host's mode, such as plan
        #[arg(long, value_name = "M")]
        mode: Option<String>,
        /// Interrupt the turn when this process ends
        #[arg(long, value_name = "PID")]
        owner_pid: Option<u32>,
        /// What the user asked; - reads standard input
        prompt: String,
    },
    /// Record progress in the open turn
    Note {
        #[command(flatten)]
        thread: OwnThread,
        /// All but reasoning and blank output are visible effects
        #[arg(long)]
        kind: Kind,
        /// What happened; - reads standard input
        text: String,
    },
    /// Complete the open turn
    End(OwnThread),
    /// End an agent's turn and stop its terminals; a host's own turn with no visible effect is rolled back
    Interrupt {
        #[command(flatten)]
        thread: OwnThread,
        /// How long an agent gets to confirm it [default: 10s]
        #[arg(long, value_name = "D", value_parser = args::duration)]
        wait: Option<Duration>,
    },
    /// Take the last turns back, and list what that does not undo
    Undo {
        #[command(flatten)]
        thread: OwnThread,
        /// How many [default: 1]
        #[arg(value_name = "N")]
        count: Option<u32>,
    },
    /// List the active transcript
    Ls {
        #[command(flatten)]
        thread: OwnThread,
        /// Only turns that hold all these words
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        search: Option<String>,
        /// Undone turns too
        #[arg(long)]
        undone: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Output = NoteKind::Output as isize,
    Tool = NoteKind::Tool as isize,
    Hook = NoteKind::Hook as isize,
    Patch = NoteKind::Patch as isize,
    Reasoning = NoteKind::Reasoning as isize,
}

impl Turn {
    pub async fn run(self, client: &Client) -> Result<u8> {
        match self.verb {
            Verb::Begin { thread, attachment: attachments, mode, owner_pid, prompt } => {
                let (thread_id, prompt, holder) =
                    (thread.id(client)?, args::text_or_stdin(prompt)?, fields::owner(owner_pid));
                let request = BeginTurnRequest {
                    caller: client.who(),
                    thread_id,
                    prompt,
                    attachments,
                    mode,
                    holder,
                    request_id: request_id(),
                };
                let reply = call!(client, AwaitDaemon, threads.begin_turn(request.clone()))?;
                show(&reply, || reply.turn.iter().map(|turn| format!("{}\n", turn.id)).collect())
            }
            Verb::Note { thread, kind, text } => {
                let request = AddNoteRequest {
                    thread_id: thread.id(client)?,
                    kind: kind as i32,
                    text: args::text_or_stdin(text)?,
                };
                show(&call!(client, Never, threads.add_note(request.clone()))?, String::new)
            }
            Verb::End(thread) => {
                let request = EndTurnRequest { thread_id: thread.id(client)? };
                show(&call!(client, Never, threads.end_turn(request.clone()))?, String::new)
            }
            Verb::Interrupt { thread, wait } => {
                let request = InterruptTurnRequest { thread_id: thread.id(client)?, wait: fields::duration(wait) };
                let reply = call!(client, Never, threads.interrupt_turn(request.clone()))?;
                let accounted = || {
                    format!(
                        "interrupted\n{}{}",
                        interventions::outcomes(&reply.outcomes),
                        threads::effects(&reply.effects)
                    )
                };
                show(&reply, || {
                    reply
                        .restored
                        .as_ref()
                        .map_or_else(accounted, |prompt| restored(prompt, reply.confirmed_by.is_some()))
                })?;
                Ok(interventions::report_survivors(&reply.outcomes))
            }
            Verb::Undo { thread, count: wanted } => {
                let request = UndoTurnsRequest { thread_id: thread.id(client)?, count: wanted };
                let reply = call!(client, Never, threads.undo_turns(request.clone()))?;
                let hidden = count(wanted.unwrap_or(1) as usize, "turn");
                let done = match &reply.confirmed_by {
                    Some(agent) => format!("cut {hidden} from {agent}'s history; its window may still show them"),
                    None => format!("hid {hidden}"),
                };
                show(&reply, || {
                    format!("{done}\n{}{}", threads::turns("  ", &reply.turns, false), threads::effects(&reply.effects))
                })
            }
            Verb::Ls { thread, search, undone } => {
                let request =
                    ListTurnsRequest { thread_id: thread.id(client)?, search, include_undone: undone, page: None };
                let pages = pages!(client, threads.list_turns(|page| ListTurnsRequest { page, ..request.clone() }));
                let turns: Vec<_> = pages.into_iter().flat_map(|page| page.turns).collect();
                show_as("turns", &turns, || threads::turns("", &turns, true))
            }
        }
    }
}

fn restored(restored: &v1::RestoredPrompt, is_agents: bool) -> String {
    let extras = restored
        .attachments
        .iter()
        .map(|it| format!("attachment: {it}"))
        .chain(restored.mode.iter().map(|it| format!("mode: {it}")));
    let lines = restored.prompt.lines().map(|line| format!("  {line}")).chain(extras);
    format!(
        "{}, with no visible effect; the prompt was:\n{}",
        if is_agents { "interrupted" } else { "rolled back" },
        lines.map(|line| format!("{}\n", inert(&line))).collect::<String>()
    )
}
