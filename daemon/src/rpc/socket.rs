//! Accepting connections from this user alone, and binding the socket again if it is deleted.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use termd_proto::Paths;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Notify, mpsc};
use tokio_stream::wrappers::ReceiverStream;

use crate::instance;
use crate::process::FolderWatch;

pub struct Door {
    socket: PathBuf,
    porter: tokio::task::JoinHandle<()>,
    homeless: Arc<Notify>,
}

impl Door {
    /// Returns once the lock file is gone: another daemon could start now, so this one must end.
    pub async fn homeless(&self) {
        self.homeless.notified().await;
    }

    /// Removes the socket, by which clients tell a daemon that was stopped from one that crashed.
    pub fn close(self) {
        if !self.porter.is_finished() {
            self.porter.abort();
            let _ = std::fs::remove_file(&self.socket);
        }
    }
}

fn inode(path: &Path) -> Option<u64> {
    std::fs::symlink_metadata(path).ok().map(|file| file.ino())
}

pub fn accept(
    listener: std::os::unix::net::UnixListener,
    paths: &Paths,
) -> io::Result<(ReceiverStream<io::Result<UnixStream>>, Door)> {
    let mut listener = UnixListener::from_std(listener)?;
    let (admitted, connections) = mpsc::channel(16);
    let (socket, lock, homeless) = (paths.socket.clone(), paths.lock(), Arc::new(Notify::new()));
    let (locked, mut watch, alarm) =
        (inode(&lock), FolderWatch::new(&[socket.parent().unwrap_or(&paths.home), &paths.home]), homeless.clone());
    // The server ends when its connections do, which is for `serve` to decide.
    std::mem::forget(admitted.clone());
    let porter = tokio::spawn(async move {
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) if is_own_user(&stream) => drop(admitted.send(Ok(stream)).await),
                    Ok(_) => tracing::warn!("refused a connection from another user"),
                    // Out of descriptors: the client waits in the backlog until there is one.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                },
                () = watch.removal() => {
                    if inode(&lock) == locked && inode(&socket).is_some() {
                        continue;
                    }
                    // Let an `rm -r` of the whole folder finish, rather than put a socket in its way.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    if inode(&lock) != locked {
                        return alarm.notify_one();
                    }
                    if inode(&socket).is_none() {
                        match instance::bind(&socket).map(UnixListener::from_std) {
                            Ok(Ok(fresh)) => listener = fresh,
                            _ => tracing::error!("the socket was deleted, and cannot be bound again"),
                        }
                    }
                }
            }
        }
    });
    Ok((ReceiverStream::new(connections), Door { socket: paths.socket.clone(), porter, homeless }))
}

fn is_own_user(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}
