//! `termctl pause`.

use std::ffi::OsString;
use std::time::Duration;

use clap::Args;
use termd_client::calls::fields;
use termd_client::{Client, Failure, INCOMPLETE, Lease, Result, TIMED_OUT, call, request_id};
use termd_proto::Error;
use termd_proto::text::inert;
use termd_proto::v1::{PauseRequest, PauseResponse, ResumeRequest};
use termd_render::{interventions, remark, show};

use crate::args::{self, Filter, Scope};
use crate::child_command;

#[derive(Args)]
#[command(after_help = "Examples:
  termctl pause --thread checkout --reason 'plan review'
  termctl pause --workspace . -- git rebase main")]
pub struct Pause {
    #[command(flatten)]
    scope: Scope,
    /// Why, for whoever finds it paused
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Release it after this long
    #[arg(long, value_name = "D", value_parser = args::duration)]
    ttl: Option<Duration>,
    /// Release it when this process ends
    #[arg(long, value_name = "PID", conflicts_with = "command")]
    owner_pid: Option<u32>,
    /// Also wait, at most this long, until no thread is mid-turn
    #[arg(long, value_name = "D", value_parser = args::duration)]
    wait: Option<Duration>,
    /// Leave running the terminals that listen on a port
    #[arg(long)]
    keep_servers: bool,
    /// Pause for as long as this command runs, and exit as it does
    #[arg(value_name = "CMD", last = true)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    filter: Filter,
}

impl Pause {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let scope = Some(self.scope.required("pause")?);
        let filter = self.filter.message()?;
        let lease = if self.command.is_empty() { None } else { Some(Lease::take(client).await?) };
        let request = PauseRequest {
            caller: client.who(),
            scope,
            filter,
            reason: self
                .reason
                .or_else(|| self.command.first().map(|program| format!("while {} runs", program.display()))),
            ttl: fields::duration(self.ttl),
            holder: lease.as_ref().map_or(fields::owner(self.owner_pid), Lease::holder),
            wait: fields::duration(self.wait),
            request_id: request_id(),
            keep_servers: self.keep_servers,
        };
        let paused = call!(client, Repeat, pauses.pause(request.clone()))?;
        if paused.token.is_empty() {
            remark!("nothing to pause");
            if lease.is_some() {
                return Ok(child_command::run(self.command).await?);
            }
            let mut nothing = serde_json::json!(paused);
            nothing["token"] = serde_json::Value::Null;
            return show(&nothing, String::new);
        }
        interventions::report_skipped(&paused.skipped_terminal_ids);
        report_limits(&paused);
        let stands = if lease.is_some() {
            "the command was not run".into()
        } else {
            format!("the pause stands; `termctl resume {}` releases it", paused.token)
        };
        let working = format!("still mid-turn: {}", inert(&paused.working_thread_ids.join(", ")));
        let reached = if !paused.unfrozen.is_empty() {
            let message =
                format!("the pause did not reach every process\n{}", interventions::processes(&paused.unfrozen));
            Err(Failure::with_code(Error::failed(message).hint(stands), INCOMPLETE))
        } else if paused.working_thread_ids.is_empty() {
            Ok(0)
        } else if self.wait.is_some() {
            Err(Failure::with_code(Error::failed(working).hint(stands), TIMED_OUT))
        } else {
            remark!("{working}");
            Ok(0)
        };
        if lease.is_none() {
            show(&paused, || format!("{}\n", paused.token))?;
            return reached;
        }
        let status = match reached {
            Ok(_) => child_command::run(self.command).await.map_err(|error| error.hint("the pause is released").into()),
            Err(failure) => Err(failure),
        };
        call!(
            client,
            Repeat,
            pauses.resume(ResumeRequest { token: Some(paused.token.clone()), ..Default::default() })
        )?;
        status
    }
}

fn report_limits(paused: &PauseResponse) {
    let lists = [
        ("left running, as they listen on a port", &paused.kept_terminal_ids),
        ("frozen in a tool call, while the agent's own timeout runs on", &paused.timed_terminal_ids),
        (
            "may begin a model call, which their hooks do not hold (after an upgrade, run `termctl integrate`)",
            &paused.outdated_thread_ids,
        ),
    ];
    for (what, ids) in lists.into_iter().filter(|(_, ids)| !ids.is_empty()) {
        remark!("{what}: {}", inert(&ids.join(", ")));
    }
}
