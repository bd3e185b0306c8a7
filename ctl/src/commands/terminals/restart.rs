//! `termctl restart`.

use std::ffi::OsString;

use clap::Args;
use termd_client::calls::{self, fields};
use termd_client::{Client, Result};
use termd_proto::text::inert;
use termd_proto::v1::{EnvSource, RestartRequest};
use termd_render::{interventions, remark, show, wants_json};

use super::run::ready::{self, Ready};
use crate::args::{self, Filter, Scope};
use crate::progress;

#[derive(Args)]
#[command(after_help = "The new terminal keeps all that the old one was started with. That includes its environment.

Examples:
  termctl restart web
  termctl restart web --env LOG_LEVEL=debug
  termctl restart --workspace .
  termctl restart --lost")]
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
    /// Keep the original environment, as is the default
    #[arg(long, conflicts_with_all = ["fresh_env", "update_env"])]
    same_env: bool,
    /// Put your environment on top of the original, for terminals that you name
    #[arg(long, conflicts_with = "fresh_env")]
    update_env: bool,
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
        request.filter = self.filter.message()?;
        let scope =
            request.scope.clone().or_else(|| (!request.lost).then(|| fields::terminal_scope(&request.terminal)));
        let mut reply = progress::of_stops(client, scope, calls::restart(client, request)).await?;
        interventions::report_skipped(&reply.skipped_terminal_ids);
        reply.notes.iter().for_each(|note| remark!("{}", inert(note)));

        let mut readiness = Ok(0);
        for terminal in &mut reply.terminals {
            let options = *terminal.options.clone().unwrap_or_default();
            let outcome = ready::await_readiness(client, terminal, options, false).await;
            match (&readiness, outcome) {
                (Ok(_), Err(failure)) => readiness = Err(failure),
                (Err(_), Err(failure)) => remark!("{}", failure.error),
                (_, Ok(())) => {}
            }
        }
        reply.terminal = reply.terminals.first().cloned();
        if reply.terminals.is_empty() && !wants_json() {
            remark!("nothing to restart");
        }
        show(&reply, || reply.terminals.iter().map(|terminal| format!("{}\n", terminal.id)).collect())?;
        readiness
    }

    fn request(&self, client: &Client) -> Result<RestartRequest> {
        let (terminal, scope) = match &self.scope.terminals[..] {
            [only] => (only.clone(), None),
            _ if self.lost => (String::new(), self.scope.message()),
            _ => (String::new(), Some(self.scope.required("restart")?)),
        };
        self.env.iter().try_for_each(|entry| args::variable(entry).map(drop))?;
        let env_source = match (self.update_env, self.fresh_env) {
            (true, _) => EnvSource::Both,
            (false, true) => EnvSource::Unspecified,
            (false, false) => EnvSource::Original,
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
