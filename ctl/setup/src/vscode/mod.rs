//! Making termd the place where VS Code's own terminals and tasks run, and taking it out again.

pub mod editors;
mod extension;
mod profiles;
mod shims;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use termd_client::Result;

use crate::files::{self, Change};
use shims::Shims;

pub struct Setup {
    pub remove: bool,
    pub termctl: String,
    /// The variables that select an instance other than the default.
    pub instance: Vec<(&'static str, String)>,
    /// This holds the record of what was there before.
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
    /// The paths by which the editor's shells reach termctl.
    pub fn programs(&self) -> Vec<String> {
        Shims::new(self).programs().into_iter().collect()
    }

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
            None if self.remove => editors::settings().into_iter().chain(undos.keys().map(PathBuf::from)).collect(),
            None => Some(editors::settings()).filter(|found| !found.is_empty()).ok_or_else(editors::none_found)?,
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
                let after = profiles::add(
                    old.as_deref().unwrap_or_default(),
                    before.as_deref().unwrap_or_default(),
                    &mut shims,
                )
                .map_err(unusable)?;
                undos.insert(key, Undo { before, after: after.clone() });
                Some(after)
            };
            settings.extend((new != old).then(|| Change::new(path, new)));
        }
        let new_record = (!undos.is_empty()).then(|| serde_json::json!(undos).to_string());
        let record = (new_record != old_record).then(|| Change::new(record, new_record));
        // No profile ever names a shim that is not there.
        Ok(match self.remove {
            false => shims.to_write().into_iter().chain(record).chain(settings).collect(),
            true if undos.is_empty() => settings.into_iter().chain(record).chain(shims.to_retire()).collect(),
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
#[cfg(feature = "fuzz")]
pub fn check_round_trip(text: &str) {
    let setup = Setup { remove: false, termctl: "termctl".into(), instance: Vec::new(), folder: "/vscode".into() };
    let Ok(added) = profiles::add(text, text, &mut Shims::new(&setup)) else { return };
    assert_eq!(profiles::add(&added, text, &mut Shims::new(&setup)).as_ref(), Ok(&added));
    let removed = crate::jsonc::parse(&profiles::remove(&added, text).expect("termd's own edit"));
    assert_eq!(removed.map(|it| it["a"].clone()), crate::jsonc::parse(text).map(|it| it["a"].clone()));
}
