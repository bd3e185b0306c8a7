//! The scripts that VS Code runs in place of shells.
//!
//! It picks shell integration and a task's arguments by the program's file name, so each is named after its shell:
//! that of `/bin/bash` is `shims/bin/bash`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use termd_proto::text::shell_word;
use termd_render::assignments;

use super::{Setup, editors};
use crate::files::Change;

const MARK: &str = "/vscode/shims";

pub struct Shims<'a> {
    setup: &'a Setup,
    /// The shells that have been asked for.
    shells: BTreeSet<String>,
}

pub fn is_shim(path: &str) -> bool {
    path.contains(&format!("{MARK}/"))
}

/// The program behind a shim. Any other path stays as it is.
pub fn shell_of(path: &str) -> &str {
    path.rsplit_once(MARK).map_or(path, |(_, shell)| shell)
}

/// Fills in the editor's variables. `None` if one of them is known only to the editor.
fn expanded(path: &str) -> Option<String> {
    let Some((before, rest)) = path.split_once("${") else { return Some(path.into()) };
    let (name, after) = rest.split_once('}')?;
    let value = std::env::var(if name == "userHome" { "HOME" } else { name.strip_prefix("env:")? }).ok()?;
    Some(format!("{before}{value}{}", expanded(after)?))
}

impl<'a> Shims<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, shells: BTreeSet::new() }
    }

    /// They are not in the state folder, so that a shell opens after that has been deleted.
    fn folder(&self) -> PathBuf {
        let instance: String =
            self.setup.instance.iter().map(|(_, path)| format!("-{:08x}", crc32fast::hash(path.as_bytes()))).collect();
        editors::base_folder("XDG_DATA_HOME", ".local/share").join(format!("termd{instance}{MARK}"))
    }

    /// The shim of a program, which may be given by its name, its path or an earlier shim.
    pub fn of(&mut self, program: &str) -> Option<String> {
        let shell = installed(&expanded(shell_of(program))?)?;
        self.shells.insert(shell.clone());
        Some(format!("{}{shell}", self.folder().to_str()?))
    }

    pub fn to_write(&self) -> Vec<Change> {
        let changes = self.shells.iter().map(|shell| Change {
            path: self.folder().join(shell.trim_start_matches('/')),
            content: Some(self.script(shell)),
            is_program: true,
            is_own: false,
        });
        changes.filter(|change| std::fs::read_to_string(&change.path).ok() != change.content).collect()
    }

    /// The termctl that each shim runs.
    pub fn programs(&self) -> BTreeSet<String> {
        let scripts =
            files_below(vec![self.folder()]).into_iter().filter_map(|path| std::fs::read_to_string(path).ok());
        let program =
            |script: String| shlex::split(script.split_once("case $(")?.1.split_once(" editor-shell")?.0)?.pop();
        scripts.filter_map(program).collect()
    }

    /// A running editor uses a profile once more after it has gone from the settings, so each shim stays, and only runs its shell.
    pub fn to_retire(&self) -> Vec<Change> {
        let retire = |path: PathBuf| {
            let content = Some(format!("#!/bin/sh\nexec {} \"$@\"\n", shell_word(shell_of(&path.to_string_lossy()))));
            (std::fs::read_to_string(&path).ok() != content)
                .then(|| Change { is_program: true, ..Change::new(path, content) })
        };
        files_below(vec![self.folder(), self.setup.folder.join("shims")]).into_iter().filter_map(retire).collect()
    }

    fn script(&self, shell: &str) -> String {
        let (termctl, shell) = (shell_word(&self.setup.termctl), shell_word(shell));
        let instance = assignments(&self.setup.instance);
        format!(
            r#"#!/bin/sh
# Written by `termctl integrate vscode`. It runs a shell in termd, or without it if termctl does not work.
case $({termctl} editor-shell --help 2>/dev/null </dev/null) in
*editor-shell*) {instance}exec {termctl} editor-shell -- {shell} "$@" ;;
esac
echo 'termd: termctl does not run, so this shell is outside termd' >&2
exec {shell} "$@"
"#
        )
    }
}

fn files_below(mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if path.is_dir() { folders.push(path) } else { files.push(path) }
        }
    }
    files
}

fn installed(program: &str) -> Option<String> {
    let path = which::which(program).or_else(|_| which::which(Path::new("/bin").join(program))).ok()?;
    let is_plain = !path.components().any(|part| part.as_os_str() == "..");
    path.into_os_string().into_string().ok().filter(|_| is_plain)
}
