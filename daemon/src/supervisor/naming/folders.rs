//! The workspace that a caller is in, or names.

use std::time::Duration;

use termd_proto::{Error, Result};

use super::{Access, Caller, Naming, suggest, workspace};
use crate::model::OsText;
use crate::model::pause::Scope;
use crate::supervisor::state::State;

/// How long a mount gets to answer. An automounter or a sleeping disk takes a few seconds.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long it gets where an earlier answer can stand in.
const SHORT_PATIENCE: Duration = Duration::from_millis(500);
/// How many callers' workspaces are remembered.
const REMEMBERED: usize = 1024;

/// What the disk says of a folder.
struct Folder {
    path: OsText,
    exists: bool,
    repository: Option<OsText>,
}

impl Naming {
    /// Runs work that touches these paths of a caller's, without holding up any other call.
    pub async fn on_disk<T: Send + 'static>(
        &self,
        paths: Vec<OsText>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.disk.look(paths, PATIENCE, work).await?
    }

    /// `None` if the caller has no cwd.
    pub async fn workspace_of(&self, caller: &Caller) -> Result<Option<OsText>> {
        self.workspace_within(caller, PATIENCE).await
    }

    /// As `workspace_of`, for a call that does as well without.
    pub async fn workspace_if_quick(&self, caller: &Caller) -> Option<OsText> {
        self.workspace_within(caller, SHORT_PATIENCE * 4).await.ok().flatten()
    }

    async fn workspace_within(&self, caller: &Caller, patience: Duration) -> Result<Option<OsText>> {
        let Some(cwd) = caller.cwd.clone() else { return Ok(None) };
        let inherited = caller.inherited_workspace.clone();
        let paths: Vec<_> = [cwd.clone()].into_iter().chain(inherited.clone()).collect();
        let earlier = self.known_workspaces.lock().get(&paths).cloned();
        let patience = if earlier.is_some() { SHORT_PATIENCE } else { patience };
        let find = move || workspace::of(&workspace::canonical(&cwd), inherited.as_ref());
        let found = self.disk.look(paths.clone(), patience, find).await.or_else(|error| earlier.ok_or(error))?;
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
        self.on_disk(vec![folder.clone()], move || workspace::named(&folder)).await
    }

    /// The workspace that a scope means by this folder.
    pub async fn workspace(&self, caller: &Caller, named: &OsText, access: Access) -> Result<OsText> {
        let path = caller.absolute(named)?;
        if is_in_use(&self.state.read(), &path) {
            return Ok(path);
        }
        let look = self.on_disk(vec![path.clone()], move || {
            let path = workspace::canonical(&path);
            Ok(Folder { exists: path.path().is_dir(), repository: workspace::repository(&path), path })
        });
        let folder = look.await?;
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
