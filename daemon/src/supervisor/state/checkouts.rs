//! What was last seen of each workspace's folder.

use std::collections::HashSet;

use termd_core::OsText;
use termd_core::checkout::Checkout;
use termd_core::pause::{Place, Scope};
use termd_proto::Result;

use super::{Change, State};

impl State {
    pub fn checkout(&self, workspace: &OsText) -> Option<&Checkout> {
        self.checkouts.get(workspace)
    }

    pub fn repo_of(&self, workspace: &OsText) -> Option<OsText> {
        self.checkout(workspace)?.repo.clone()
    }

    /// The place of a workspace itself.
    pub fn workspace_place(&self, workspace: &OsText) -> Place {
        Place {
            terminal: None,
            workspace: workspace.clone(),
            repo: self.repo_of(workspace),
            lineage: Vec::new(),
            host: None,
        }
    }

    /// The workspaces of a scope that is made of whole workspaces. `None` stands for every one.
    pub fn workspaces_of<'a>(&'a self, scope: &'a Scope) -> Vec<Option<&'a OsText>> {
        match scope {
            Scope::Terminals(_) | Scope::Thread { .. } => Vec::new(),
            Scope::Workspace(workspace) => vec![Some(workspace)],
            Scope::Repo(repo) => self
                .checkouts
                .iter()
                .filter(|(_, it)| it.repo.as_ref() == Some(repo))
                .map(|(path, _)| Some(path))
                .collect(),
            Scope::All => vec![None],
        }
    }
}

impl Change<'_> {
    pub fn put_checkout(&mut self, workspace: &OsText, mut checkout: Checkout) -> Result<()> {
        let old = self.checkout(workspace).cloned();
        let old_repo = old.as_ref().and_then(|old| old.repo.clone());
        // A server that outlives its worktree may make the folder again, for its cache.
        let is_remade = checkout.repo.is_none()
            && old_repo.as_ref().is_some_and(|repo| !workspace.path().starts_with(repo.path()))
            && self.all_live().any(|live| live.record.workspace == *workspace);
        if checkout.is_deleted || is_remade {
            checkout.repo = old_repo.clone();
        }
        if old.as_ref() == Some(&checkout) {
            return Ok(());
        }
        if checkout.repo != old_repo {
            self.state.store.put_repo(workspace, checkout.repo.as_ref())?;
            self.touched.thread_moved = true;
        }
        let within = self.all_live().filter(|live| live.record.workspace == *workspace);
        for id in within.map(|live| live.id().clone()).collect::<Vec<_>>() {
            if let Some(transient) = self.transient_mut(&id) {
                transient.checkout = checkout.clone();
            }
        }
        let workspace = workspace.clone();
        self.state.checkouts.insert(workspace.clone(), checkout);
        self.undo.push(Box::new(move |state| {
            state.checkouts.remove(&workspace);
            state.checkouts.extend(old.map(|old| (workspace, old)));
        }));
        Ok(())
    }

    /// Forgets the workspaces that no thread or terminal has, except these. One that is used again is read again then.
    pub fn forget_unused_checkouts<'a>(&mut self, kept: impl Iterator<Item = &'a OsText>) -> Result<()> {
        let used: HashSet<_> = self.store.workspaces_in_use()?.into_iter().chain(kept.cloned()).collect();
        let is_unused = |path: &OsText, _: &mut Checkout| !used.contains(path);
        let unused: Vec<_> = self.state.checkouts.extract_if(is_unused).collect();
        unused.iter().try_for_each(|(path, _)| self.state.store.put_repo(path, None))
    }
}
