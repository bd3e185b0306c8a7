//! Accepting connections from this user alone, and binding the socket again if it is deleted.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;

use super::peer::{Peer, PeerInfo};
use crate::instance;
use crate::process::FolderWatch;
use crate::supervisor::Supervisor;

/// With no descriptor for a connection, the next ones wait this long in the backlog for one to come free.
const CROWDED: Duration = Duration::from_millis(50);
/// Lets an `rm -r` of the whole folder finish, rather than put a socket in its way.
const REMOVAL: Duration = Duration::from_millis(100);

pub struct Entrance {
    supervisor: &'static Supervisor,
    listener: UnixListener,
    watch: FolderWatch,
    /// The inode of the file that this daemon has locked.
    lock: Option<u64>,
}

fn inode(path: &Path) -> Option<u64> {
    std::fs::symlink_metadata(path).ok().map(|file| file.ino())
}

impl Entrance {
    pub fn open(supervisor: &'static Supervisor, listener: std::os::unix::net::UnixListener) -> io::Result<Self> {
        let paths = &supervisor.settings().paths;
        Ok(Self {
            supervisor,
            listener: UnixListener::from_std(listener)?,
            watch: FolderWatch::new(&[paths.socket.parent().unwrap_or(&paths.home), &paths.home]),
            lock: inode(&paths.lock()),
        })
    }

    /// Lets clients in until the lock file is gone: another daemon could start then, so this one must end.
    pub async fn admit(&mut self, admitted: &mpsc::Sender<io::Result<Peer>>) {
        let socket = &self.supervisor.settings().paths.socket;
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => self.greet(stream, admitted).await,
                    Err(_) => tokio::time::sleep(CROWDED).await,
                },
                () = self.watch.removal() => {
                    if self.has_lock() && inode(socket).is_some() {
                        continue;
                    }
                    tokio::time::sleep(REMOVAL).await;
                    if !self.has_lock() {
                        return;
                    } else if inode(socket).is_none() {
                        self.bind_again(socket);
                    }
                }
            }
        }
    }

    async fn greet(&self, stream: UnixStream, admitted: &mpsc::Sender<io::Result<Peer>>) {
        let Some(user) = stream.peer_cred().ok().filter(|user| user.uid() == rustix::process::geteuid().as_raw())
        else {
            return tracing::warn!("refused a connection from another user");
        };
        let Some(claim) = self.supervisor.claim_connection() else {
            tracing::warn!("refused a connection for want of descriptors");
            return tokio::time::sleep(CROWDED).await;
        };
        let (pid, adoption, admitted) = (user.pid().unwrap_or(0), self.supervisor.adoption, admitted.clone());
        let peer = move |sandboxed| Ok(Peer { stream, info: PeerInfo { pid, sandboxed }, _claim: claim });
        if adoption.may_be_sandboxed(pid) {
            tokio::spawn(async move { admitted.send(peer(adoption.sandbox_of(pid).await)).await.is_ok() });
        } else {
            let _ = admitted.send(peer(None)).await;
        }
    }

    fn has_lock(&self) -> bool {
        inode(&self.supervisor.settings().paths.lock()) == self.lock
    }

    fn bind_again(&mut self, socket: &Path) {
        match instance::bind(socket).map(UnixListener::from_std) {
            Ok(Ok(listener)) => self.listener = listener,
            _ => tracing::error!("the socket was deleted, and cannot be bound again"),
        }
    }

    /// Removes the socket, by which clients tell a daemon that was stopped from one that crashed.
    pub fn close(self) {
        if self.has_lock() {
            let _ = std::fs::remove_file(&self.supervisor.settings().paths.socket);
        }
    }
}
