//! `termctl integrate`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use termd_proto::Error;

use crate::agents::{self, Agent};
use crate::client::Client;
use crate::failure::Result;
use crate::files::{self, Change};
use crate::vscode;

#[derive(Args)]
#[command(after_help = "Examples:
  termctl integrate claude
  termctl integrate vscode --dry-run
  termctl integrate codex --remove")]
pub struct Integrate {
    /// The agent or editor to set up
    program: Program,
    /// With vscode: its settings.json [default: that of each editor of the family that is installed]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Take termd out again
    #[arg(long)]
    remove: bool,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Program {
    /// Claude Code
    Claude,
    /// The Codex CLI
    Codex,
    /// VS Code, VSCodium, Cursor and code-server
    Vscode,
}

impl Integrate {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let changes = self.changes(client)?;
        if !self.dry_run {
            files::apply(&changes)?;
        }
        let files: Vec<_> = changes.iter().map(|change| change.path.display().to_string()).collect();
        client.show(&json!({ "changed_files": files, "dry_run": self.dry_run }), || {
            let verb = if self.dry_run { "would change" } else { "changed" };
            let report: String = files.iter().map(|file| format!("{verb} {file}\n")).collect();
            format!("{}{}", if files.is_empty() { "nothing to change\n" } else { &report }, self.next_step())
        })
    }

    fn changes(&self, client: &Client) -> Result<Vec<Change>> {
        let has_own_home = client.paths.config.parent() == Some(&client.paths.home);
        let variables = client.paths.variables().into_iter().filter(|(name, _)| has_own_home || *name != "TERMD_HOME");
        let instance = variables.map(|(name, path)| (name, path.to_string_lossy().into())).collect();
        let (termctl, remove) = (files::sibling("termctl")?.to_string_lossy().into(), self.remove);
        let agent = match self.program {
            Program::Vscode => {
                let folder = client.paths.home.join("vscode");
                return vscode::Setup { remove, termctl, instance, folder }.changes(self.settings.as_deref());
            }
            _ if self.settings.is_some() => Err(Error::invalid("--settings is only for vscode").hint("leave it out"))?,
            Program::Claude => Agent::Claude,
            Program::Codex => Agent::Codex,
        };
        agents::Setup { agent, remove, termctl, instance }.changes()
    }

    fn next_step(&self) -> &'static str {
        match self.program {
            _ if self.remove || self.dry_run => "",
            Program::Codex => "Codex runs a new hook only once you trust it: start Codex, and open /hooks.\n",
            Program::Claude => "Claude Code takes this up in its next session.\n",
            Program::Vscode => "Reload the editor's windows, and their new terminals and tasks run in termd.\n",
        }
    }
}
