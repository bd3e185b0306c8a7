//! Where the editors of the VS Code family keep their settings.

use std::path::PathBuf;

use termd_proto::Error;

/// Their folders among the user's configuration.
const DESKTOP: [&str; 7] =
    ["Code", "Code - Insiders", "Code - OSS", "VSCodium", "VSCodium - Insiders", "Cursor", "Windsurf"];
const FLATPAKS: [&str; 4] =
    ["com.visualstudio.code", "com.visualstudio.code.insiders", "com.visualstudio.code-oss", "com.vscodium.codium"];
/// What each installs in the home folder of a remote machine.
const SERVERS: [&str; 5] =
    [".vscode-server", ".vscode-server-insiders", ".vscodium-server", ".cursor-server", ".windsurf-server"];

/// The folder that an XDG variable names.
pub fn base_folder(variable: &str, default: &str) -> PathBuf {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    named.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(default))
}

/// The settings of each editor that this user has run, and of each of its profiles that has its own.
pub fn settings() -> Vec<PathBuf> {
    let Some(home) = std::env::home_dir() else { return Vec::new() };
    let config = if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else {
        base_folder("XDG_CONFIG_HOME", ".config")
    };
    let configs = FLATPAKS.iter().map(|id| home.join(".var/app").join(id).join("config")).chain([config]);
    let desktop = configs.flat_map(|config| DESKTOP.map(|name| (config.join(name), "User")));
    let code_server = (base_folder("XDG_DATA_HOME", ".local/share").join("code-server"), "User");
    let editors = desktop.chain(SERVERS.map(|name| (home.join(name), "data/Machine"))).chain([code_server]);
    let mut files = Vec::new();
    for folder in editors.filter(|(root, _)| root.is_dir()).map(|(root, within)| root.join(within)) {
        let profiles = std::fs::read_dir(folder.join("profiles")).into_iter().flatten().flatten();
        files.push(folder.join("settings.json"));
        files.extend(profiles.map(|profile| profile.path().join("settings.json")).filter(|file| file.is_file()));
    }
    files
}

pub fn none_found() -> Error {
    Error::not_found("found no settings of VS Code, VSCodium, Cursor, Windsurf or code-server")
        .hint("start the editor once, or name its settings.json with --settings")
}
