//! Following what `integrate` has written, to see that it still works.

use std::path::Path;
use std::process::{Command, Stdio};

use termd_client::{Client, Result};

use super::{Check, Status, check, failed};
use crate::agents::{Setup, Standing};
use crate::integrate::editor_setup;

/// One for each agent and editor that is set up.
pub(super) fn checks(client: &Client) -> Result<Vec<Check>> {
    let setup = editor_setup(client, false)?;
    let shims = setup.programs();
    let editor = (!shims.is_empty()).then(|| match shims.iter().find_map(|program| fault_of(Path::new(program))) {
        Some(fault) => check("vscode", fault, Some((Status::Problem, "termctl integrate vscode"))),
        None => check("vscode", "its shells reach termctl", None),
    });
    let faults = termd_agents::faults().iter().map(|fault| failed("profile", fault.error().into()));
    let agents = termd_agents::all().iter().filter_map(|&profile| {
        let (termctl, instance) = (setup.termctl.clone(), setup.instance.clone());
        agent(Setup { profile, remove: false, termctl, instance, home: client.paths.home.clone() })
    });
    Ok(faults.chain(agents).chain(editor).collect())
}

fn agent(setup: Setup) -> Option<Check> {
    let profile = setup.profile;
    let Standing { hooks, holds_calls, wrapped, server, switched_off } = Standing::of(profile);
    if hooks.is_empty() && server.is_none() {
        return None;
    }
    let mut programs: Vec<_> = hooks.iter().map(|words| words[0].as_str()).collect();
    programs.extend(server.as_deref().filter(|program| program.ends_with("termctl")));
    programs.dedup();
    let (name, again) = (profile.name.as_str(), format!("termctl integrate {}", profile.name));
    // Any termctl that runs will do.
    let termctl = programs.first().map_or(setup.termctl.clone(), |&program| program.into());
    let changes = match (Setup { termctl, ..setup }).changes() {
        Ok(changes) => changes,
        Err(failure) => return Some(failed(name, failure)),
    };
    Some(if let Some(fault) = programs.iter().find_map(|program| fault_of(Path::new(program))) {
        check(name, fault, Some((Status::Problem, &again)))
    } else if let Some(why) = switched_off {
        check(name, why, Some((Status::Problem, "remove that setting")))
    } else if !hooks.is_empty() && !holds_calls {
        check(name, "it has no hook before tool calls, so a pause would not hold them", Some((Status::Problem, &again)))
    } else if wrapped.is_empty() && !hooks.iter().flatten().any(|word| word == "--intervene") {
        check(name, "its hooks are missing, or those of an earlier release", Some((Status::Warning, &again)))
    } else if let Some(change) = changes.iter().find(|change| !change.is_own) {
        let finding =
            format!("termd's lines in {} are incomplete, edited or for another instance", change.path.display());
        check(name, finding, Some((Status::Warning, &again)))
    } else {
        check(name, "its hooks reach termctl", None)
    })
}

/// Why one of termd's programs does not run from this path.
pub(super) fn fault_of(program: &Path) -> Option<String> {
    let run = Command::new(program).arg("--version").stdin(Stdio::null()).output();
    match run {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(format!("{} fails: {}", program.display(), output.status)),
        Err(error) => Some(format!("{} does not run: {error}", program.display())),
    }
}
