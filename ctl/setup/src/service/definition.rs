//! The text of the service's file.

use std::ffi::OsString;

use termd_client::service::{as_text, environment, is_launchd, unit_quoted, xml_escaped};
use termd_client::{Result, launch};
use termd_proto::Paths;

const UNIT: &str = include_str!("termd.service");
const AGENT: &str = include_str!("dev.termd.daemon.plist");

pub fn definition(paths: &Paths) -> Result<String> {
    // The manager may lack what a shell's profile sets, and would then look elsewhere for config.toml.
    let folders = ["XDG_CONFIG_HOME", "XDG_STATE_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
    let variables: Vec<_> = paths.variables().into_iter().chain(folders.into_iter().flatten()).collect();
    let errors = format!("<string>{}</string>", xml_escaped(as_text(paths.home.join("launchd.log").as_os_str())?));
    let (program, arguments) = match launch::lasting_path("termd")? {
        Some(termd) => (termd, &[][..]),
        None => (launch::lasting_termctl()?, &["daemon", "run"][..]),
    };
    let text = render(&variables, as_text(program.as_os_str())?, arguments, is_launchd())?;
    Ok(if is_launchd() { text.replace("<string>/dev/null</string>", &errors) } else { text })
}

fn render(variables: &[(&str, OsString)], program: &str, arguments: &[&str], launchd: bool) -> Result<String> {
    let environment = environment(variables, launchd)?;
    Ok(if launchd {
        let arguments: String = arguments.iter().map(|word| format!("    <string>{word}</string>\n")).collect();
        let variables =
            format!("{arguments}  </array>\n  <key>EnvironmentVariables</key>\n  <dict>\n{environment}  </dict>\n");
        AGENT.replace("/usr/local/bin/termd", &xml_escaped(program)).replace("  </array>\n", &variables)
    } else {
        let arguments: String = arguments.iter().map(|word| format!(" {word}")).collect();
        UNIT.replace(
            "ExecStart=/usr/bin/termd\n",
            &format!("ExecStart={}{arguments}\n{environment}", unit_quoted(program)),
        )
    })
}

#[cfg(test)]
mod tests {
    use termd_client::service::program_in;

    use super::*;

    #[test]
    fn the_program_is_read_back_from_both_kinds_of_file() {
        let program = "/a \"b\"/100%/<c>&lt;\\/termd";
        for launchd in [false, true] {
            assert_eq!(program_in(&render(&[], program, &[], launchd).unwrap(), launchd), Some(program.into()));
        }
    }

    #[test]
    fn paths_stay_text_in_both_kinds_of_file() {
        let variables = [("TERMD_HOME", "/a \"b\"/100%/<c>&".into())];
        let unit = render(&variables, "/my bin/termd", &[], false).unwrap();
        assert!(
            unit.contains("ExecStart=\"/my bin/termd\"\nEnvironment=\"TERMD_HOME=/a \\\"b\\\"/100%%/<c>&\"\n"),
            "{unit}"
        );
        let agent = render(&variables, "/x&y/termd", &[], true).unwrap();
        assert!(
            agent.contains("<string>/x&amp;y/termd</string>") && agent.contains("100%/&lt;c&gt;&amp;</string>"),
            "{agent}"
        );
        assert!(render(&[("TERMD_HOME", "/a\nExecStart=x".into())], "/termd", &[], false).is_err());
    }
}
