//! Reading git's own files. No process is run.

use std::io::ErrorKind;
use std::path::Path;

use termd_core::OsText;
use termd_core::checkout::Checkout;
use termd_proto::text::fit;

use super::workspace;

/// This is more than the longest path. A larger file is not read.
const MAX_FILE: u64 = 8192;
const BRANCH_WIDTH: usize = 200;

/// The one line of a small file.
fn line_of(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() < MAX_FILE)?;
    Some(std::fs::read(path).ok()?.trim_ascii().into())
}

/// Where git keeps this checkout's data, if `.git` is a file that says so.
pub fn linked_data(checkout: &Path) -> Option<OsText> {
    Some(OsText(line_of(&checkout.join(".git"))?.strip_prefix(b"gitdir:")?.trim_ascii().into()))
}

/// A folder that cannot be read for another reason is not deleted.
pub fn inspect(folder: &OsText) -> Checkout {
    if folder
        .path()
        .metadata()
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
    {
        return Checkout { is_deleted: true, ..Checkout::default() };
    }
    let Some(root) = workspace::repository(folder) else { return Checkout::default() };
    let data = root.path().join(linked_data(root.path()).unwrap_or(".git".into()).path());
    // A worktree's data says where that of the main checkout is. A bare repository has no checkout around its data.
    let common = line_of(&data.join("commondir")).map_or(data.clone(), |path| data.join(OsText(path).path()));
    let common = workspace::canonical(&common.into());
    let repo = common.path().parent().filter(|_| common.path().ends_with(".git")).unwrap_or(common.path());
    let head = line_of(&data.join("HEAD")).unwrap_or_default();
    // A repository that keeps its references in tables has a placeholder here.
    let branch = head.strip_prefix(b"ref: refs/heads/").filter(|name| *name != b".invalid");
    Checkout {
        repo: Some(repo.to_owned().into()),
        branch: branch.map(|name| fit(&String::from_utf8_lossy(name), BRANCH_WIDTH)),
        is_deleted: false,
    }
}
