//! Which terminal listens on which port. Descriptors are searched only when a new listening socket appears.

use std::collections::{BTreeSet, HashMap};

use termd_core::ids::TerminalId;

use super::{Process, system};

pub use super::system::listening;

#[derive(Clone, Copy, Debug)]
pub struct Listener {
    pub socket: u64,
    pub port: u16,
    pub is_udp: bool,
}

/// The ports that something listens on, and the UDP ports that it has bound.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ports {
    pub tcp: BTreeSet<u16>,
    pub udp: BTreeSet<u16>,
}

impl Ports {
    pub fn add(&mut self, listener: Listener) {
        if listener.is_udp { &mut self.udp } else { &mut self.tcp }.insert(listener.port);
    }
}

#[derive(Default)]
pub struct PortMap {
    /// Every listening socket seen, with the terminal that has it, if any does.
    known: HashMap<u64, (Listener, Option<TerminalId>)>,
    generation: u64,
}

/// What a search of one terminal for one port came to.
pub enum PortSearch {
    Closed,
    Found,
    /// It is open, and none of the processes that could be searched has it. This is one that could not be searched.
    Elsewhere(Option<Process>),
}

impl PortMap {
    /// Forgets closed sockets, and returns those whose owner is not known yet.
    /// In a new generation processes have changed hands, so no owner is known.
    pub fn refresh(&mut self, mut listening: Vec<Listener>, generation: u64) -> Vec<Listener> {
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.known.clear();
        }
        let open: std::collections::HashSet<_> = listening.iter().map(|listener| listener.socket).collect();
        self.known.retain(|socket, _| open.contains(socket));
        listening.retain(|listener| !self.known.contains_key(&listener.socket));
        listening
    }

    /// Records who has the new sockets, reading no more of `processes` than it must.
    pub fn attribute(&mut self, mut new: Vec<Listener>, processes: impl Iterator<Item = (TerminalId, i32)>) {
        for (terminal, pid) in processes {
            let open = system::sockets_of(pid, &new).unwrap_or_default();
            for listener in new.extract_if(.., |listener| open.contains(&listener.socket)) {
                self.known.insert(listener.socket, (listener, Some(terminal.clone())));
            }
            if new.is_empty() {
                break;
            }
        }
        self.known.extend(new.iter().map(|listener| (listener.socket, (*listener, None))));
    }

    /// Searches one terminal for a port, even if an earlier search found no owner: a server that forks may have
    /// passed its socket on just then.
    pub fn search(
        &mut self,
        mut sockets: Vec<Listener>,
        port: u16,
        terminal: &TerminalId,
        members: impl FnOnce() -> Vec<Process>,
    ) -> PortSearch {
        sockets.retain(|listener| listener.port == port && !listener.is_udp);
        if sockets.is_empty() {
            return PortSearch::Closed;
        }
        let mut unreadable = None;
        for member in members() {
            match system::sockets_of(member.pid(), &sockets) {
                Ok(open) if open.is_empty() => {}
                Ok(open) => {
                    self.known
                        .extend(open.into_iter().map(|socket| {
                            (socket, (Listener { socket, port, is_udp: false }, Some(terminal.clone())))
                        }));
                    return PortSearch::Found;
                }
                Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => unreadable = Some(member),
                Err(_) => {}
            }
        }
        PortSearch::Elsewhere(unreadable)
    }

    pub fn by_terminal(&self) -> HashMap<TerminalId, Ports> {
        let mut owned = HashMap::<_, Ports>::new();
        for (listener, terminal) in self.known.values() {
            if let Some(terminal) = terminal {
                owned.entry(terminal.clone()).or_default().add(*listener);
            }
        }
        owned
    }
}

/// Whether a server could have this port. A socket that is bound and does not listen is in no list.
pub fn can_bind(port: u16) -> bool {
    std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, port)).is_ok()
}

/// Those of the sockets that a process has open.
pub fn of(pid: i32, listeners: &[Listener]) -> Vec<Listener> {
    let open = if listeners.is_empty() { Vec::new() } else { system::sockets_of(pid, listeners).unwrap_or_default() };
    listeners.iter().copied().filter(|listener| open.contains(&listener.socket)).collect()
}

/// The oldest process on the whole machine that listens on the port, of those that may be looked at.
pub fn find_listener(port: u16) -> Option<Process> {
    let mut sockets = listening();
    sockets.retain(|listener| listener.port == port && !listener.is_udp);
    let pids = if sockets.is_empty() { Vec::new() } else { system::all_pids() };
    let holders = pids.into_iter().filter(|&pid| !of(pid, &sockets).is_empty());
    holders.filter_map(super::inspect).min_by_key(|process| (process.id.start, process.pid()))
}
