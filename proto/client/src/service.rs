//! Finding and starting the user service: a systemd unit on Linux, a launchd agent on macOS.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;

use termd_proto::text::shell_word;
use termd_proto::{Error, Paths};

use crate::Result;

pub use termd_proto::LAUNCHD_LABEL as LABEL;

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

pub fn as_text(path: &std::ffi::OsStr) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    Ok(text.ok_or_else(|| {
        Error::invalid(format!("{path:?} cannot be written in a service file")).hint("use a path of printable UTF-8")
    })?)
}

pub fn unit_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

pub fn xml_escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The lines of the service's file that set these variables.
pub fn environment(variables: &[(&str, OsString)], launchd: bool) -> Result<String> {
    let line = |(name, value): &(&str, OsString)| {
        as_text(value).map(|value| match launchd {
            true => format!("    <key>{name}</key>\n    <string>{}</string>\n", xml_escaped(value)),
            false => format!("Environment={}\n", unit_quoted(&format!("{name}={value}"))),
        })
    };
    variables.iter().map(line).collect()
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

/// The program that the service of this instance runs, if one is installed.
pub fn program(paths: &Paths) -> Option<PathBuf> {
    program_in(&std::fs::read_to_string(installed(paths)?).ok()?, is_launchd())
}

pub fn program_in(definition: &str, launchd: bool) -> Option<PathBuf> {
    if launchd {
        let arguments = definition.split_once("<key>ProgramArguments</key>")?.1;
        let program = arguments.split_once("<string>")?.1.split_once("</string>")?.0;
        return Some(program.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").into());
    }
    let command = definition.lines().find_map(|line| line.strip_prefix("ExecStart="))?;
    Some(shlex::split(command)?.first()?.replace("%%", "%").into())
}

pub fn step(words: &[&str]) -> Step {
    let manager: &[&str] = if is_launchd() { &["launchctl"] } else { &["systemctl", "--user"] };
    manager.iter().chain(words).map(|word| word.to_string()).collect()
}

/// A step as it could be typed.
pub fn as_typed(step: &Step) -> String {
    step.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

pub fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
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
