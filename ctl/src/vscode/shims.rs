//! The scripts that VS Code runs in place of shells.
//!
//! It picks shell integration and a task's arguments by the program's file name, so each is named after its shell:
//! that of `/bin/bash` is `shims/bin/bash`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use termd_proto::text::shell_word;

use super::Setup;
use crate::files::Change;
use crate::render::assignments;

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

/// With the editor's variables filled in. `None` if one of them is known only to the editor.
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

    fn folder(&self) -> PathBuf {
        self.setup.folder.join("shims")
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
        });
        changes.filter(|change| std::fs::read_to_string(&change.path).ok() != change.content).collect()
    }

    pub fn to_delete(&self) -> Vec<Change> {
        let (mut folders, mut changes) = (vec![self.folder()], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    _ => changes.push(Change::new(entry.path(), None)),
                }
            }
        }
        changes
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

fn installed(program: &str) -> Option<String> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut paths = std::env::split_paths(&folders).chain(["/bin".into()]).map(|folder| folder.join(program));
    let is_plain = |path: &Path| path.is_absolute() && !path.components().any(|part| part.as_os_str() == "..");
    paths.find(|path| is_plain(path) && path.is_file())?.into_os_string().into_string().ok()
}
