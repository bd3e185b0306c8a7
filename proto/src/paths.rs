//! Where an instance of termd keeps its files.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::path::PathBuf;

use directories::ProjectDirs;

use crate::{Error, Result};

/// The size of `sun_path`, with its final NUL.
const SOCKET_PATH_LIMIT: usize = if cfg!(target_os = "linux") { 108 } else { 104 };

/// The places of one instance, all absolute.
#[derive(Clone, Debug)]
pub struct Paths {
    pub home: PathBuf,
    pub socket: PathBuf,
    pub config: PathBuf,
}

impl Paths {
    /// The instance that `TERMD_HOME` and `TERMD_SOCKET` select.
    pub fn from_env() -> Result<Self> {
        let (home, config) = match (setting("TERMD_HOME")?, default_folders()) {
            // Terminals always inherit TERMD_HOME; naming the default must not move the configuration.
            (Some(named), Some((home, config))) if named == home => (home, config),
            (Some(named), _) => (named.clone(), named),
            (None, Some(defaults)) => defaults,
            (None, None) => return Err(Error::invalid("this user has no home folder").hint("set TERMD_HOME")),
        };
        let socket = setting("TERMD_SOCKET")?.unwrap_or_else(|| home.join("termd.sock"));
        let length = socket.as_os_str().len();
        if length >= SOCKET_PATH_LIMIT {
            let message = format!(
                "the socket path {} has {length} bytes; it must be shorter than {SOCKET_PATH_LIMIT}",
                socket.display()
            );
            return Err(Error::invalid(message).hint("set TERMD_SOCKET to a shorter path in a folder of your own"));
        }
        Ok(Self { home, socket, config: config.join("config.toml") })
    }

    /// The folder of the user's own profiles of agents.
    pub fn profiles(&self) -> PathBuf {
        self.config.with_file_name("agents")
    }

    /// One of those profiles as it was when its agent was set up.
    pub fn profile_copy(&self, name: &str) -> PathBuf {
        self.home.join("integrated").join(format!("{name}.toml"))
    }

    /// The file that a daemon keeps locked for as long as it lives.
    pub fn lock(&self) -> PathBuf {
        self.home.join("termd.lock")
    }

    pub fn database(&self) -> PathBuf {
        self.home.join("termd.db")
    }

    /// The daemon's own log.
    pub fn log(&self) -> PathBuf {
        self.home.join("termd.log")
    }

    /// An empty file that exists while a pause of a thread, a workspace or everything is in force.
    pub fn pause_marker(&self) -> PathBuf {
        self.home.join("paused")
    }

    /// The list of the other sockets that this state folder has served, each ended by a NUL.
    pub fn served_sockets(&self) -> PathBuf {
        self.home.join("sockets")
    }

    /// Whether the socket is the usual one in the state folder.
    pub fn has_own_socket(&self) -> bool {
        self.socket == self.home.join("termd.sock")
    }

    pub fn has_served_socket(&self) -> bool {
        let is_ours = |path: &[u8]| path == self.socket.as_os_str().as_encoded_bytes();
        self.has_own_socket()
            || std::fs::read(self.served_sockets()).is_ok_and(|list| list.split(|&byte| byte == 0).any(is_ours))
    }

    /// Whether a daemon holds the lock, even if it does not answer yet.
    pub fn is_locked(&self) -> bool {
        File::open(self.lock()).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The variables that lead another process to this instance.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![("TERMD_HOME", self.home.clone().into())];
        if !self.has_own_socket() {
            variables.push(("TERMD_SOCKET", self.socket.clone().into()));
        }
        variables
    }
}

fn default_folders() -> Option<(PathBuf, PathBuf)> {
    let folders = ProjectDirs::from("", "", "termd")?;
    Some((folders.state_dir().unwrap_or(folders.data_local_dir()).into(), folders.config_dir().into()))
}

fn setting(name: &str) -> Result<Option<PathBuf>> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let path = std::path::absolute(value).map_err(|error| Error::invalid(format!("cannot resolve {name}: {error}")))?;
    Ok(Some(path.components().collect()))
}
