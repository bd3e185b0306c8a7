//! The command line, with a file for each command, in a folder for each subject.
//!
//! A flag is a field of the command's struct. A new command is a file with such a struct and its `run`, and a line in
//! the list below, where its place decides its heading in the help.

mod listing;
mod pausing;
mod setup;
mod shortcut;
mod streams;
mod terminals;
mod threads;

use clap::{Args, Parser, Subcommand};
use termd_client::{Client, Result};

use crate::exit::ExitCodes;

pub use setup::completions::COMPLETE_VARIABLE;
pub use shortcut::parse;

/// Start, list, pause and stop the terminals of all your workspaces and agent threads
#[derive(Parser)]
#[command(name = "termctl", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
pub struct Global {
    /// Print JSON
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
}

const EXAMPLES: &str = "Examples:
  termctl integrate
  termctl top
  termctl run --name web -- npm run dev
  termctl logs -f web
  termctl stop web";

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
    /// Set up your coding agents and editors to work with termd
    Integrate(termd_setup::Integrate),
    /// Watch all chats and terminals with their costs, and act on them
    Top(listing::top::Top),
    /// List the agents that termd knows, and what it can do with each
    Agents(termd_setup::Agents),
    /// Check the set-up, with a remedy for each problem
    Doctor(termd_setup::Doctor),
    /// Start a command in a new terminal, and print its id
    Run(Box<terminals::run::Run>),
    /// List live terminals by workspace and thread
    #[command(visible_alias = "ps")]
    Ls(listing::ls::Ls),
    /// Show one terminal with its process tree
    Show(listing::show::Show),
    /// Find the terminal that owns a port or a process
    Who(listing::who::Who),
    /// List servers and agents' leftovers that no terminal owns
    Strays(listing::strays::Strays),
    /// Print, search and follow terminals' output
    Logs(streams::logs::Logs),
    /// Wait for a terminal's exit, or for text, a port or quiet
    Wait(streams::wait::Wait),
    /// Stop terminals, and confirm that no process is left
    #[command(visible_alias = "clean")]
    Stop(terminals::stop::Stop),
    /// Stop a process tree that termd did not start
    KillTree(terminals::kill_tree::KillTree),
    /// Stop terminals, and start them again as they were started
    Restart(Box<terminals::restart::Restart>),
    /// Rename a terminal, relabel it, hand it over or keep it
    Set(terminals::set::Set),
    /// Send a signal to a terminal's foreground process group
    Signal(terminals::signal::Signal),
    /// Forget ended terminals and their logs
    Rm(terminals::rm::Rm),
    /// Forget the ended terminals of all workspaces, and their logs
    Prune(terminals::prune::Prune),
    /// Open a terminal in this window; Ctrl-] then d detaches
    Attach(streams::attach::Attach),
    /// Type into a terminal
    Send(streams::send::Send),
    /// Print a terminal's screen
    Screen(streams::screen::Screen),
    /// Change a terminal's size
    Resize(streams::resize::Resize),
    /// Print the tab strip
    Tabs(listing::tabs::Tabs),
    /// Open the tab strip above the active terminal
    Ui(termd_ui::Ui),
    /// Freeze terminals, a thread tree, a workspace or everything
    Pause(pausing::pause::Pause),
    /// Release a pause
    Resume(pausing::resume::Resume),
    /// List who blocks what, and why
    Pauses(pausing::pauses::Pauses),
    /// Register, list, show and close threads
    Thread(threads::thread::Thread),
    /// Record, interrupt and undo a thread's turns
    Turn(threads::turn::Turn),
    /// Ask a human, and print the answer
    Ask(threads::ask::Ask),
    /// Answer a question
    Answer(threads::answer::Answer),
    /// List who stopped, paused, resumed, changed, interrupted or undid what
    Audit(listing::audit::Audit),
    /// Start, stop or look at the daemon
    Daemon(setup::daemon::Daemon),
    /// Install or remove the user service
    Service(termd_setup::Service),
    /// Print a shell's completion script
    Completions(setup::completions::Completions),
    /// Serve MCP tools on standard input and output
    Mcp(termd_hosts::Mcp),
    /// Handle one of an agent's hook events from standard input
    Hook(termd_hosts::Hook),
    /// Wait until a thread may work
    Gate(pausing::gate::Gate),
    /// Print a snapshot, then every change
    Events(listing::events::Events),
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manpages(setup::manpages::Manpages),
    /// Run a shell for an editor's tab
    #[command(hide = true)]
    EditorShell(streams::editor_shell::EditorShell),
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
