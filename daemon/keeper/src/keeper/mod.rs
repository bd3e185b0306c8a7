//! The keeper's loop: copy output, reap children, obey the daemon, report.

mod tab_link;

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixListener;
use std::time::{Instant, SystemTime};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use crate::clients::Client;
use crate::echo::WindowOffsets;
use crate::protocol::{
    FAILED_PTY, FAILED_STATUS_FILE, Limits, Message, Order, Probed, Recalled, Report, Spec, VERSION,
};
use crate::sleep::sleep;
use crate::spawn::{self, Failure, failed_at};
use crate::stdio::{STREAMS, Stdio};
use crate::tty::Tty;
use crate::{STATUS_FILE, log, signals};
use tab_link::TabLink;

/// The most output that is gathered for one write to the log. During a longer write the pty would fill, and the program wait.
const BATCH: usize = 16 << 10;
/// Output this short is probably the echo of a key, which somebody is waiting to see.
const KEY_ECHO_BYTES: usize = 8;
/// The batches read after the command exits. A pty or a pipe buffers less, so they include its last byte even if a child floods.
const FINAL_BATCHES: usize = 65;
/// Room for the daemon, its successor, requests to start a daemon, and a connection for each lent window.
pub const MAX_CLIENTS: usize = 32;

struct Keeper {
    stdio: Stdio,
    status: File,
    log: log::Writer,
    buffer: Box<[MaybeUninit<u8>]>,
    /// Kept for reruns and restarts: the environment is nowhere else.
    spec: Spec,
    limits: Option<Limits>,
    /// Whether the command of a queued start still waits for `Order::Go`.
    held: bool,
    run_began: Instant,
    /// Whether the log ends in the middle of a line.
    mid_line: bool,
    report: Report,
    clients: Vec<Client>,
    window_offsets: WindowOffsets,
    link: TabLink,
}

pub fn run() -> io::Result<()> {
    signals::set_dispositions();
    process::setsid()?;
    // SAFETY: `main` saw a socket at descriptor 0, and nothing else in this process uses it.
    let listener = unsafe { UnixListener::from_raw_fd(0) };
    listener.set_nonblocking(true)?;

    // The daemon connected before it started this process, so there is a first client unless it has died.
    let mut first = Client::accept(&listener).ok_or(io::ErrorKind::NotConnected)?;
    // The daemon is still recording the terminal, and nearly every one has a pty.
    let tty = Tty::open();
    let mut orders = first.receive();
    while orders.is_empty() && !first.closed {
        sleep([first.fd()].into_iter(), [].into_iter());
        orders = first.receive();
    }
    let mut orders = orders.into_iter();
    let Some(Order::Prepare(spec)) = orders.next() else { return Err(io::ErrorKind::InvalidData.into()) };

    let report = Report { version: VERSION, keeper_pid: std::process::id().into(), ..Report::default() };
    let mut keeper = match Keeper::prepare(spec, tty, report) {
        Ok(keeper) => keeper,
        Err(Failure { step, errno }) => {
            first.update(&Report { failed_step: step, errno: errno as u64, ended_at: now(), ..report }, None);
            return Err(io::Error::from_raw_os_error(errno));
        }
    };
    keeper.clients.insert(0, first);
    orders.for_each(|order| keeper.handle(0, order));
    keeper.serve(&listener);
    // The last report has woken the daemon, perhaps on this core, and somebody waits for its answer.
    std::thread::yield_now();
    drop(listener);
    keeper.leave();
    Ok(())
}

impl Keeper {
    fn prepare(spec: Spec, tty: io::Result<Tty>, mut report: Report) -> Result<Self, Failure> {
        #[cfg(target_os = "linux")]
        if spec.subreaper {
            process::set_child_subreaper(Some(process::getpid())).map_err(failed_at(crate::protocol::FAILED_FORK))?;
        }
        let stdio = Stdio::open(&spec, tty).map_err(failed_at(FAILED_PTY))?;
        let (link, tabs_client) = TabLink::open(&spec, &stdio, &mut report).map_err(failed_at(FAILED_PTY))?;
        // Written now and overwritten in place later, so that a full disk cannot lose the exit status.
        let status = File::create(STATUS_FILE).map_err(failed_at(FAILED_STATUS_FILE))?;
        status.write_all_at(&report.encode(), 0).map_err(failed_at(FAILED_STATUS_FILE))?;
        Ok(Self {
            stdio,
            status,
            log: log::Writer::new(".".into(), spec.log_limit),
            buffer: Box::new_uninit_slice(BATCH),
            spec,
            limits: None,
            held: true,
            run_began: Instant::now(),
            mid_line: false,
            report,
            clients: tabs_client.into_iter().collect(),
            link,
            window_offsets: WindowOffsets::default(),
        })
    }

