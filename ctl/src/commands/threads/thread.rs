//! `termctl thread`.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, Subcommand};
use termd_client::calls::fields;
use termd_client::{Client, Result, call, pages};
use termd_proto::text::inert;
use termd_proto::v1::{
    ActivateThreadRequest, CloseThreadRequest, GetBriefRequest, ListThreadsRequest, PutThreadRequest,
};
use termd_render::{interventions, show, show_as, threads};

use crate::args;

#[derive(Args)]
#[command(after_help = "Examples:
  termctl thread new checkout --title 'Fix checkout'
  termctl thread new review --parent checkout
  termctl thread show checkout")]
pub struct Thread {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Register a thread and print its id, or update or reopen one
    New {
        /// Its id [default: a random one]
        #[arg(value_name = "T")]
        id: Option<String>,
        /// A title for people
        #[arg(long, value_name = "X")]
        title: Option<String>,
        /// Its workspace [default: the caller's]
        #[arg(long, value_name = "DIR")]
        workspace: Option<OsString>,
        /// The thread that spawned it; pauses and stops come down from there
        #[arg(long, value_name = "T")]
        parent: Option<String>,
        /// The thread whose history it copied; nothing comes down from there
        #[arg(long, value_name = "T")]
        forked_from: Option<String>,
        /// Something that its host allows it
        #[arg(long, value_name = "P")]
        permission: Vec<String>,
    },
    /// List the thread tree, with status and preview; * marks a workspace's active thread
    Ls {
        /// Only this workspace's
        #[arg(long, value_name = "DIR")]
        workspace: Option<OsString>,
        /// Only those of this git checkout and its worktrees
        #[arg(long, value_name = "DIR", conflicts_with = "workspace")]
        repo: Option<OsString>,
        /// Closed threads too
        #[arg(long)]
        closed: bool,
    },
    /// Make a thread the one that its workspace falls back on, and show it
    Activate(Named),
    /// Show all that is needed to pick a thread up again
    Show(Named),
    /// End the turns of a thread and its descendants, stop their terminals, and close them
    Close {
        #[command(flatten)]
        thread: Named,
        /// How long an agent gets to confirm the end of its turn [default: 10s]
        #[arg(long, value_name = "D", value_parser = args::duration)]
        wait: Option<Duration>,
    },
}

#[derive(Args)]
struct Named {
    /// The thread's id or handle
    #[arg(value_name = "T")]
    id: String,
}

impl Thread {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let brief = match self.verb {
            Verb::New { id, title, workspace, parent, forked_from, permission } => {
                let (workspace, workspace_bytes) = fields::folder(&workspace);
                let request = PutThreadRequest {
                    caller: client.who(),
                    thread_id: id,
                    title,
                    workspace,
                    parent_id: parent,
                    forked_from_id: forked_from,
                    permissions: permission,
                    workspace_bytes,
                };
                // With no id, a repeat would make a second thread.
                let reply = match request.thread_id {
                    Some(_) => call!(client, Repeat, threads.put_thread(request.clone()))?,
                    None => call!(client, Never, threads.put_thread(request.clone()))?,
                };
                return show(&reply, || reply.thread.iter().map(|thread| format!("{}\n", inert(&thread.id))).collect());
            }
            Verb::Ls { workspace, repo, closed } => {
                let (repo, repo_bytes) = fields::folder(&repo);
                let (workspace, workspace_bytes) = fields::folder(&workspace);
                let request = ListThreadsRequest {
                    caller: client.who(),
                    workspace,
                    include_closed: closed,
                    page: None,
                    repo,
                    repo_bytes,
                    workspace_bytes,
                };
                let pages = pages!(client, threads.list_threads(|page| ListThreadsRequest { page, ..request.clone() }));
                let all: Vec<_> = pages.into_iter().flat_map(|page| page.threads).collect();
                return show_as("threads", &all, || threads::tree(&all));
            }
            Verb::Close { thread: Named { id }, wait } => {
                let reply = call!(
                    client,
                    Repeat,
                    threads.close_thread(CloseThreadRequest { thread_id: id.clone(), wait: fields::duration(wait) })
                )?;
                interventions::report_skipped(&reply.skipped_terminal_ids);
                show(&reply, || format!("{}closed {}\n", interventions::outcomes(&reply.outcomes), inert(&id)))?;
                return Ok(interventions::report_survivors(&reply.outcomes));
            }
            Verb::Activate(Named { id }) => {
                call!(client, Repeat, threads.activate_thread(ActivateThreadRequest { thread_id: id.clone() }))?.brief
            }
            Verb::Show(Named { id }) => {
                call!(
                    client,
                    Repeat,
                    threads.get_brief(GetBriefRequest { thread_id: id.clone(), include_adopted: true })
                )?
                .brief
            }
        };
        show(&brief, || brief.iter().map(threads::brief).collect())
    }
}
