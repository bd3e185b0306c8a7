//! Making termd the place where VS Code's own terminals and tasks run, and taking it out again.

mod profiles;
mod shims;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use termd_proto::Error;

use crate::failure::Result;
use crate::files::{self, Change};
use shims::Shims;

/// Their folders of settings, by the name that each has among the user's configuration.
const DESKTOP_EDITORS: [&str; 5] = ["Code", "Code - Insiders", "Code - OSS", "VSCodium", "Cursor"];
/// What each installs in the home folder of a remote machine.
const REMOTE_SERVERS: [&str; 3] = [".vscode-server", ".vscodium-server", ".cursor-server"];

pub struct Setup {
    pub remove: bool,
    pub termctl: String,
    /// The variables that select an instance other than the default.
    pub instance: Vec<(&'static str, String)>,
    /// For the shims, and the record of what was there before.
    pub folder: PathBuf,
}

/// What it takes to restore one file of settings.
#[derive(Serialize, Deserialize)]
struct Undo {
    /// Unset if there was no file.
    before: Option<String>,
    /// As termd left it. While it still reads so, `before` is put back whole.
    after: String,
}

impl Setup {
    /// All files are read and parsed before any is written.
    pub fn changes(&self, named: Option<&Path>) -> Result<Vec<Change>> {
        let record = self.folder.join("undo.json");
        let old_record = files::read(&record)?;
        let mut undos: BTreeMap<String, Undo> = serde_json::from_str(old_record.as_deref().unwrap_or("{}"))
            .map_err(|error| files::unusable(&record, &error.to_string()))?;
        undos = undos
            .into_iter()
            .map(|(path, undo)| (files::resolved(path.into()).to_string_lossy().into(), undo))
            .collect();
        let mut paths = match named {
            Some(path) => vec![std::path::absolute(path)?],
            None if self.remove => installed().into_iter().chain(undos.keys().map(PathBuf::from)).collect(),
            None => Some(installed()).filter(|found| !found.is_empty()).ok_or_else(no_editor)?,
        };
        paths = paths.into_iter().map(files::resolved).collect();
        paths.sort();
        paths.dedup();

        let (mut shims, mut settings) = (Shims::new(self), Vec::new());
        for path in paths {
            let (old, key) = (files::read(&path)?, path.to_string_lossy().into_owned());
            let unusable = |problem: String| files::unusable(&path, &problem);
            let before = restored(old.clone(), undos.get(&key)).map_err(unusable)?;
            let new = if self.remove {
                undos.remove(&key);
                before
            } else {
                let after = profiles::add(old.as_deref().unwrap_or_default(), &mut shims).map_err(unusable)?;
                undos.insert(key, Undo { before, after: after.clone() });
                Some(after)
            };
            if new != old && path.metadata().is_ok_and(|file| file.permissions().readonly()) {
                Err(unusable("it is read-only".into()))?;
            }
            settings.extend((new != old).then(|| Change::new(path, new)));
        }
        let new_record = (!undos.is_empty()).then(|| serde_json::json!(undos).to_string());
        let record = (new_record != old_record).then(|| Change::new(record, new_record));
        // In either direction, no profile ever names a shim that is not there.
        Ok(match self.remove {
            false => shims.to_write().into_iter().chain(record).chain(settings).collect(),
            true if undos.is_empty() => settings.into_iter().chain(record).chain(shims.to_delete()).collect(),
            true => settings.into_iter().chain(record).collect(),
        })
    }
}

/// The settings without termd.
fn restored(now: Option<String>, undo: Option<&Undo>) -> Result<Option<String>, String> {
    match (now, undo) {
        (None, _) => Ok(None),
        (Some(now), Some(undo)) if undo.after == now => Ok(undo.before.clone()),
        (Some(now), undo) => {
            profiles::remove(&now, undo.and_then(|undo| undo.before.as_deref()).unwrap_or_default()).map(Some)
        }
    }
}

/// Panics unless settings that are accepted take the profiles once, and give them up again.
#[cfg(any(test, feature = "fuzz"))]
pub fn check_round_trip(text: &str) {
    let setup = Setup { remove: false, termctl: "termctl".into(), instance: Vec::new(), folder: "/vscode".into() };
    let Ok(added) = profiles::add(text, &mut Shims::new(&setup)) else { return };
    assert_eq!(profiles::add(&added, &mut Shims::new(&setup)).as_ref(), Ok(&added));
    let removed = crate::jsonc::parse(&profiles::remove(&added, text).expect("termd's own edit"));
    assert_eq!(removed.map(|it| it["a"].clone()), crate::jsonc::parse(text).map(|it| it["a"].clone()));
}

/// The settings of each editor that this user has run.
fn installed() -> Vec<PathBuf> {
    let Some(home) = std::env::home_dir() else { return Vec::new() };
    let folder =
        |name, default| std::env::var_os(name).filter(|it| !it.is_empty()).map_or(home.join(default), PathBuf::from);
    let config = if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else {
        folder("XDG_CONFIG_HOME", ".config")
    };
    let desktop = DESKTOP_EDITORS.map(|name| (config.join(name), "User"));
    let remote = REMOTE_SERVERS.map(|name| (home.join(name), "data/Machine"));
    let code_server = (folder("XDG_DATA_HOME", ".local/share").join("code-server"), "User");
    let editors = desktop.into_iter().chain(remote).chain([code_server]);
    editors.filter(|(root, _)| root.is_dir()).map(|(root, within)| root.join(within).join("settings.json")).collect()
}

fn no_editor() -> Error {
    Error::not_found("found no settings of VS Code, VSCodium, Cursor or code-server")
        .hint("start the editor once, or name its settings.json with --settings")
}
