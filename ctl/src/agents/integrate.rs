//! `termctl integrate`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::Agent;
use super::setup::Setup;
use crate::client::Client;
use crate::failure::Result;
use crate::files::{self, Draft};

#[derive(Args)]
pub struct Integrate {
    /// The agent to set up
    agent: Agent,
    /// Take termd out again
    #[arg(long)]
    remove: bool,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
}

impl Integrate {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let named =
            |(name, _): &(&str, _)| client.paths.config.parent() == Some(&client.paths.home) || *name != "TERMD_HOME";
        let instance = client
            .paths
            .variables()
            .into_iter()
            .filter(named)
            .map(|(name, path)| (name, path.to_string_lossy().into()))
            .collect();
        let setup = Setup {
            agent: self.agent,
            remove: self.remove,
            termctl: files::sibling("termctl")?.to_string_lossy().into(),
            instance,
        };
        let changes = setup.changes()?;
        if !self.dry_run {
            let is_blank = |(path, text): &&(PathBuf, String)| ["", "{}"].contains(&text.trim()) && !path.is_symlink();
            let (emptied, written): (Vec<_>, Vec<_>) = changes.iter().partition(is_blank);
            written
                .iter()
                .map(|(path, text)| Draft::new(path, text))
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .try_for_each(Draft::commit)?;
            emptied.iter().try_for_each(|(path, _)| std::fs::remove_file(path))?;
        }
        let files: Vec<_> = changes.iter().map(|(path, _)| path.display().to_string()).collect();
        client.show(&json!({ "changed_files": files, "dry_run": self.dry_run }), || {
            let verb = if self.dry_run { "would change" } else { "changed" };
            let report: String = if files.is_empty() {
                "nothing to change\n".into()
            } else {
                files.iter().map(|file| format!("{verb} {file}\n")).collect()
            };
            report
                + match (self.remove, self.agent) {
                    (true, _) => "",
                    (false, Agent::Codex) => {
                        "Codex runs a new hook only once you trust it: start Codex, and open /hooks.\n"
                    }
                    (false, Agent::Claude) => "Claude Code takes this up in its next session.\n",
                }
        })
    }
}
