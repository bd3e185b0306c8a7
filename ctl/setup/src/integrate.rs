//! `termctl integrate`.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::json;
use termd_client::{Client, Result, launch};
use termd_proto::Error;
use termd_proto::text::inert;
use termd_render::{remark, show, whole_table};

use crate::files::{self, Change};
use crate::{agents, vscode};

#[derive(Args)]
#[command(after_help = "Examples:
  termctl integrate
  termctl integrate AGENT
  termctl integrate vscode --dry-run
  termctl integrate AGENT --remove")]
pub struct Integrate {
    /// An agent that `termctl agents` lists, or vscode for the editors of that family [default: all that are found]
    program: Option<String>,
    /// With vscode: its settings.json [default: that of each editor of the family that is installed]
    #[arg(long, value_name = "FILE", requires = "program")]
    settings: Option<PathBuf>,
    /// Take termd out again
    #[arg(long)]
    remove: bool,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
}

const EDITOR: &str = "vscode";

/// What has come of it for one program.
#[derive(Default, Serialize)]
struct Outcome {
    name: String,
    changed_files: Vec<String>,
    notes: Vec<String>,
    /// What is left to do by hand.
    next_step: Option<String>,
    error: Option<String>,
}

pub(crate) fn editor_setup(client: &Client, remove: bool) -> Result<vscode::Setup> {
    let has_own_home = client.paths.config.parent() == Some(&client.paths.home);
    let variables = client.paths.variables().into_iter().filter(|(name, _)| has_own_home || *name != "TERMD_HOME");
    let instance = variables.map(|(name, path)| (name, path.to_string_lossy().into())).collect();
    let termctl = launch::lasting_termctl()?.to_string_lossy().into();
    Ok(vscode::Setup { remove, termctl, instance, folder: client.paths.home.join("vscode") })
}

impl Integrate {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let Some(program) = &self.program else { return self.run_for_all(client) };
        let Outcome { changed_files: files, notes, next_step, .. } = self.carry_out(client, program)?;
        notes.iter().for_each(|note| remark!("{}", inert(note)));
        show(&json!({ "changed_files": files, "dry_run": self.dry_run, "notes": notes }), || {
            let verb = if self.dry_run { "would change" } else { "changed" };
            let report: String = files.iter().map(|file| format!("{verb} {file}\n")).collect();
            let next_step = next_step.map(|step| format!("{}\n", inert(&step))).unwrap_or_default();
            format!("{}{next_step}", if files.is_empty() { "nothing to change\n" } else { &report })
        })
    }

    /// Each program is set up wholly or not at all, and one that fails keeps no other from it.
    fn run_for_all(&self, client: &Client) -> Result<u8> {
        let profiles = termd_agents::all().iter().filter(|profile| self.remove || agents::installed::is_found(profile));
        let mut names: Vec<_> = profiles.map(|profile| profile.name.as_str()).collect();
        names.extend(termd_agents::faults().iter().map(|fault| fault.name.as_str()));
        names.sort_unstable();
        names.dedup();
        names.extend((self.remove || !vscode::editors::settings().is_empty()).then_some(EDITOR));
        let attempt = |name: &str| {
            self.carry_out(client, name).unwrap_or_else(|failure| Outcome {
                name: name.into(),
                error: Some(failure.error.message),
                ..Outcome::default()
            })
        };
        let mut outcomes: Vec<_> = names.into_iter().map(attempt).collect();
        outcomes.retain(|it| !self.remove || it.error.is_some() || !it.changed_files.is_empty());
        let files: Vec<_> = outcomes.iter().flat_map(|it| &it.changed_files).collect();
        let notes: Vec<_> = outcomes.iter().flat_map(|it| &it.notes).collect();
        let report = json!({ "changed_files": files, "dry_run": self.dry_run, "notes": notes, "programs": outcomes });
        show(&report, || match &outcomes[..] {
            [] if self.remove => "nothing to change\n".into(),
            [] => "found no agent and no editor; `termctl agents` lists those that termd knows\n".into(),
            _ => whole_table("", &outcomes.iter().map(|outcome| self.row(outcome)).collect::<Vec<_>>()),
        })?;
        Ok(outcomes.iter().any(|outcome| outcome.error.is_some()).into())
    }

    fn row(&self, outcome: &Outcome) -> Vec<String> {
        let state = match (self.remove, self.dry_run) {
            _ if outcome.error.is_some() => "failed",
            _ if outcome.changed_files.is_empty() => "already set up",
            (false, false) => "set up",
            (false, true) => "would be set up",
            (true, false) => "removed",
            (true, true) => "would be removed",
        };
        let next_step = outcome.next_step.iter().filter(|_| !outcome.changed_files.is_empty());
        let files = outcome.changed_files.iter().filter(|_| self.dry_run);
        let remarks = outcome.error.iter().chain(&outcome.notes).chain(next_step).chain(files);
        let remarks: Vec<_> = remarks.map(|remark| inert(&remark.replace('\n', " ")).to_string()).collect();
        vec![inert(&outcome.name).into(), state.into(), remarks.join("; ")]
    }

    fn carry_out(&self, client: &Client, program: &str) -> Result<Outcome> {
        if program == EDITOR { self.change_editors(client) } else { self.change_agent(client, program) }
    }

    fn change_editors(&self, client: &Client) -> Result<Outcome> {
        let setup = editor_setup(client, self.remove)?;
        let next_step = "Reload the editor's windows, and their new terminals run in termd. So do tasks, unless you have an automationProfile.";
        let outcome = self.apply(EDITOR, &setup.changes(self.settings.as_deref())?, next_step)?;
        Ok(Outcome { notes: setup.change_extension(self.dry_run)?, ..outcome })
    }

    fn change_agent(&self, client: &Client, name: &str) -> Result<Outcome> {
        let vscode::Setup { remove, termctl, instance, .. } = editor_setup(client, self.remove)?;
        let copy = client.paths.profile_copy(name);
        let profile = if remove { termd_agents::last_usable(name, &copy) } else { termd_agents::usable(name) }?;
        if self.settings.is_some() {
            Err(Error::invalid("--settings is only for vscode").hint("leave it out"))?;
        }
        let setup = agents::Setup { profile, remove, termctl, instance, home: client.paths.home.clone() };
        let (mut changes, own_text) = (setup.changes()?, profile.own_text.clone().filter(|_| !remove));
        if files::read(&copy)? != own_text {
            changes.push(Change { is_own: true, ..Change::new(copy, own_text) });
        }
        let notes = setup.remarks();
        Ok(Outcome { notes, ..self.apply(name, &changes, &profile.next_step)? })
    }

    fn apply(&self, name: &str, changes: &[Change], next_step: &str) -> Result<Outcome> {
        if self.dry_run {
            files::check(changes)?;
        } else {
            files::apply(changes)?;
        }
        Ok(Outcome {
            name: name.into(),
            changed_files: changes.iter().filter(|it| !it.is_own).map(|it| it.path.display().to_string()).collect(),
            next_step: (!self.remove && !self.dry_run && !next_step.is_empty()).then(|| next_step.into()),
            ..Outcome::default()
        })
    }
}
