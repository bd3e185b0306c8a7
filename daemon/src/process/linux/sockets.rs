//! Listening TCP sockets, and UDP sockets that are bound and not connected. `sock_diag` lists just those; /proc/net/tcp walks the kernel's whole connection table.

use std::io;

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use crate::process::ports::Listener;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_LISTEN: u32 = 10;
/// This is also the state of a UDP socket that is not connected.
const TCP_CLOSE: u32 = 7;
/// The sizes of `nlmsghdr` and `inet_diag_req_v2`, and the offsets of two fields of `inet_diag_msg`.
const HEADER: usize = 16;
const REQUEST: usize = 56;
const PORT_AT: usize = HEADER + 4;
const INODE_AT: usize = HEADER + 68;

/// A kernel may have `sock_diag` for one protocol and not for the other.
pub fn listening() -> Vec<Listener> {
    let of =
        |is_udp| ask_kernel(is_udp).ok().or_else(|| read_tables(crate::process::own_pid(), is_udp)).unwrap_or_default();
    [of(false), of(true)].concat()
}

/// The listeners in the network namespace that this process is in. `None` if it has gone.
pub fn listening_beside(pid: i32) -> Option<Vec<Listener>> {
    Some([read_tables(pid, false)?, read_tables(pid, true).unwrap_or_default()].concat())
}

fn read_tables(pid: i32, is_udp: bool) -> Option<Vec<Listener>> {
    let process = procfs::process::Process::new(pid).ok()?;
    let listener = |socket, address: std::net::SocketAddr| Listener { socket, port: address.port(), is_udp };
    Some(if is_udp {
        let entries = process.udp().ok()?.into_iter().chain(process.udp6().unwrap_or_default());
        entries
            .filter(|it| it.state == procfs::net::UdpState::Close)
            .map(|it| listener(it.inode, it.local_address))
            .collect()
    } else {
        let entries = process.tcp().ok()?.into_iter().chain(process.tcp6().unwrap_or_default());
        entries
            .filter(|it| it.state == procfs::net::TcpState::Listen)
            .map(|it| listener(it.inode, it.local_address))
            .collect()
    })
}

fn ask_kernel(is_udp: bool) -> io::Result<Vec<Listener>> {
    let (protocol, state) = if is_udp { (libc::IPPROTO_UDP, TCP_CLOSE) } else { (libc::IPPROTO_TCP, TCP_LISTEN) };
    let socket =
        net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?;
    let (mut listeners, mut reply) = (Vec::new(), vec![0; 32 << 10]);
    for family in [libc::AF_INET, libc::AF_INET6] {
        let mut request = [0; HEADER + REQUEST];
        request[..4].copy_from_slice(&((HEADER + REQUEST) as u32).to_ne_bytes());
        request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
        request[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
        request[HEADER..HEADER + 2].copy_from_slice(&[family as u8, protocol as u8]);
        request[HEADER + 4..HEADER + 8].copy_from_slice(&(1u32 << state).to_ne_bytes());
        net::send(&socket, &request, SendFlags::empty())?;
        'dump: loop {
            let (length, _) = net::recv(&socket, &mut reply[..], RecvFlags::empty())?;
            let mut rest = &reply[..length];
            while !rest.is_empty() {
                match u16::from_ne_bytes(field(rest, 4)?) {
                    SOCK_DIAG_BY_FAMILY => listeners.push(Listener {
                        socket: u32::from_ne_bytes(field(rest, INODE_AT)?).into(),
                        port: u16::from_be_bytes(field(rest, PORT_AT)?),
                        is_udp,
                    }),
                    // The end of a dump carries an error number.
                    kind if i32::from(kind) == libc::NLMSG_DONE && field(rest, HEADER)? == [0; 4] => break 'dump,
                    _ => return Err(io::ErrorKind::Unsupported.into()),
                }
                let length = (u32::from_ne_bytes(field(rest, 0)?) as usize).next_multiple_of(4);
                rest = rest.get(length.max(HEADER)..).unwrap_or_default();
            }
        }
    }
    Ok(listeners)
}

fn field<const N: usize>(message: &[u8], at: usize) -> io::Result<[u8; N]> {
    message.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or(io::ErrorKind::InvalidData.into())
}

/// Which of the listening sockets a process has open.
pub fn sockets_of(pid: i32, wanted: &[Listener]) -> io::Result<Vec<u64>> {
    let inode = |link: std::path::PathBuf| link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok();
    let mut sockets = Vec::new();
    for entry in std::fs::read_dir(format!("/proc/{pid}/fd"))?.flatten() {
        match std::fs::read_link(entry.path()) {
            Ok(link) => sockets.extend(inode(link).filter(|&socket: &u64| wanted.iter().any(|it| it.socket == socket))),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
            Err(_) => {}
        }
    }
    Ok(sockets)
}
