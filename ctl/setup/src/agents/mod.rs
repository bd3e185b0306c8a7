//! Adding termd to the text of an agent's configuration, and taking it out again. All else in it stays as it is.

mod explain;
mod hooks;
pub mod installed;
#[cfg(feature = "fuzz")]
pub mod invariants;
mod json_server;
mod listing;
mod originals;
mod standing;
mod toml_server;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use termd_agents::{File, Layout, Mcp, Profile};
use termd_client::Result;
use termd_proto::Error;

use crate::files::{self, Change};
use originals::{Original, Originals};
use standing::is_termctl;

pub use listing::Agents;
pub use standing::Standing;

/// The name of termd's MCP server.
const SERVER: &str = "termd";

#[derive(Clone)]
pub struct Setup {
    pub profile: &'static Profile,
    pub remove: bool,
    pub termctl: String,
    /// The variables that select an instance other than the default.
    pub instance: Vec<(&'static str, String)>,
    /// The state folder.
    pub home: PathBuf,
}

impl Setup {
    /// The files that have to change, each with its new text. All are read and parsed before any is written.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut originals = Originals::read(&self.home, &self.profile.name)?;
        let mut changes = Vec::new();
        for path in self.paths()? {
            changes.extend(self.change(&path, files::read(&path)?, &mut originals)?);
        }
        Ok(changes.into_iter().chain(originals.change()).collect())
    }

    fn paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = vec![path_of(&self.profile.hooks.file)?];
        paths.extend(self.profile.mcp.as_ref().map(|mcp| path_of(&mcp.file)).transpose()?);
        paths.dedup();
        Ok(paths)
    }

    /// What the user must know of the result.
    pub fn remarks(&self) -> Vec<String> {
        let Standing { server, switched_off, wrapped, .. } = Standing::of(self.profile);
        let wrapper = server.filter(|program| !is_termctl(program));
        let wrapper = wrapper
            .map(|program| format!("the MCP server named termd runs {program}, so it is yours and was left as it is"));
        let own_hooks = (!wrapped.is_empty())
            .then(|| format!("your own hooks run termd's for {}, and were left as they are", wrapped.join(", ")));
        switched_off.filter(|_| !self.remove).into_iter().chain(wrapper).chain(own_hooks).collect()
    }

    /// A byte order mark is kept. A file that termd has made goes again if nothing else is in it.
    fn change(&self, path: &Path, old: Option<String>, originals: &mut Originals) -> Result<Option<Change>> {
        let key = path.to_string_lossy().into_owned();
        if self.remove && !old.as_ref().is_some_and(|old| old.contains("termctl") || old.contains(SERVER)) {
            originals.files.remove(&key);
            return Ok(None);
        }
        let (mark, body) = files::split_mark(old.as_deref().unwrap_or_default());
        let edit = |setup: &Self, text: &str, original: &Original| {
            setup.edit(path, text, &original.empty).map_err(|problem| files::unusable(path, &problem))
        };
        let (new, is_kept) = if self.remove {
            match originals.files.remove(&key) {
                Some(original) => (original.restore(edit(self, body, &original)?), true),
                None => {
                    let new = edit(self, body, &Original::default())?;
                    let is_kept = !self.is_bare(&new) || path.is_symlink() || !mark.is_empty();
                    (new, is_kept)
                }
            }
        } else {
            let (removal, mut original) = (Self { remove: true, ..self.clone() }, Original::with_empties_of(body));
            let new = edit(self, body, &original)?;
            if old.is_none() {
                originals.files.remove(&key);
            } else if new != body && edit(&removal, body, &original)? == body {
                original.note_difference(&edit(&removal, &new, &original)?, body);
                originals.files.insert(key, original);
            }
            (new, true)
        };
        Ok((new != body).then(|| Change::new(path.into(), is_kept.then(|| format!("{mark}{new}")))))
    }

    /// Whether a file has nothing but what termd puts in a new one besides its own entries.
    fn is_bare(&self, text: &str) -> bool {
        let bare = match &self.profile.hooks.layout {
            Layout::Handlers(handlers) => Value::from(handlers.root.0.clone()),
            Layout::Plugin(_) => Value::Null,
        };
        // A comment is no JSON, and keeps the file.
        text.trim().is_empty()
            || serde_json::from_str::<Value>(text).is_ok_and(|rest| rest == bare || rest == json!({}))
    }

    /// `empty` has the keys that stay even if nothing is left in them.
    fn edit(&self, path: &Path, text: &str, empty: &[String]) -> Result<String, String> {
        let is_this = |file: &File| path_of(file).is_ok_and(|its| its == path);
        let text = if is_this(&self.profile.hooks.file) { self.edit_hooks(text, empty)? } else { text.into() };
        match self.profile.mcp.as_ref().filter(|mcp| is_this(&mcp.file)) {
            Some(mcp) if standing::server_program(mcp, &text).is_some_and(|program| !is_termctl(&program)) => Ok(text),
            Some(mcp) if mcp.file.is_toml() => self.edit_toml_server(mcp, &text),
            Some(mcp) => self.edit_json_server(mcp, &text, empty),
            None => Ok(text),
        }
    }

    /// The keys of termd's entry, each with its value and whether that replaces what the user has there.
    fn server_keys(&self, mcp: &Mcp) -> Vec<(String, Value, bool)> {
        let filled = mcp.server.fill("{termctl}", &self.termctl).into_iter().zip(mcp.server.0.values());
        filled.map(|((key, value), template)| (key, value.clone(), value != *template)).collect()
    }

    /// An earlier set-up may have given the server these, which would put it on another instance than the hooks.
    fn unset_variables(&self) -> impl Iterator<Item = &'static str> {
        ["TERMD_HOME", "TERMD_SOCKET"].into_iter().filter(|name| self.instance.iter().all(|(set, _)| set != name))
    }
}

fn path_of(file: &File) -> Result<PathBuf> {
    let home = std::env::home_dir().ok_or_else(|| Error::invalid("this user has no home folder").hint("set HOME"))?;
    Ok(file.path(&home, |name| std::env::var_os(name)))
}

/// The names of the agents whose settings have termd's hook.
pub fn integrated_agents() -> Vec<String> {
    termd_agents::all()
        .iter()
        .filter(|profile| standing::has_hooks(profile))
        .map(|profile| profile.name.clone())
        .collect()
}
