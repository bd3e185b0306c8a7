//! The user service: a systemd unit on Linux, a launchd agent on macOS.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use termd_proto::text::shell_word;
use termd_proto::{Error, Paths};

use crate::failure::Result;
use crate::files;

const UNIT: &str = include_str!("../../packaging/systemd/termd.service");
const AGENT: &str = include_str!("../../packaging/launchd/dev.termd.daemon.plist");
const LABEL: &str = "dev.termd.daemon";
/// launchd takes five seconds to let go of a job that has ended.
const UNLOAD_PATIENCE: Duration = Duration::from_secs(30);

pub fn is_launchd() -> bool {
    std::env::var_os("TERMD_SERVICE_MANAGER").map_or(cfg!(target_os = "macos"), |manager| manager == "launchd")
}

/// A command for the service manager.
pub type Step = Vec<String>;

pub fn file() -> PathBuf {
    let home = std::env::home_dir().unwrap_or_default();
    if is_launchd() {
        return home.join(format!("Library/LaunchAgents/{LABEL}.plist"));
    }
    let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    config.unwrap_or(home.join(".config")).join("systemd/user/termd.service")
}

fn as_text(path: &std::ffi::OsStr) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    Ok(text.ok_or_else(|| {
        Error::invalid(format!("{path:?} cannot be written in a service file")).hint("use a path of printable UTF-8")
    })?)
}

fn unit_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

fn xml_escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The lines of the service's file that set these variables.
fn environment(variables: &[(&str, OsString)], launchd: bool) -> Result<String> {
    let line = |(name, value): &(&str, OsString)| {
        as_text(value).map(|value| match launchd {
            true => format!("    <key>{name}</key>\n    <string>{}</string>\n", xml_escaped(value)),
            false => format!("Environment={}\n", unit_quoted(&format!("{name}={value}"))),
        })
    };
    variables.iter().map(line).collect()
}

pub fn definition(paths: &Paths) -> Result<String> {
    // The manager may lack what a shell's profile sets, and would then look elsewhere for config.toml.
    let folders = ["XDG_CONFIG_HOME", "XDG_STATE_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
    let variables: Vec<_> = paths.variables().into_iter().chain(folders.into_iter().flatten()).collect();
    let errors = format!("<string>{}</string>", xml_escaped(as_text(paths.home.join("launchd.log").as_os_str())?));
    let text = render(&variables, as_text(files::sibling("termd")?.as_os_str())?, is_launchd())?;
    Ok(if is_launchd() { text.replace("<string>/dev/null</string>", &errors) } else { text })
}

fn render(variables: &[(&str, OsString)], program: &str, launchd: bool) -> Result<String> {
    let environment = environment(variables, launchd)?;
    Ok(if launchd {
        let variables = format!("  </array>\n  <key>EnvironmentVariables</key>\n  <dict>\n{environment}  </dict>\n");
        AGENT.replace("/usr/local/bin/termd", &xml_escaped(program)).replace("  </array>\n", &variables)
    } else {
        UNIT.replace("ExecStart=/usr/bin/termd\n", &format!("ExecStart={}\n{environment}", unit_quoted(program)))
    })
}

/// The file by which a service runs this very instance: the one that termctl wrote, or the link that enables the
/// package's unit.
pub fn installed(paths: &Paths) -> Option<PathBuf> {
    match std::fs::read_to_string(file()) {
        Ok(text) => {
            let variables = paths.variables();
            let has_ours = environment(&variables, is_launchd()).is_ok_and(|ours| text.contains(&ours));
            let names_socket = variables.iter().any(|(name, _)| *name == "TERMD_SOCKET");
            (has_ours && text.contains("TERMD_SOCKET") == names_socket).then(file)
        }
        Err(_) => {
            let link = file().with_file_name("default.target.wants/termd.service");
            let is_default = paths.config.parent() != Some(&paths.home) && paths.variables().len() == 1;
            (is_default && link.exists()).then_some(link)
        }
    }
}

fn step(words: &[&str]) -> Step {
    let manager: &[&str] = if is_launchd() { &["launchctl"] } else { &["systemctl", "--user"] };
    manager.iter().chain(words).map(|word| word.to_string()).collect()
}

/// A step as it could be typed.
pub fn as_typed(step: &Step) -> String {
    step.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

/// A step that changes nothing, and fails if the manager cannot be reached.
pub fn probe() -> Step {
    if is_launchd() { step(&["print", &domain()]) } else { step(&["show", "--property=Version"]) }
}

pub fn install_steps() -> Vec<Step> {
    match is_launchd() {
        true => vec![step(&["bootstrap", &domain(), &file().to_string_lossy()])],
        false => vec![step(&["daemon-reload"]), step(&["enable", "--now", "termd.service"])],
    }
}

pub fn uninstall_step() -> Step {
    if is_launchd() {
        step(&["bootout", &format!("{}/{LABEL}", domain())])
    } else {
        step(&["disable", "--now", "termd.service"])
    }
}

/// Stops the service, and returns once its manager has forgotten it.
pub async fn unload() -> Result<()> {
    let result = run(&uninstall_step()).await;
    if !is_launchd() {
        return result;
    }
    // `bootout` fails if nothing is loaded, and otherwise returns before it has done its work.
    let (is_loaded, began) = (step(&["print", &format!("{}/{LABEL}", domain())]), Instant::now());
    while run(&is_loaded).await.is_ok() {
        if began.elapsed() > UNLOAD_PATIENCE {
            return result.and(Err(Error::failed("launchd has not unloaded the service").hint("try again").into()));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

/// systemd remembers a deleted unit for as long as terminals are left in its cgroup.
pub fn reload_step() -> Option<Step> {
    (!is_launchd()).then(|| step(&["daemon-reload"]))
}

pub async fn start() -> bool {
    let start = if is_launchd() {
        step(&["kickstart", &format!("{}/{LABEL}", domain())])
    } else {
        step(&["start", "termd.service"])
    };
    // systemd refuses a unit that has been started too often in a row, until it is told to forget that.
    run(&start).await.is_ok()
        || !is_launchd() && run(&step(&["reset-failed", "termd.service"])).await.is_ok() && run(&start).await.is_ok()
}

pub async fn run(step: &Step) -> Result<()> {
    let output = tokio::process::Command::new(&step[0]).args(&step[1..]).stdin(Stdio::null()).output().await;
    let cause = match output {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::failed(format!("`{}` failed: {cause}", as_typed(step)))
        .hint("termd also works with no service: any command starts it"))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_text_in_both_kinds_of_file() {
        let variables = [("TERMD_HOME", "/a \"b\"/100%/<c>&".into())];
        let unit = render(&variables, "/my bin/termd", false).unwrap();
        assert!(
            unit.contains("ExecStart=\"/my bin/termd\"\nEnvironment=\"TERMD_HOME=/a \\\"b\\\"/100%%/<c>&\"\n"),
            "{unit}"
        );
        let agent = render(&variables, "/x&y/termd", true).unwrap();
        assert!(
            agent.contains("<string>/x&amp;y/termd</string>") && agent.contains("100%/&lt;c&gt;&amp;</string>"),
            "{agent}"
        );
        assert!(render(&[("TERMD_HOME", "/a\nExecStart=x".into())], "/termd", false).is_err());
    }
}
