//! `termctl doctor`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use clap::Args;
use serde::Serialize;
use termd_proto::VERSION;
use termd_proto::json::word;
use termd_proto::text::{inert, shell_word};
use termd_proto::v1::{Containment, GetStatusResponse};

use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::{launch, service};

/// Room for a few full logs and the database.
const LOW_DISK: u64 = 100 << 20;

#[derive(Args)]
pub struct Doctor {}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// termd works, with less than it could offer.
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    detail: String,
    remedy: Option<String>,
}

fn check(name: &'static str, detail: impl Into<String>, trouble: Option<(Status, &str)>) -> Check {
    let (status, remedy) = trouble.map_or((Status::Ok, None), |(status, remedy)| (status, Some(remedy.into())));
    Check { name, status, detail: detail.into(), remedy }
}

fn failed(name: &'static str, Failure { error, .. }: Failure) -> Check {
    Check { name, status: Status::Problem, detail: error.message.replace("\n  ", ": "), remedy: error.hint }
}

impl Doctor {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let paths = &client.paths;
        let mut checks = vec![match launch::check(paths).await {
            Ok(()) => check(
                "config",
                format!(
                    "{}{}",
                    paths.config.display(),
                    if paths.config.exists() { "" } else { " is absent; the defaults hold" }
                ),
                None,
            ),
            Err(failure) => failed("config", failure),
        }];
        match super::daemon::status(client).await {
            Ok(Some(status)) => checks.extend(running(&status)),
            Ok(None) => {
                let remedy = "`termctl daemon start`, then look again for versions, containment and limits";
                checks.push(check(
                    "socket",
                    format!("no daemon listens on {}", paths.socket.display()),
                    Some((Status::Warning, remedy)),
                ));
            }
            Err(failure) => checks.push(failed("socket", failure)),
        }
        checks.push(match service::installed(paths) {
            Some(file) => check("service", format!("installed: {}", file.display()), None),
            None => check(
                "service",
                "not installed; a logout may end the terminals",
                Some((Status::Warning, "termctl service install")),
            ),
        });
        checks.extend(linger());
        checks.extend(folder(&paths.home));
        let line = |check: &Check| {
            let remedy = check.remedy.iter().map(|remedy| format!("{:21}remedy: {}\n", "", inert(remedy)));
            format!("{:9}{:12}{}\n{}", word(check.status), check.name, inert(&check.detail), remedy.collect::<String>())
        };
        client.show_as("checks", &checks, || checks.iter().map(line).collect())?;
        Ok(checks.iter().any(|check| check.status == Status::Problem).into())
    }
}

fn running(status: &GetStatusResponse) -> [Check; 4] {
    let containment = match status.containment() {
        Containment::Scan if cfg!(target_os = "linux") => {
            Some("stops are not verified; unset TERMD_CONTAINMENT and restart the daemon")
        }
        Containment::Scan => Some("stops are best effort on this system; keep servers from daemonising"),
        _ => None,
    };
    let number = |path| std::fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
    let free_ptys = number("/proc/sys/kernel/pty/max")
        .zip(number("/proc/sys/kernel/pty/nr"))
        .map(|(max, used)| max.saturating_sub(used));
    let room = u64::from(status.max_terminals.saturating_sub(status.live_terminals));
    let limits = [
        (room == 0, "stop some terminals, or raise max_terminals in config.toml"),
        (
            status.open_files_limit < u64::from(status.max_terminals) * 3 + 64,
            "raise the hard limit on descriptors (ulimit -Hn), and restart the daemon",
        ),
        (free_ptys.is_some_and(|free| free < room), "raise kernel.pty.max with sysctl"),
    ];
    let usage = format!(
        "{} of {} terminals, {} descriptors",
        status.live_terminals, status.max_terminals, status.open_files_limit
    );
    let warning = |remedy| (Status::Warning, remedy);
    [
        check("socket", format!("pid {} answers on {}", status.pid, status.socket), None),
        check(
            "versions",
            format!("termd {}, termctl {VERSION}", status.version),
            (status.version != VERSION).then_some("termctl daemon restart").map(warning),
        ),
        check("containment", word(status.containment()), containment.map(warning)),
        check("limits", usage, limits.into_iter().find_map(|(short, remedy)| short.then_some(remedy)).map(warning)),
    ]
}

/// Whether systemd keeps this user's services after the last logout.
fn linger() -> Option<Check> {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok()??;
    cfg!(target_os = "linux").then(|| match Path::new("/var/lib/systemd/linger").join(user.name).exists() {
        true => check("linger", "on", None),
        false => check(
            "linger",
            "off; as a service, termd and its terminals end at the last logout",
            Some((Status::Warning, "loginctl enable-linger")),
        ),
    })
}

fn folder(home: &Path) -> Vec<Check> {
    let exposed = std::fs::metadata(home).is_ok_and(|folder| folder.mode() & 0o077 != 0);
    let remedy = format!("chmod 700 {}", shell_word(&home.to_string_lossy()));
    let free =
        home.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok()).map(|disk| disk.f_bavail * disk.f_frsize);
    let low = (Status::Problem, "free some space; `termctl prune` drops the logs of ended terminals");
    let disk = free.map(|free| check("disk", format!("{} MiB free", free >> 20), (free < LOW_DISK).then_some(low)));
    [check("home", home.display().to_string(), exposed.then_some((Status::Problem, &remedy)))]
        .into_iter()
        .chain(disk)
        .collect()
}
