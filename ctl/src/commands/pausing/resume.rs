//! `termctl resume`.

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::Error;
use termd_proto::text::count;
use termd_proto::v1::ResumeRequest;
use termd_render::{interventions, remark, show};

use crate::args::Scope;

#[derive(Args)]
#[command(mut_arg("terminals", |arg| arg.value_name("TOKEN|TERMINAL").help("A token, or the terminals that a pause was made on")))]
#[command(mut_arg("all", |arg| arg.help("The pause that was made with --all")))]
#[command(after_help = "A scope releases the pause that was made on exactly that scope.

Examples:
  termctl resume p-adycsoyy
  termctl resume --thread checkout
  termctl resume --all --force")]
pub struct Resume {
    #[command(flatten)]
    scope: Scope,
    /// Release every token made on the scope; with --all, every token
    #[arg(long)]
    force: bool,
}

impl Resume {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let mut request = ResumeRequest { caller: client.who(), force: self.force, ..Default::default() };
        match &self.scope.terminals[..] {
            [token] if token.trim().starts_with("p-") => request.token = Some(token.clone()),
            [_, _, ..] if self.scope.terminals.iter().any(|word| word.starts_with("p-")) => {
                Err(Error::invalid("a token is resumed by itself; nothing was resumed")
                    .hint("run it once for each token"))?
            }
            _ => request.scope = Some(self.scope.required("resume")?),
        }
        let reply = call!(client, Repeat, pauses.resume(request.clone()))?;
        let remaining = if reply.remaining.is_empty() { "" } else { "still paused by:\n" };
        show(&reply, || {
            format!(
                "resumed {}\n{remaining}{}",
                count(reply.resumed_terminal_ids.len(), "terminal"),
                interventions::pauses("  ", &reply.remaining)
            )
        })?;
        if let Some(left) = reply.remaining.first()
            && request.scope.is_some()
            && reply.resumed_terminal_ids.is_empty()
            && !self.force
        {
            remark!(
                "hint: a scope releases only a pause made on exactly that scope; try `termctl resume {}`",
                left.token
            );
        }
        Ok(0)
    }
}
