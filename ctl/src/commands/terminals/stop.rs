//! `termctl stop`.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use clap::Args;
use termd_client::calls::fields;
use termd_client::{Client, Result, call, request_id};
use termd_proto::text::{and_more, count, fit, inert};
use termd_proto::v1::{Fate, StopRequest};
use termd_render::{self as render, interventions, remark, show};

use crate::args::{self, Filter, Scope};

/// A stop that takes longer than this says what it is waiting for, and then keeps that current.
const PROGRESS: Duration = Duration::from_millis(400);

#[derive(Args)]
#[command(after_help = "With no scope, it stops the terminals of the caller's thread, without its descendants.

Examples:
  termctl stop web
  termctl stop --thread checkout --dry-run
  termctl stop --port 3000
  termctl stop --all --orphaned")]
pub struct Stop {
    #[command(flatten)]
    scope: Scope,
    /// The smallest thing that holds this port: an entry, a service, or one job
    #[arg(long, group = "scope", value_name = "P", value_parser = args::port)]
    port: Option<u32>,
    /// The time between the first signal and SIGKILL [default: the terminal's own, the setting, or 5s]
    #[arg(long, value_name = "D", value_parser = args::duration)]
    grace: Option<Duration>,
    /// The first signal [default: the terminal's own, or TERM]
    #[arg(long, value_name = "SIG")]
    signal: Option<String>,
    /// Skip the grace period
    #[arg(long, short)]
    force: bool,
    /// Signal every process together, rather than parents first
    #[arg(long)]
    at_once: bool,
    /// Leave this program and its descendants running
    #[arg(long, value_name = "PROGRAM")]
    spare: Vec<String>,
    /// End shared servers too, and ignore the `spare` setting
    #[arg(long)]
    no_default_spare: bool,
    /// Only show what would be stopped
    #[arg(long)]
    dry_run: bool,
    /// Return once the stop is under way
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Stop {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let own_thread = client.thread().filter(|_| self.scope.message().is_none());
        let scope = match (self.port, own_thread) {
            (Some(_), _) => None,
            (None, Some(id)) => Some(fields::thread_scope(&id, false)),
            (None, None) => Some(self.scope.required("stop")?),
        };
        let filter = self.filter.message()?;
        let Self { grace, signal, force, at_once, spare, no_default_spare, dry_run, no_wait, .. } = self;
        let request = StopRequest {
            caller: client.who(),
            scope,
            port: self.port,
            filter,
            grace: fields::duration(grace),
            signal,
            force,
            at_once,
            spare,
            dry_run,
            no_wait,
            no_default_spare,
            request_id: request_id(),
        };
        let mut progress = ProgressLine(false);
        let reply = tokio::select! {
            reply = async { call!(client, Repeat, terminals.stop(request.clone())) } => reply,
            Err(failure) = progress.follow(client, &request), if std::io::stderr().is_terminal() => Err(failure),
        };
        drop(progress);
        let reply = reply?;
        interventions::report_skipped(&reply.skipped_terminal_ids);
        if !reply.continuing_thread_ids.is_empty() {
            remark!("still working in their agent's shared server: {}", inert(&reply.continuing_thread_ids.join(", ")));
            remark!("hint: `termctl turn interrupt --thread T` ends a turn");
        }
        show(&reply, || {
            if reply.outcomes.is_empty() {
                "nothing to stop\n".into()
            } else {
                interventions::outcomes(&reply.outcomes)
            }
        })?;
        Ok(interventions::report_survivors(&reply.outcomes))
    }
}

/// One line on standard error that is rewritten, and wiped at the end. It holds whether it has been shown.
struct ProgressLine(bool);

impl ProgressLine {
    async fn follow(&mut self, client: &Client, request: &StopRequest) -> Result<()> {
        let began = Instant::now();
        loop {
            tokio::time::sleep(PROGRESS).await;
            let Ok(plan) = call!(client, Never, terminals.stop(StopRequest { dry_run: true, ..request.clone() }))
            else {
                continue;
            };
            let left: Vec<_> =
                plan.outcomes.iter().flat_map(|it| &it.processes).filter(|it| it.fate() == Fate::Planned).collect();
            let names: Vec<_> =
                left.iter().take(5).map(|process| format!("{} {}", process.pid, fit(&process.command, 30))).collect();
            let line = format!(
                "waiting {}s for {}: {}",
                began.elapsed().as_secs(),
                count(left.len(), "process"),
                names.join(", ") + &and_more(", ", left.len(), names.len())
            );
            eprint!("\r\x1b[K{}", fit(&line, render::columns().min(80) - 1));
            self.0 = true;
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.0 {
            eprint!("\r\x1b[K");
        }
    }
}