    fn serve(&mut self, listener: &UnixListener) {
        loop {
            self.reap();
            self.tend_tab();
            self.update_clients();
            if self.report.ended_at != 0 {
                return;
            }
            self.clients.retain(|client| !client.closed);
            let listening = (self.clients.len() < MAX_CLIENTS).then(|| listener.as_raw_fd());
            let sources = STREAMS.map(|stream| self.stdio.awaited(stream).filter(|_| !self.link.is_behind()));
            let keys = self.link.awaited();
            let ready = sleep(
                self.clients.iter().map(Client::fd).chain(sources.into_iter().flatten()).chain(listening).chain(keys),
                self.clients
                    .iter()
                    .filter(|client| client.has_unsent())
                    .map(Client::fd)
                    .chain(self.stdio.blocked())
                    .chain(self.link.blocked(&self.stdio)),
            );
            for index in 0..self.clients.len() {
                if ready.has(self.clients[index].fd()) {
                    self.clients[index].receive().into_iter().for_each(|order| self.handle(index, order));
                }
            }
            if keys.is_some_and(|window| ready.has(window)) {
                self.take_keys();
            }
            // After the orders, so that nothing is echoed to a window that has been taken back.
            for stream in STREAMS.into_iter().filter(|&stream| sources[stream].is_some_and(|it| ready.has(it))) {
                self.copy_output(stream, KEY_ECHO_BYTES);
                self.update_clients();
            }
            if let Some(pipes) = self.stdio.pipes() {
                pipes.flush();
                if !self.held && !self.spec.reruns {
                    pipes.release_commands_ends();
                }
            }
            if ready.has(listener.as_raw_fd()) {
                self.clients.extend(Client::accept(listener));
            }
        }
    }

    fn update_clients(&mut self) {
        let master = self.stdio.tty().map(|tty| tty.master.as_fd());
        self.clients.iter_mut().for_each(|client| client.update(&self.report, master));
    }

    /// The terminal has ended, but a slow tab or reader of its pipes still gets all of the output.
    fn leave(mut self) {
        self.clients.retain(|client| client.is_tab);
        self.finish_tab();
        self.clients.clear();
        match &mut self.stdio {
            Stdio::Tty(tty) => tty.take_foreground(),
            Stdio::Pipes(pipes) => {
                while pipes.blocked().next().is_some() {
                    sleep([].into_iter(), pipes.blocked());
                    pipes.flush();
                }
            }
        }
    }

    fn handle(&mut self, client: usize, order: Order) {
        match order {
            Order::Prepare(_) => {}
            Order::Limit(limits) => self.limits = Some(limits),
            Order::Go if self.held => self.start(),
            Order::Again { run, notice } if run > self.report.run => self.start_again(run, &notice),
            Order::Go | Order::Again { .. } => {}
            Order::LastRun => self.spec.reruns = false,
            Order::Recall => self.clients[client].reply(&Recalled {
                environment: self.spec.program.environment.clone(),
                umask: self.spec.umask,
                open_files: self.spec.open_files,
                limits: self.limits.clone(),
            }),
            Order::Probe { command } => match spawn::probe(&self.spec, command) {
                Ok(probe) => self.clients[client].probe = Some(probe),
                Err(_) => self.clients[client].closed = true,
            },
            Order::Watch { offset } => self.clients[client].watching = Some(offset),
            Order::Answer { offset, bytes } => {
                if offset > self.report.answered {
                    self.report.answered = offset;
                    let _ = self.stdio.tty().map(|tty| rustix::io::write(&tty.master, &bytes));
                }
            }
            Order::Release => {
                self.reap();
                self.end();
            }
            Order::Steer { is_paused, is_kept } => (self.link.is_paused, self.link.is_kept) = (is_paused, is_kept),
            Order::FitTab => self.fit_tab(),
            Order::SpawnOutside(program) => spawn::outside(&program),
            Order::Echo { viewer, offset } => {
                self.clients[client].await_echo(viewer, offset, self.report.log_end, &mut self.window_offsets);
            }
        }
    }

    fn start(&mut self) {
        (self.held, self.run_began) = (false, Instant::now());
        match spawn::command(&self.spec, self.limits.as_ref(), &self.stdio) {
            Ok(pid) => {
                self.report.command_pid = pid.as_raw_pid() as u64;
                self.report.started_at = now();
                self.publish();
            }
            Err(Failure { step, errno }) => {
                (self.report.failed_step, self.report.errno) = (step, errno as u64);
                // A program that is missing at a rerun may just be being rebuilt.
                if self.report.run == 0 { self.end() } else { self.publish() }
            }
        }
    }

