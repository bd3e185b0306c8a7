//! What holds for anything that an agent's server sends, and for any content of git's files. The property test and the
//! fuzzer both check it.

use std::fs;
use std::path::Path;

use serde_json::Value;
use termd_core::limits;

use super::agents::app_server::{dialogs, transcript};
use super::checkouts::git;

/// `folder` is an empty one, for the server's record of the chat.
pub fn any_server_message(folder: &Path, bytes: &[u8]) {
    let record = folder.join("record");
    fs::write(&record, bytes).unwrap();
    transcript::first_output(record, "call".into())();

    let Ok(message) = serde_json::from_slice::<Value>(bytes) else { return };
    let (method, params) = (message["method"].as_str().unwrap_or_default(), &message["params"]);
    let Some((text, dialog)) = dialogs::dialog_of(method, params, Some(("patch".into(), "a.rs".into()))) else {
        return;
    };
    assert!(dialog.options.len() <= limits::LIST.0);
    assert!(!dialog.is_permission || text.starts_with("May it use ") && params["additionalPermissions"].is_null());
}

/// `folder` is an empty one, which becomes a worktree with these files.
pub fn any_git_files(folder: &Path, [link, head, common]: [&[u8]; 3]) {
    fs::create_dir(folder.join("data")).unwrap();
    for (name, content) in [(".git", link), ("data/HEAD", head), ("data/commondir", common)] {
        fs::write(folder.join(name), content).unwrap();
    }
    let checkout = git::inspect(&folder.to_owned().into());
    assert!(!checkout.is_deleted);
    assert!(!checkout.branch.unwrap_or_default().contains(char::is_control));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_message_or_file_of_gits_breaks_them(
            message in r#"\{"method":"item/(commandExecution/requestApproval|fileChange/requestApproval|tool/requestUserInput)","params":\{("(command|itemId|questions|additionalPermissions)":(null|"patch"|"sh -c '"|\[\{"options":\[7\]\}\]),){0,3}"reason":7\}\}"#,
            link in "(gitdir: ?)?(data|\\.\\.|/|\0)\r?\n?",
            head in "(ref: refs/heads/)?(?s).{0,300}",
            common in "(?s).{0,8}",
        ) {
            let folder = tempfile::tempdir().unwrap();
            any_server_message(folder.path(), message.as_bytes());
            any_git_files(folder.path(), [&link, &head, &common].map(|text| text.as_bytes()));
        }
    }
}
