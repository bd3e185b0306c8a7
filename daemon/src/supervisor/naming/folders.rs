//! The workspace that a caller is in, or names.

use std::time::Duration;

use termd_core::OsText;
use termd_core::pause::Scope;
use termd_proto::{Error, Result};

use super::{Access, Caller, Naming, suggest};
use crate::supervisor::checkouts::{SHORT_TIMEOUT, TIMEOUT, workspace};
use crate::supervisor::state::State;

/// How many callers' workspaces are remembered.
const REMEMBERED: usize = 1024;

/// What the disk says of a folder.
struct Folder {
    path: OsText,
    exists: bool,
    repository: Option<OsText>,
}

impl Naming {
    /// `None` if the caller has no cwd.
    pub async fn workspace_of(&self, caller: &Caller) -> Result<Option<OsText>> {
        self.workspace_within(caller, TIMEOUT).await
    }

    /// As `workspace_of`, for a call that does as well without.
    pub async fn workspace_if_quick(&self, caller: &Caller) -> Option<OsText> {
        self.workspace_within(caller, SHORT_TIMEOUT * 4).await.ok().flatten()
    }

    async fn workspace_within(&self, caller: &Caller, timeout: Duration) -> Result<Option<OsText>> {
        let Some(cwd) = caller.cwd.clone() else { return Ok(None) };
        let inherited = caller.inherited_workspace.clone();
        let paths: Vec<_> = [cwd.clone()].into_iter().chain(inherited.clone()).collect();
        let earlier = self.known_workspaces.lock().get(&paths).cloned();
        let timeout = if earlier.is_some() { SHORT_TIMEOUT } else { timeout };
        let find = move || Ok((workspace::of(&workspace::canonical(&cwd), inherited.as_ref()), ()));
        let found = self
            .checkouts
            .find(paths.clone(), timeout, find)
            .await
            .map(|(found, ())| found)
            .or_else(|error| earlier.ok_or(error))?;
        let mut known = self.known_workspaces.lock();
        if known.len() >= REMEMBERED {
            known.clear();
        }
        known.insert(paths, found.clone());
        Ok(Some(found))
    }

    /// A folder that the caller names as the workspace for something new.
    pub async fn new_workspace(&self, caller: &Caller, named: &OsText) -> Result<OsText> {
        let folder = caller.absolute(named)?;
        Ok(self.checkouts.find(vec![folder.clone()], TIMEOUT, move || Ok((workspace::named(&folder)?, ()))).await?.0)
    }

    pub(super) async fn repo(&self, caller: &Caller, named: &OsText, access: Access) -> Result<OsText> {
        let folder = caller.absolute(named)?;
        self.checkouts.repo_around(folder.clone()).await?.ok_or_else(|| {
            Error::not_found(format!("{folder} is in no git checkout{}", access.consequence()))
                .hint("--workspace takes any folder")
        })
    }

    /// The workspace that a scope means by this folder.
    pub async fn workspace(&self, caller: &Caller, named: &OsText, access: Access) -> Result<OsText> {
        let path = caller.absolute(named)?;
        if is_in_use(&self.state.read(), &path) {
            return Ok(path);
        }
        let inspection = self.checkouts.on_disk(vec![path.clone()], TIMEOUT, move || {
            let path = workspace::canonical(&path);
            Folder { exists: path.path().is_dir(), repository: workspace::repository(&path), path }
        });
        let folder = inspection.await?;
        choose(&self.state.read(), folder, named, access)
    }
}

/// Whether a live terminal or a pause has exactly this workspace.
fn is_in_use(state: &State, folder: &OsText) -> bool {
    state.all_live().any(|live| live.record().workspace == *folder)
        || state.pauses().iter().any(|pause| matches!(&pause.scope, Scope::Workspace(it) if it == folder))
}

fn choose(
    state: &State,
    Folder { path, exists, repository }: Folder,
    named: &OsText,
    access: Access,
) -> Result<OsText> {
    if is_in_use(state, &path) || state.store().has_threads_in(&path)? || state.store().has_terminals_in(&path)? {
        return Ok(path);
    }
    if !exists {
        let hint = match suggest::workspace(state, named) {
            Some(similar) => format!("did you mean {}?", similar.quoted()),
            None => "`termctl ls` shows their paths".into(),
        };
        return Err(Error::not_found(format!("there is no workspace {path}{}", access.consequence())).hint(hint));
    }
    for root in path.path().ancestors().map(|root| OsText::from(root.to_owned())) {
        if Some(&root) != repository.as_ref() && !is_at_work_in(state, &root, access)? {
            continue;
        } else if root == path || access == Access::Read {
            return Ok(root);
        }
        let message = format!("{path} is only a part of the workspace {root}{}", access.consequence());
        return Err(Error::invalid(message).hint(format!("to mean all of it, give --workspace {}", root.quoted())));
    }
    Ok(path)
}

/// Whether a folder that is no repository counts as the workspace of those below it just now.
fn is_at_work_in(state: &State, folder: &OsText, access: Access) -> Result<bool> {
    // A change must not miss a thread in silence. But one chat in the home folder does not own every project.
    let threads_count = access == Access::Change && !workspace::holds_home(folder);
    Ok(state.all_live().any(|live| live.record().workspace == *folder)
        || threads_count && !state.store().recent_threads(Some(folder), 1)?.is_empty())
}
