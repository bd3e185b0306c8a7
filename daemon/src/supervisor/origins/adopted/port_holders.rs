//! What holds a port, in the smallest pieces that could be stopped.

use std::collections::HashSet;
use std::io::ErrorKind;

use termd_agents::SHELLS;
use termd_core::ids::TerminalId;
use termd_core::jobs::{Forest, Node, Role};
use termd_core::kind::Kind;
use termd_core::terminal::Terminal;
use termd_core::{Identity, OsText, limits};
use termd_proto::text::fit;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Adoption;
use crate::process::{Process, ports};
use crate::supervisor::state::{Ancestry, State};
use crate::supervisor::tasks::blocking;

pub struct PortHolder {
    /// The terminal that it is in.
    pub terminal: Option<TerminalId>,
    pub extent: Extent,
    /// Its first process, for messages.
    pub pid: i32,
    pub command: String,
    sockets: Vec<u64>,
}

#[derive(PartialEq)]
pub enum Extent {
    /// All of the terminal, which is an entry or a service.
    Terminal,
    /// These processes and all below them, with their process group if that is the job's alone.
    Job { roots: Vec<Identity>, group: Option<i32> },
    /// It is this, or has this below it, and so is never stopped for a port.
    Protected(Role),
}

impl PortHolder {
    pub fn describe(&self, state: &State) -> String {
        let terminal = self.terminal.as_ref().and_then(|id| state.record(id).ok());
        let place = terminal.map_or("in no terminal".into(), |it| format!("in {} of {}", it.label(), it.workspace));
        format!("pid {} {place}: {}", self.pid, fit(&self.command, 60))
    }
}

impl Adoption {
    /// Fails if nothing that termd may look at holds the port.
    pub async fn port_holders(&'static self, port: u16, caller: &Ancestry) -> Result<Vec<PortHolder>> {
        self.find_new().await;
        let callers = caller.line.iter().map(|process| process.pid()).collect();
        let (is_open, forest, holding) = blocking(move || {
            let mut sockets = [ports::listening(), self.isolated_listeners()].concat();
            sockets.retain(|listener| listener.port == port);
            let everything = self.everything(&callers);
            let open = everything.sightings.iter().map(|it| (it.id.pid, ports::of(it.id.pid, &sockets)));
            let holding: Vec<_> = open.filter(|(_, open)| !open.is_empty()).collect();
            (!sockets.is_empty(), everything.forest, holding)
        })
        .await;
        let (pids, mut holders) = (holding.iter().map(|(pid, _)| *pid).collect(), Vec::<PortHolder>::new());
        for (pid, open) in holding {
            let Some(node) = forest.get(pid) else { continue };
            // The workers of a server have its socket.
            if forest.ancestors(pid).any(|above| {
                holders
                    .iter()
                    .any(|it| it.pid == above.id.pid && open.iter().all(|own| it.sockets.contains(&own.socket)))
            }) {
                continue;
            }
            let (terminal, root, extent) = self.extent_of(&forest, node, &pids).await;
            let sockets: Vec<_> = open.iter().map(|listener| listener.socket).collect();
            let is_same = |it: &&mut PortHolder| {
                it.terminal == terminal
                    && (it.pid == root
                        || it.extent == Extent::Terminal
                        || it.sockets.iter().any(|socket| sockets.contains(socket)))
            };
            match (holders.iter_mut().find(is_same), extent) {
                (Some(PortHolder { extent: Extent::Job { roots, .. }, .. }), Extent::Job { roots: more, .. }) => {
                    roots.extend(more)
                }
                (Some(known), extent @ Extent::Protected(_)) => known.extent = extent,
                (Some(_), _) => {}
                (None, extent) => holders.push(PortHolder {
                    terminal,
                    extent,
                    pid: root,
                    command: blocking(move || self.typed_command(root)).await,
                    sockets,
                }),
            }
        }
        // Not every system lists the sockets of other users.
        let is_taken =
            || std::net::TcpListener::bind(("127.0.0.1", port)).is_err_and(|it| it.kind() == ErrorKind::AddrInUse);
        let hint = if is_open || holders.is_empty() && is_taken() {
            "a process of another user listens on it"
        } else {
            "nothing listens on it"
        };
        if holders.is_empty() {
            Err(Error::not_found(format!("no terminal owns port {port}")).hint(hint))
        } else {
            Ok(holders)
        }
    }

    /// The terminal of which a process is a member, with all its members.
    pub async fn terminal_of(&self, pid: i32) -> Option<(TerminalId, Vec<Process>)> {
        let ancestry = self.state.ancestry(pid).await;
        let id = self.state.read().owner_of(&ancestry)?;
        let handle = self.state.read().handle(&id).ok()?;
        let members = handle.list_members().await;
        ancestry.line.iter().any(|it| members.iter().any(|member| member.id == it.id)).then_some((id, members))
    }

    async fn extent_of(
        &self,
        forest: &Forest,
        holder: &Node,
        holders: &HashSet<i32>,
    ) -> (Option<TerminalId>, i32, Extent) {
        let (terminal, members) = self.terminal_of(holder.id.pid).await.unzip();
        // A service may be a shared program itself, such as an editor's server that termd was told to run.
        let is_workplace = |member: &Process| {
            forest.get(member.pid()).is_some_and(|it| !matches!(it.role, Role::Ordinary | Role::SharedServer))
        };
        let had_a_prompt =
            terminal.as_ref().is_some_and(|id| self.state.read().record(id).is_ok_and(|it| is_a_shell(&it)));
        let root = if holder.role == Role::Ordinary { forest.root_of_job(holder, holders) } else { holder };
        let extent = match forest.obstacle(root.id.pid) {
            _ if !had_a_prompt && members.is_some_and(|members| !members.iter().any(is_workplace)) => Extent::Terminal,
            Some(obstacle) => Extent::Protected(obstacle.role),
            None => Extent::Job {
                roots: [root].into_iter().chain(forest.rest_of_pipeline(root)).map(|node| node.id).collect(),
                group: forest.own_group(root),
            },
        };
        (terminal, root.id.pid, extent)
    }
}

/// Whether its command is a shell that takes typed commands. The jobs that outlive that shell stay separate.
fn is_a_shell(record: &Terminal) -> bool {
    let takes_a_value = |word: &OsText| ["--rcfile", "--init-file", "-o", "-O"].contains(&word.lossy().as_str());
    let has_only_options = record.command.windows(2).all(|pair| pair[1].0.starts_with(b"-") || takes_a_value(&pair[0]));
    let is_bare_shell = has_only_options && SHELLS.contains(&record.program().as_str());
    record.kind == Kind::EditorShell || record.abilities().has_keeper() && is_bare_shell
}

/// The error for a port that has more than one holder.
pub fn several(state: &State, port: u16, holders: &[PortHolder], consequence: &str) -> Error {
    let list: String =
        holders.iter().take(limits::LISTED).map(|holder| format!("\n  {}", holder.describe(state))).collect();
    let more = termd_proto::text::and_more("\n  ", holders.len(), limits::LISTED);
    Error::new(ErrorReason::Ambiguous, format!("port {port} has {} owners{consequence}{list}{more}", holders.len()))
        .hint("`termctl stop ID` stops a terminal, and `termctl kill-tree PID` a job")
}
