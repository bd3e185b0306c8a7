//! The command line, with a file for each command.
//!
//! A flag is a field of the command's struct. A new command is a file with such a struct and its `run`, and a line in
//! the list below, where its place decides its heading in the help.

mod answer;
mod ask;
mod attach;
mod audit;
mod completions;
mod daemon;
mod doctor;
mod events;
mod gate;
mod integrate;
mod kill_tree;
mod logs;
mod ls;
mod manpages;
mod pause;
mod pauses;
mod piped;
mod prune;
mod ready;
mod resize;
mod restart;
mod resume;
mod rm;
mod run;
mod screen;
mod send;
mod service;
mod set;
mod show;
mod signal;
mod stop;
mod strays;
mod tabs;
mod thread;
mod turn;
mod wait;
mod who;

use clap::{Parser, Subcommand};

pub use completions::COMPLETE_VARIABLE;

use crate::client::Client;
use crate::failure::{ExitCodes, Result};
use crate::{agents, ui};

/// Start, list, pause and stop the terminals of all your workspaces and agent threads
#[derive(Parser)]
#[command(name = "termctl", version, after_help = EXAMPLES)]
pub struct Cli {
    /// Print JSON
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

const EXAMPLES: &str = "Examples:
  termctl run --name web -- npm run dev
  termctl ls
  termctl logs -f web
  termctl stop web
  termctl integrate claude";

macro_rules! commands {
    ($($(#[$attribute:meta])* $name:ident($arguments:ty),)*) => {
        #[derive(Subcommand)]
        #[command(defer = true)]
        pub enum Command {
            $($(#[$attribute])* $name($arguments),)*
        }

        impl Command {
            /// Returns the code to exit with.
            pub async fn run(self, client: &'static Client) -> Result<u8> {
                match self {
                    $(Self::$name(arguments) => Box::pin(arguments.run(client)).await,)*
                }
            }
        }
    };
}

commands! {
    /// Start a command in a new terminal, and print its id
    Run(Box<run::Run>),
    /// List live terminals by workspace and thread
    #[command(visible_alias = "ps")]
    Ls(ls::Ls),
    /// Show one terminal with its process tree
    Show(show::Show),
    /// Find the terminal that owns a port or a process
    Who(who::Who),
    /// List servers and agents' leftovers that no terminal owns
    Strays(strays::Strays),
    /// Print, search and follow terminals' output
    Logs(logs::Logs),
    /// Wait for a terminal's exit, or for text, a port or quiet
    Wait(wait::Wait),
    /// Stop terminals, and confirm that no process is left
    #[command(visible_alias = "clean")]
    Stop(stop::Stop),
    /// Stop a process tree that termd did not start
    KillTree(kill_tree::KillTree),
    /// Stop terminals, and start them again as they were started
    Restart(Box<restart::Restart>),
    /// Rename a terminal, relabel it, hand it over or keep it
    Set(set::Set),
    /// Send a signal to a terminal's foreground process group
    Signal(signal::Signal),
    /// Forget ended terminals and their logs
    Rm(rm::Rm),
    /// Forget the ended terminals of all workspaces, and their logs
    Prune(prune::Prune),
    /// Open a terminal in this window; Ctrl-] then d detaches
    Attach(attach::Attach),
    /// Type into a terminal
    Send(send::Send),
    /// Print a terminal's screen
    Screen(screen::Screen),
    /// Change a terminal's size
    Resize(resize::Resize),
    /// Print a snapshot, then every change
    Events(events::Events),
    /// Print the tab strip
    Tabs(tabs::Tabs),
    /// Open the tab strip above the active terminal
    Ui(ui::Ui),
    /// Freeze terminals, a thread tree, a workspace or everything
    Pause(pause::Pause),
    /// Release a pause
    Resume(resume::Resume),
    /// List who blocks what, and why
    Pauses(pauses::Pauses),
    /// Wait until a thread may work
    Gate(gate::Gate),
    /// Register, list, show and close threads
    Thread(thread::Thread),
    /// Record, interrupt and undo a thread's turns
    Turn(turn::Turn),
    /// Ask a human, and print the answer
    Ask(ask::Ask),
    /// Answer a question
    Answer(answer::Answer),
    /// List stops, pauses, resumes, interrupts and undos
    Audit(audit::Audit),
    /// Serve MCP tools on standard input and output
    Mcp(agents::Mcp),
    /// Handle one of an agent's hook events from standard input
    Hook(agents::Hook),
    /// Set up Claude Code, Codex or VS Code to work with termd
    Integrate(integrate::Integrate),
    /// Start, stop or look at the daemon
    Daemon(daemon::Daemon),
    /// Install or remove the user service
    Service(service::Service),
    /// Check the set-up, with a remedy for each problem
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    Completions(completions::Completions),
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manpages(manpages::Manpages),
    /// Run a shell for an editor's tab
    #[command(hide = true)]
    EditorShell(attach::EditorShell),
}

impl Command {
    pub fn exit_codes(&self) -> ExitCodes {
        match self {
            Self::Hook(_) => ExitCodes::Hook,
            Self::Wait(wait) if wait.is_for_exit() => ExitCodes::Command,
            Self::Run(run) if run.attach => ExitCodes::Command,
            Self::Pause(pause) if !pause.command.is_empty() => ExitCodes::Command,
            _ => ExitCodes::Own,
        }
    }
}
