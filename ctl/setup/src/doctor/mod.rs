//! `termctl doctor`.

mod integrations;

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use clap::Args;
use serde::Serialize;
use termd_client::calls::{self, fields};
use termd_client::{Client, Failure, Result, call, launch, service, transient};
use termd_proto::VERSION;
use termd_proto::json::word;
use termd_proto::text::{inert, shell_word};
use termd_proto::v1::{Containment, GetStatusResponse, RemoveRequest, StartRequest, WaitRequest};
use termd_render::show_as;

/// Room for a few full logs and the database.
const LOW_DISK: u64 = 100 << 20;
const MORE_PTYS: &str = match cfg!(target_os = "macos") {
    true => {
        "macOS has too few ptys for max_terminals: `sudo sysctl kern.tty.ptmx_max=999`, and lower max_terminals to 900"
    }
    false => "raise kernel.pty.max with sysctl",
};
/// macOS lets a program into these only if the app that is responsible for it has been allowed.
const PRIVATE_FOLDERS: [&str; 3] = ["Desktop", "Documents", "Downloads"];
/// macOS may be asking the user meanwhile.
const PRIVACY_TIMEOUT: Duration = Duration::from_secs(10);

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
        match client.daemon_status().await {
            Ok(Some(status)) => {
                checks.extend(running(&status));
                let remedy =
                    "`termctl daemon restart` from this shell; for a service, see `systemctl --user cat termd`";
                checks.extend(
                    status.confinement.clone().map(|it| check("confinement", it, Some((Status::Warning, remedy)))),
                );
                if status.containment() == Containment::Scan && status.version == VERSION {
                    checks.extend(privacy(client).await);
                }
            }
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
            Some(file) => match service::program(paths).and_then(|program| integrations::fault_of(&program)) {
                Some(fault) => check("service", fault, Some((Status::Problem, "termctl service install"))),
                None => check("service", format!("installed: {}", file.display()), None),
            },
            None if transient::lingers() => {
                check("service", "not installed; systemd starts the daemon when it is needed", None)
            }
            None if cfg!(target_os = "macos") => check(
                "service",
                "not installed; terminals may lack Touch ID for sudo, and the local network",
                Some((Status::Warning, "termctl service install")),
            ),
            None => check(
                "service",
                "not installed; a logout may end the terminals",
                Some((Status::Warning, "termctl service install")),
            ),
        });
        checks.extend(integrations::checks(client)?);
        checks.extend(linger());
        checks.extend(folder(&paths.home));
        let line = |check: &Check| {
            let remedy = check.remedy.iter().map(|remedy| format!("{:21}remedy: {}\n", "", inert(remedy)));
            format!("{:9}{:12}{}\n{}", word(check.status), check.name, inert(&check.detail), remedy.collect::<String>())
        };
        show_as("checks", &checks, || checks.iter().map(line).collect())?;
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
    let room = u64::from(status.max_terminals.saturating_sub(status.live_terminals));
    let limits = [
        (room == 0, "stop some terminals, or raise max_terminals in config.toml"),
        (
            status.open_files_limit < u64::from(status.max_terminals) * 3 + 64,
            "raise the hard limit on descriptors (ulimit -Hn), and restart the daemon",
        ),
        (free_ptys().is_some_and(|free| free < room), MORE_PTYS),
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

fn free_ptys() -> Option<u64> {
    if cfg!(target_os = "macos") {
        let most =
            std::process::Command::new("/usr/sbin/sysctl").args(["-n", "kern.tty.ptmx_max"]).output().ok()?.stdout;
        let is_pty = |name: &str| name.starts_with("ttys") && name.len() == "ttys000".len();
        let used =
            std::fs::read_dir("/dev").ok()?.flatten().filter(|it| is_pty(&it.file_name().to_string_lossy())).count();
        return Some(String::from_utf8(most).ok()?.trim().parse::<u64>().ok()?.saturating_sub(used as u64));
    }
    let number =
        |name| std::fs::read_to_string(format!("/proc/sys/kernel/pty/{name}")).ok()?.trim().parse::<u64>().ok();
    Some(number("max")?.saturating_sub(number("nr")?))
}

/// Terminals have the daemon's permissions and not the caller's, so only a terminal can tell. `None` if none can run.
async fn privacy(client: &Client) -> Option<Check> {
    let home = std::env::home_dir()?;
    let folders: Vec<_> = PRIVATE_FOLDERS.into_iter().filter(|name| home.join(name).exists()).collect();
    let script = r#"for name; do ls "$HOME/$name/." >/dev/null 2>&1 && echo "$name"; done; true"#;
    let request = StartRequest {
        caller: None,
        cwd: "/".into(),
        command: ["/bin/sh", "-c", script, "sh"].iter().chain(&folders).map(|word| word.to_string()).collect(),
        timeout: fields::duration(Some(PRIVACY_TIMEOUT)),
        no_queue: true,
        ..calls::start_request(client, [])
    };
    let terminal = calls::start(client, request).await.ok()?.terminal?.id;
    // No text matches, so this waits until nothing is left of the terminal.
    let end = WaitRequest { terminal: terminal.clone(), text: Some(r"[^\s\S]".into()), ..Default::default() };
    calls::wait(client, end, Some(PRIVACY_TIMEOUT * 2)).await.ok()?;
    let readable = calls::logs::read(client, &terminal, 0, None).await.ok()?.text;
    let forget = RemoveRequest { caller: None, terminals: vec![terminal] };
    let _ = call!(client, Repeat, terminals.remove(forget.clone()));
    let denied: Vec<_> =
        folders.iter().filter(|name| !readable.contains(*name)).map(|name| format!("~/{name}")).collect();
    let remedy =
        "on macOS, give termd Full Disk Access in Privacy & Security, or restart it from an app that has access";
    Some(match denied.is_empty() {
        true => check("privacy", "terminals can read your private folders", None),
        false => {
            check("privacy", format!("terminals cannot read {}", denied.join(", ")), Some((Status::Warning, remedy)))
        }
    })
}

/// Whether systemd keeps this user's services after the last logout.
fn linger() -> Option<Check> {
    cfg!(target_os = "linux").then(|| match transient::lingers() {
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
