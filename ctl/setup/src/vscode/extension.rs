//! Installing the extension that came with termctl, by each editor's own command.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use termd_client::Result;
use termd_proto::Error;

use super::Setup;
use crate::files::{self, Change};

const ID: &str = "termd.termd";
const EDITORS: [&str; 7] = ["code", "code-insiders", "code-oss", "code-server", "codium", "cursor", "windsurf"];

/// Where a release's archive has it, as seen from termctl.
fn package() -> Option<PathBuf> {
    let termctl = std::env::current_exe().ok()?.canonicalize().ok()?;
    Some(termctl.parent()?.parent()?.join("share/termd/termd.vsix")).filter(|path| path.is_file())
}

impl Setup {
    /// Installs or removes the extension, and returns what the user must know of that.
    pub fn change_extension(&self, dry_run: bool) -> Result<Vec<String>> {
        // For each editor that termd has given it to, the checksum of the package.
        let record = self.folder.join("extension.json");
        let before: BTreeMap<String, u32> =
            files::read(&record)?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let (mut after, mut notes) = (before.clone(), Vec::new());
        let mut failures = Vec::new();
        let mut attempt = |editor: &str, verb: &str, arguments: &[&OsStr]| {
            let outcome = if dry_run { Ok(()) } else { run(editor, arguments) };
            match &outcome {
                Ok(()) if dry_run => notes.push(format!("{editor} would have the extension {verb}")),
                Ok(()) => notes.push(format!("{editor} has {verb} the extension")),
                Err(why) => failures.push(format!("{editor} has not {verb} the extension: {why}")),
            }
            outcome.is_ok()
        };
        if self.remove {
            // The user may have removed it, or the editor, already.
            after.retain(|editor, _| {
                has_it(editor) && !attempt(editor, "removed", &["--uninstall-extension".as_ref(), ID.as_ref()])
            });
        } else if let Some(package) = package() {
            let (checksum, editors) = (crc32fast::hash(&std::fs::read(&package)?), installed_editors());
            let arguments = ["--install-extension".as_ref(), package.as_os_str(), "--force".as_ref()];
            for &editor in editors.iter().filter(|&&editor| before.get(editor) != Some(&checksum) || !has_it(editor)) {
                if attempt(editor, "installed", &arguments) {
                    after.insert(editor.into(), checksum);
                }
            }
            notes.extend(editors.is_empty().then(|| by_hand(&package)));
        }
        if after != before && !dry_run {
            files::apply(&[Change::new(record, (!after.is_empty()).then(|| serde_json::json!(after).to_string()))])?;
        }
        if !failures.is_empty() {
            Err(Error::failed(failures.join("; ")).hint("the settings are done; run this again for the extension"))?;
        }
        Ok(notes)
    }
}

fn by_hand(package: &Path) -> String {
    format!("no editor's command is on PATH; in the editor, choose \"Install from VSIX\" and {}", package.display())
}

fn installed_editors() -> Vec<&'static str> {
    EDITORS.into_iter().filter(|editor| which::which(editor).is_ok()).collect()
}

fn has_it(editor: &str) -> bool {
    let listed = Command::new(editor).arg("--list-extensions").stdin(Stdio::null()).output();
    listed.is_ok_and(|listed| String::from_utf8_lossy(&listed.stdout).lines().any(|line| line.trim() == ID))
}

fn run(editor: &str, arguments: &[&OsStr]) -> Result<(), String> {
    let output =
        Command::new(editor).args(arguments).stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
    let said = String::from_utf8_lossy(&output.stderr);
    let why = said.lines().rfind(|line| !line.trim().is_empty()).map_or(output.status.to_string(), Into::into);
    if output.status.success() { Ok(()) } else { Err(why) }
}
