//! `termctl completions`.

use clap::Args;
use clap_complete::env::Shells;
use termd_client::{Client, Result};
use termd_proto::Error;
use termd_render::print;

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
        print(script);
        Ok(0)
    }
}
