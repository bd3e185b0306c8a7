//! `termctl completions`, and the live ids that a script calls back for.

use clap::Args;
use clap_complete::CompletionCandidate;
use clap_complete::env::Shells;
use termd_proto::Error;
use termd_proto::v1::ListRequest;

use crate::client::Client;
use crate::failure::Result;
use crate::render;

/// Set by a completion script when it calls termctl back.
pub const COMPLETE_VARIABLE: &str = "TERMCTL_COMPLETE";

#[derive(Args)]
#[command(after_help = "For bash, add to ~/.bashrc: source <(termctl completions bash)")]
pub struct Completions {
    /// The shell
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
    shell: String,
}

impl Completions {
    pub async fn run(self, _: &Client) -> Result<u8> {
        let (shells, mut script) = (Shells::builtins(), Vec::new());
        let shell =
            shells.completer(&self.shell).ok_or_else(|| Error::invalid("there are no completions for that shell"))?;
        shell.write_registration(COMPLETE_VARIABLE, "termctl", "termctl", "termctl", &mut script)?;
        render::print(script);
        Ok(0)
    }
}

/// The ids and names of live terminals. Pressing Tab starts no daemon.
pub fn live_terminals() -> Vec<CompletionCandidate> {
    let list = async {
        let client = Client::new(false).ok()?;
        client.running().await.ok()??;
        super::ls::list(&client, ListRequest::default()).await.ok()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok();
    let listing = runtime.and_then(|it| {
        it.block_on(async { tokio::time::timeout(std::time::Duration::from_secs(1), list).await.ok()? })
    });
    let listing = listing.unwrap_or_default();
    let candidates = listing.terminals.iter().flat_map(|terminal| {
        let is_word = |name: &String| name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
        let name = terminal
            .name
            .clone()
            .filter(|name| is_word(name) && Some(&terminal.workspace) == listing.current_workspace.as_ref());
        let help = termd_proto::text::fit(&render::command(&terminal.command), 60);
        [terminal.id.clone()]
            .into_iter()
            .chain(name)
            .map(move |word| CompletionCandidate::new(word).help(Some(help.clone().into())))
    });
    candidates.collect()
}
