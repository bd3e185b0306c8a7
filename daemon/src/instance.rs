//! Being the one daemon of a `TERMD_HOME`: the folder, the lock and the socket.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use termd_keeper::SOCKET_FILE;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Paths, Result};

use crate::process;

const HOST_FILE: &str = "host";
/// How long a daemon that holds the lock may take to start answering, or to finish exiting.
const TIMEOUT: Duration = Duration::from_secs(20);

fn failed(what: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    let what = format!("cannot {what} {}", path.display());
    move |error| {
        Error::failed(format!("{what}: {error}")).hint("check TERMD_HOME and TERMD_SOCKET, and the free space there")
    }
}

/// Creates the state folder, makes it private, and moves into it.
pub fn enter_home(home: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(home).map_err(failed("create", home))?;
    let folder = fs::metadata(home).map_err(failed("read", home))?;
    // A sticky folder, such as /tmp, is everybody's and must not be made private.
    if folder.uid() != rustix::process::geteuid().as_raw() || folder.mode() & 0o1000 != 0 {
        let message = format!("{} is shared, or belongs to another user", home.display());
        return Err(Error::failed(message).hint("set TERMD_HOME to a folder of your own"));
    }
    if folder.mode() & 0o077 != 0 {
        fs::set_permissions(home, Permissions::from_mode(0o700)).map_err(failed("protect", home))?;
    }
    std::env::set_current_dir(home).map_err(failed("enter", home))
}

/// Takes the lock; `None` if another daemon has it and answers.
pub fn lock(paths: &Paths) -> Result<Option<File>> {
    let path = paths.lock();
    let file = File::options().create(true).append(true).open(&path).map_err(failed("open", &path))?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(error)) => return Err(failed("lock", &path)(error)),
            Err(TryLockError::WouldBlock) if UnixStream::connect(&paths.socket).is_ok() => return Ok(None),
            Err(TryLockError::WouldBlock) => check_host(paths)?,
        }
        if began.elapsed() > TIMEOUT {
            let message =
                format!("a daemon holds {} but does not listen on {}", path.display(), paths.socket.display());
            return Err(
                Error::failed(message).hint("use the TERMD_SOCKET that it was started with, or see termd.log there")
            );
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The machine, the boot, the name and the pid namespace, a line each.
fn this_host() -> [String; 4] {
    let name = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    [
        process::host().map_or(name.clone(), |id| format!("{id:x}")),
        format!("{:x}", process::boot()),
        name,
        process::own_namespace().unwrap_or(0).to_string(),
    ]
}

/// Fails if another machine used the folder last.
pub fn check_host(paths: &Paths) -> Result<()> {
    let (recorded, [machine, boot, ..]) = (fs::read_to_string(HOST_FILE).unwrap_or_default(), this_host());
    match recorded.lines().collect::<Vec<_>>()[..] {
        [its_machine, its_boot, name, ..] if its_machine != machine && its_boot != boot => {
            let home = paths.home.display();
            let hint =
                format!("give each machine its own TERMD_HOME; if that machine is gone, delete {home}/{HOST_FILE}");
            Err(Error::failed(format!("{home} is in use by another machine, {name}")).hint(hint))
        }
        _ => Ok(()),
    }
}

/// Fails if the folder belongs to another pid namespace that still exists. Its pids would mean nothing here.
pub fn check_namespace(paths: &Paths) -> Result<()> {
    let (recorded, [_, boot, _, namespace]) = (fs::read_to_string(HOST_FILE).unwrap_or_default(), this_host());
    let [_, its_boot, _, its_namespace] = recorded.lines().collect::<Vec<_>>()[..] else { return Ok(()) };
    if its_boot != boot || its_namespace == namespace {
        return Ok(());
    }
    let mut folders = fs::read_dir("terminals").into_iter().flatten().flatten();
    let has_keeper = folders.any(|folder| UnixStream::connect(folder.path().join(SOCKET_FILE)).is_ok());
    if has_keeper || its_namespace.parse().is_ok_and(process::namespace_exists) {
        let message = format!("the terminals of {} run outside this sandbox or container", paths.home.display());
        return Err(Error::new(ErrorReason::Elsewhere, message)
            .hint("run `termctl daemon start` there, or set another TERMD_HOME"));
    }
    Ok(())
}

pub fn record_socket(paths: &Paths) {
    if !paths.has_served_socket() {
        let list = File::options().create(true).append(true).open(paths.served_sockets());
        let _ =
            list.and_then(|mut list| list.write_all(&[paths.socket.as_os_str().as_encoded_bytes(), b"\0"].concat()));
    }
}

pub fn record_host() {
    let lines = this_host().join("\n") + "\n";
    if fs::read_to_string(HOST_FILE).ok().as_ref() != Some(&lines) {
        let _ = fs::write(HOST_FILE, lines);
    }
}

/// Binds the socket, replacing one that nobody listens on. The caller holds the lock.
pub fn bind(socket: &Path) -> Result<UnixListener> {
    if let Ok(existing) = fs::symlink_metadata(socket) {
        let abandoned = UnixStream::connect(socket).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
        if !existing.file_type().is_socket() || !abandoned {
            let message = format!("{} is in use by something else", socket.display());
            return Err(Error::failed(message).hint("move it away, or set TERMD_SOCKET to another path"));
        }
        fs::remove_file(socket).map_err(failed("replace", socket))?;
    }
    let listener = UnixListener::bind(socket).map_err(failed("listen on", socket))?;
    listener.set_nonblocking(true).map_err(failed("listen on", socket))?;
    Ok(listener)
}
