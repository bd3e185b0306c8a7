//! `termctl restart`.

use std::ffi::OsString;

use clap::Args;
use termd_proto::features;
use termd_proto::text::inert;
use termd_proto::v1::{EnvSource, RestartRequest};

use super::run::ready::{self, Ready};
use crate::args::{self, Filter, Scope};
use crate::calls::{self, fields};
use crate::client::Client;
use crate::failure::Result;
use crate::render::interventions;

#[derive(Args)]
#[command(
    after_help = "The new terminal keeps all that the old one was started with. Its environment is, later winning:
the original, yours, the original --env, the new --env.

Examples:
  termctl restart web
  termctl restart web --env LOG_LEVEL=debug
  termctl restart --workspace .
  termctl restart --lost"
)]
pub struct Restart {
    #[command(flatten)]
    scope: Scope,
    /// Start each name whose newest terminal is lost, as after a reboot [default scope: this workspace]
    #[arg(long)]
    lost: bool,
    /// A variable on top of all others
    #[arg(long, value_name = "K=V")]
    env: Vec<OsString>,
    /// Another folder to start in
    #[arg(long, value_name = "DIR")]
    cwd: Option<OsString>,
    /// Leave out your environment, as any scope wider than named terminals does
    #[arg(long, conflicts_with = "fresh_env")]
    same_env: bool,
    /// Use your environment alone
    #[arg(long)]
    fresh_env: bool,
    #[command(flatten)]
    ready: Ready,
    #[command(flatten)]
    filter: Filter,
}

impl Restart {
    pub async fn run(self: Box<Self>, client: &Client) -> Result<u8> {
        let mut request = self.request(client)?;
        request.filter = self.filter.supported(client).await?;
        let is_as_in_0_1 = request.scope.is_none() && !self.lost && !self.same_env;
        if !is_as_in_0_1 || !self.env.is_empty() || self.cwd.is_some() || self.ready.ready_cmd.is_some() {
            client.require(features::SERVICES).await?;
        } else if !self.fresh_env && !client.has(features::SERVICES).await? {
            remark!("the running daemon is older than this termctl, so the new terminal gets only your environment");
        }
        let mut reply = call!(client, Repeat, terminals.restart(request.clone()))?;
        if reply.terminals.is_empty() {
            reply.terminals.extend(reply.terminal.take());
        }
        interventions::report_skipped(&reply.skipped_terminal_ids);
        reply.notes.iter().for_each(|note| remark!("{}", inert(note)));

        let mut readiness = Ok(0);
        for terminal in &mut reply.terminals {
            let kept = terminal.options.as_ref().and_then(|options| options.readiness.clone());
            let conditions = kept.or(self.ready.message()).unwrap_or_default();
            let outcome = ready::await_readiness(client, terminal, conditions, false).await;
            match (&readiness, outcome) {
                (Ok(_), Err(failure)) => readiness = Err(failure),
                (Err(_), Err(failure)) => remark!("{}", failure.error),
                (_, Ok(())) => {}
            }
        }
        reply.terminal = reply.terminals.first().cloned();
        if reply.terminals.is_empty() && !client.json {
            remark!("nothing to restart");
        }
        client.show(&reply, || reply.terminals.iter().map(|terminal| format!("{}\n", terminal.id)).collect())?;
        readiness
    }

    fn request(&self, client: &Client) -> Result<RestartRequest> {
        let (terminal, scope) = match &self.scope.terminals[..] {
            [only] => (only.clone(), None),
            _ if self.lost => (String::new(), self.scope.message()),
            _ => (String::new(), Some(self.scope.required("restart")?)),
        };
        self.env.iter().try_for_each(|entry| args::variable(entry).map(drop))?;
        let env_source = match (self.same_env, self.fresh_env) {
            (true, _) => EnvSource::Original,
            (false, true) => EnvSource::Unspecified,
            (false, false) => EnvSource::Both,
        };
        let (cwd, cwd_bytes) = fields::folder(&self.cwd);
        Ok(RestartRequest {
            terminal,
            ready_text: self.ready.ready_text.clone(),
            scope,
            lost: self.lost,
            env_source: env_source.into(),
            set_env: self.env.iter().map(|entry| entry.as_encoded_bytes().into()).collect(),
            cwd,
            cwd_bytes,
            readiness: self.ready.message(),
            ..calls::restart_request(calls::start_request(client, []))
        })
    }
}
