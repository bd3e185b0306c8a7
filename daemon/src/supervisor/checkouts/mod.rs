//! All access to folders that callers and their commands chose: which workspace one is in, its repository and its branch.

mod disk;
pub(super) mod git;
pub mod workspace;

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use termd_core::OsText;
use termd_core::checkout::Checkout;
use termd_core::pause::Scope;
use termd_proto::Result;
use tokio::task::JoinSet;

use super::state::SharedState;
use super::tasks::best_effort;

/// How long a mount gets to answer. An automounter or a sleeping disk takes a few seconds.
pub const TIMEOUT: Duration = Duration::from_secs(10);
/// How long it gets where an earlier answer can stand in.
pub const SHORT_TIMEOUT: Duration = Duration::from_millis(500);
/// By this time a call has started a terminal or a thread in the workspace that it has found, or has given up.
const UNDER_WAY: Duration = Duration::from_secs(600);

pub struct Checkouts {
    state: &'static SharedState,
    disk: disk::Disk,
    /// When each workspace was last found.
    found: Mutex<HashMap<OsText, Instant>>,
}

impl Checkouts {
    pub(super) fn new(state: &'static SharedState) -> Result<Self> {
        Ok(Self { state, disk: disk::Disk::new()?, found: Mutex::default() })
    }

    /// Runs work that touches these paths, without holding up any other call.
    pub async fn on_disk<T: Send + 'static>(
        &self,
        paths: Vec<OsText>,
        timeout: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        self.disk.access(paths, timeout, work).await
    }

    /// As `on_disk`, for work that finds a workspace. That workspace's repository and branch are then known too.
    pub async fn find<T: Send + 'static>(
        &self,
        paths: Vec<OsText>,
        timeout: Duration,
        work: impl FnOnce() -> Result<(OsText, T)> + Send + 'static,
    ) -> Result<(OsText, T)> {
        let and_inspect = || work().map(|found| (git::inspect(&found.0), found));
        let (checkout, found) = self.on_disk(paths, timeout, and_inspect).await??;
        self.found.lock().insert(found.0.clone(), Instant::now());
        self.note(vec![(found.0.clone(), checkout)]);
        Ok(found)
    }

    /// Forgets the workspaces that nothing is in or on its way to. Only a known one is covered by its repository's pause.
    pub fn sweep(&self) -> Result<()> {
        let mut found = self.found.lock();
        found.retain(|_, at| at.elapsed() < UNDER_WAY);
        self.state.update(|change| change.forget_unused_checkouts(found.keys()))
    }

    /// Reads these workspaces again. One that does not answer keeps what was last seen of it.
    pub async fn refresh(&'static self, mut workspaces: Vec<OsText>) {
        workspaces.sort();
        workspaces.dedup();
        let read = |folders: Vec<OsText>| {
            self.on_disk(folders.clone(), SHORT_TIMEOUT, || {
                folders.into_iter().map(|it| (it.clone(), git::inspect(&it))).collect()
            })
        };
        if workspaces.is_empty() {
            return;
        }
        match read(workspaces.clone()).await {
            Ok(all) => self.note(all),
            Err(_) => {
                let each: JoinSet<_> = workspaces.into_iter().map(|workspace| read(vec![workspace])).collect();
                self.note(each.join_all().await.into_iter().flatten().flatten().collect());
            }
        }
    }

    /// Reads the workspaces of all live terminals again.
    pub async fn refresh_live(&'static self) {
        let workspaces = {
            let state = self.state.read();
            BTreeSet::from_iter(state.all_live().map(|live| &live.record().workspace)).into_iter().cloned().collect()
        };
        self.refresh(workspaces).await;
    }

    /// The main checkout of the repository that a folder is in, or was in before it was deleted.
    pub async fn repo_around(&'static self, folder: OsText) -> Result<Option<OsText>> {
        // A workspace of an earlier release has not been read yet.
        let mut unread = self.state.read().store().workspaces_in_use()?;
        unread.retain(|workspace| self.state.read().checkout(workspace).is_none());
        self.refresh(unread).await;
        let read = {
            let folder = folder.clone();
            move || {
                let folder = workspace::canonical(&folder);
                let missing = folder.path().ancestors().take_while(|it| !it.exists()).count();
                (git::inspect(&folder), folder, missing)
            }
        };
        let (checkout, folder, missing) = self.on_disk(vec![folder], TIMEOUT, read).await?;
        let state = self.state.read();
        // Only a workspace that has gone itself counts. A path that is merely mistyped must not mean the checkout around it.
        let mut gone = folder.path().ancestors().take(missing.max(1));
        let remembered = gone.find_map(|above| state.repo_of(&above.to_owned().into()));
        let is_bare_repo = || !state.workspaces_of(&Scope::Repo(folder.clone())).is_empty();
        Ok(checkout.repo.or(remembered).or_else(|| is_bare_repo().then(|| folder.clone())))
    }

    fn note(&self, checkouts: Vec<(OsText, Checkout)>) {
        if checkouts.iter().any(|(workspace, checkout)| self.state.read().checkout(workspace) != Some(checkout)) {
            best_effort(self.state.update_or_defer(|change| {
                checkouts.into_iter().try_for_each(|(workspace, it)| change.put_checkout(&workspace, it))
            }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::supervisor::{for_ever, state};

    #[tokio::test]
    async fn a_sweep_keeps_the_repository_of_a_workspace_that_a_call_has_just_found() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(home.path().join("shop/.git")).unwrap();
        let shop = workspace::canonical(&home.path().join("shop").into());
        let state = for_ever(state::tests::load(&home));
        let (checkouts, folder) = (for_ever(Checkouts::new(state).unwrap()), shop.clone());
        checkouts.find(Vec::new(), TIMEOUT, || Ok((folder, ()))).await.unwrap();
        checkouts.sweep().unwrap();
        assert_eq!(state.read().repo_of(&shop), Some(shop.clone()));

        checkouts.found.lock().clear();
        checkouts.sweep().unwrap();
        assert_eq!(state.read().repo_of(&shop), None);
    }
}
