//! Whether a live terminal may stand in for a start, and how it differs from what was asked for.

use termd_core::options::Options;
use termd_core::terminal::{Spec, Terminal};
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Lifecycle;
use super::start::Plan;

/// The same command in a sibling folder is another job: `npm run dev` of another package.
pub(super) fn check_folder(live: &Terminal, wanted: &Spec) -> Result<()> {
    let (theirs, ours) = (live.cwd.path(), wanted.cwd.path());
    if theirs.starts_with(ours) || ours.starts_with(theirs) {
        return Ok(());
    }
    let message = format!("{} runs in {}, not in {}; nothing was started", live.label(), live.cwd, wanted.cwd);
    Err(Error::new(ErrorReason::NameInUse, message).hint("give each folder's terminal a name of its own"))
}

impl Lifecycle {
    /// What the caller should know if it got an older terminal than it asked for.
    pub(super) async fn notes_on_reuse(&self, plan: &Plan, live: &Terminal) -> Vec<String> {
        let (wanted, mut notes) = (&plan.spec, Vec::new());
        if live.cwd != wanted.cwd {
            notes.push(format!("reusing {}, which runs in {}", live.label(), live.cwd));
        }
        let handle = self.state.read().handle(&live.id);
        let original = match handle {
            Ok(handle) => self.kept.original(&handle).await.ok().flatten(),
            Err(_) => None,
        };
        let mut names: Vec<_> = wanted.options.pinned.iter().chain(&live.options.pinned).collect();
        names.sort();
        names.dedup();
        let value = |name| original.as_ref().and_then(|original| original.environment.get(name));
        names.retain(|name| value(*name) != plan.launch.inheritance.environment.get(name));
        if !names.is_empty() {
            let names = names.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            notes.push(format!("reusing {}, whose --env differs in {names}", live.label()));
        }
        let policies = |options: &Options| Options { readiness: <_>::default(), pinned: Vec::new(), ..options.clone() };
        if !policies(&wanted.options).is_default() && policies(&wanted.options) != policies(&live.options) {
            notes.push(format!("reusing {}, which keeps the options that it was started with", live.label()));
        }
        notes
    }
}
