//! `termctl service`.

mod definition;
mod steps;

use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use clap::{Args, Subcommand};
use serde_json::json;
use termd_client::{Client, Result, launch, service};
use termd_render::show;

use crate::files;

#[derive(Args)]
pub struct Service {
    #[command(subcommand)]
    verb: Verb,
    /// Only show what would be done
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(Subcommand)]
enum Verb {
    /// Run the daemon under systemd or launchd, from now on and at each login
    Install,
    /// Remove the service; terminals go on
    Uninstall,
}

impl Service {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let installed = service::installed(&client.paths).filter(|_| matches!(self.verb, Verb::Uninstall));
        let file = installed.clone().unwrap_or_else(service::file);
        let (definition, steps) = match self.verb {
            Verb::Install => (Some(definition::definition(&client.paths)?), steps::install_steps()),
            Verb::Uninstall if installed.is_some() => {
                (None, [steps::uninstall_step()].into_iter().chain(steps::reload_step()).collect())
            }
            Verb::Uninstall => (None, Vec::new()),
        };
        if !self.dry_run {
            match &definition {
                Some(definition) => install(client, definition).await?,
                None if steps.is_empty() => {}
                None => uninstall(&file).await?,
            }
        }
        let commands: Vec<_> = steps.iter().map(service::as_typed).collect();
        let (path, plan) =
            (file.display(), commands.iter().map(|command| format!("would run: {command}\n")).collect::<String>());
        show(
            &json!({ "file": path.to_string(), "content": definition, "commands": commands, "dry_run": self.dry_run }),
            || match &definition {
                Some(definition) if self.dry_run => format!("would write {path}:\n\n{definition}\n{plan}"),
                Some(_) => {
                    format!("installed {path}, and started it; `termctl doctor` says whether it outlives a logout\n")
                }
                None if steps.is_empty() && file.exists() => {
                    format!("{path} is for another TERMD_HOME or TERMD_SOCKET, and was left alone\n")
                }
                None if steps.is_empty() => "no service is installed\n".into(),
                None if self.dry_run => format!("{plan}would remove {path}\n"),
                None => format!("removed {path}; terminals go on, and any command starts the daemon by itself\n"),
            },
        )
    }
}

async fn uninstall(file: &Path) -> Result<()> {
    // With no manager to reach there is nothing to stop, and the file must still go.
    let reachable = service::run(&steps::probe()).await.is_ok();
    if reachable {
        steps::unload().await?;
    }
    match std::fs::remove_file(file) {
        // Disabling the package's unit has removed its link.
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        result => result?,
    }
    match steps::reload_step().filter(|_| reachable) {
        Some(reload) => service::run(&reload).await,
        None => Ok(()),
    }
}

async fn install(client: &Client, definition: &str) -> Result<()> {
    launch::check(&client.paths).await?;
    service::run(&steps::probe()).await?;
    let file = service::file();
    if file.exists() {
        let _ = steps::unload().await;
    }
    files::replace(&file, definition)?;
    // The service takes the terminals over from a daemon that was started by hand.
    client.shut_down_daemon(false).await?;
    // launchd does not make the folder for the job's errors.
    let _ = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&client.paths.home);
    for step in steps::install_steps() {
        service::run(&step).await?;
    }
    // Nor does it wait for the job to be ready, as systemd does.
    if service::is_launchd() {
        client.disconnect();
        client.start_daemon().await?;
    }
    Ok(())
}