    fn start_again(&mut self, run: u64, notice: &[u8]) {
        self.drain();
        let line_end: &[u8] = if self.stdio.tty().is_some() { b"\r\n" } else { b"\n" };
        self.log.append_at(&[if self.mid_line { line_end } else { b"" }, notice].concat(), now() as i64);
        // A window that waits for an echo is told that none came.
        self.clients.iter_mut().for_each(|client| client.echo(b"", self.report.log_end, &mut self.window_offsets));
        self.mid_line = false;
        self.stdio.tty().into_iter().for_each(|tty| tty.reset_modes());
        let Report { version, keeper_pid, answered, .. } = self.report;
        self.report = Report { version, keeper_pid, answered, run, log_end: self.log.end(), ..Report::default() };
        self.start();
    }

    /// Moves one batch from a stream to the log, and says whether it was full.
    /// A first read of at most `enough` bytes is passed on without looking for more.
    fn copy_output(&mut self, stream: usize, enough: usize) -> bool {
        let Some(source) = self.stdio.source(stream) else { return false };
        let (mut filled, mut has_ended) = (0, false);
        while filled == 0 || (enough + 1..BATCH).contains(&filled) {
            match rustix::io::read(source, &mut self.buffer[filled..]) {
                Ok((bytes, _)) if !bytes.is_empty() => filled += bytes.len(),
                Err(Errno::INTR) => {}
                other => {
                    has_ended = other.is_ok();
                    break;
                }
            }
        }
        // SAFETY: the reads above initialised the first `filled` bytes.
        let output = unsafe { self.buffer[..filled].assume_init_ref() };
        if !output.is_empty() {
            self.mid_line = !output.ends_with(b"\n");
            self.link.show(output, self.report.exited_at != 0);
            self.clients
                .iter_mut()
                .for_each(|client| client.echo(output, self.report.log_end, &mut self.window_offsets));
        }
        self.log.append_at(output, now() as i64);
        if let Some(pipes) = self.stdio.pipes() {
            pipes.pass_on(stream, output, has_ended);
        }
        self.report.log_end = self.log.end();
        if self.report.has_tab && self.report.exited_at == 0 {
            self.report.answered = self.report.log_end;
        }
        filled == BATCH
    }

    fn drain(&mut self) {
        for stream in STREAMS {
            for _ in 0..FINAL_BATCHES {
                if !self.copy_output(stream, 0) {
                    break;
                }
            }
        }
    }

    fn reap(&mut self) {
        loop {
            match process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
                Ok(Some((pid, status))) => {
                    if pid.as_raw_pid() as u64 == self.report.command_pid && self.report.exited_at == 0 {
                        self.command_changed(pid, status);
                    } else if let Some(client) = self.clients.iter_mut().find(|client| client.probe == Some(pid))
                        && (status.exited() || status.signaled())
                    {
                        // What it left running would keep the terminal alive.
                        let _ = process::kill_process_group(pid, Signal::KILL);
                        client.probe = None;
                        client.reply(&Probed { wait_status: status.as_raw() as u64 });
                    } else {
                        self.hang_up_if_stranded(pid, status);
                    }
                }
                // A subreaper adopts every orphan, so if it has no children the terminal is empty.
                Err(Errno::CHILD) if self.spec.subreaper && !self.held && !self.spec.reruns => return self.end(),
                Err(Errno::INTR) => {}
                Ok(None) | Err(_) => return,
            }
        }
    }

    fn command_changed(&mut self, pid: Pid, status: WaitStatus) {
        self.report.suspended = false;
        if let Some(signal) = status.stopping_signal() {
            let group = process::getpgid(Some(pid)).unwrap_or(pid);
            // No shell is above the command to continue it, so the keeper does. One that stopped for using the tty from
            // the background needs the foreground first, or it would stop again at once.
            let should_continue = signal == libc::SIGTSTP
                || (signal == libc::SIGTTIN || signal == libc::SIGTTOU)
                    && self.stdio.tty().is_some_and(|tty| tty.give_foreground(group));
            self.report.suspended = !(should_continue && process::kill_process_group(group, Signal::CONT).is_ok());
        } else if !status.continued() {
            self.hang_up_after_command();
            self.drain();
            self.report.wait_status = status.as_raw() as u64;
            self.report.exited_at = now();
            self.report.lasted = self.run_began.elapsed().as_millis() as u64;
            self.clients.iter().for_each(Client::kill_probe);
            return self.publish();
        }
        self.clients.iter_mut().for_each(|client| client.needs_report = true);
    }

    fn end(&mut self) {
        if self.report.ended_at == 0 {
            self.drain();
            self.held = false;
            self.report.ended_at = now();
            self.publish();
        }
    }

    fn publish(&mut self) {
        let _ = self.status.write_all_at(&self.report.encode(), 0);
        self.clients.iter_mut().for_each(|client| client.needs_report = true);
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(1, |elapsed| elapsed.as_millis() as u64)
}
