//! What a keeper does about an editor's tab. The keeper leads the session, so it sends the signals of a hang-up itself.

use std::io;
use std::os::fd::RawFd;

use rustix::process::{self, Pid, WaitStatus};

use super::Keeper;
use crate::clients::Client;
use crate::protocol::{Report, Spec};
use crate::sleep::sleep;
use crate::stdio::Stdio;
use crate::tab::Tab;
use crate::tty::hang_up;

#[derive(Default)]
pub(super) struct TabLink {
    tab: Option<Tab>,
    pub is_paused: bool,
    pub is_kept: bool,
}

impl TabLink {
    pub fn open(spec: &Spec, stdio: &Stdio, report: &mut Report) -> io::Result<(Self, Option<Client>)> {
        let Some(tty) = stdio.tty().filter(|_| !spec.tab.is_empty()) else { return Ok(Default::default()) };
        let (tab, stream) = Tab::open(&spec.tab, tty)?;
        let mut client = Client::new(stream).ok_or(io::ErrorKind::NotConnected)?;
        (client.is_tab, report.has_tab) = (true, true);
        Ok((Self { tab: Some(tab), ..Self::default() }, Some(client)))
    }

    pub fn is_behind(&self) -> bool {
        self.tab.as_ref().is_some_and(Tab::has_unsent)
    }

    pub fn awaited(&self) -> Option<RawFd> {
        self.tab.as_ref()?.awaited()
    }

    pub fn blocked(&self, stdio: &Stdio) -> impl Iterator<Item = RawFd> + use<> {
        self.tab.as_ref().zip(stdio.tty()).map(|(tab, tty)| tab.blocked(tty)).into_iter().flatten()
    }

    /// What outlives the command prints only to the log.
    pub fn show(&mut self, output: &[u8], has_command_exited: bool) {
        if let Some(tab) = self.tab.as_mut().filter(|_| !has_command_exited) {
            tab.show(output);
        }
    }
}

impl Keeper {
    pub(super) fn take_keys(&mut self) {
        if let (Some(tab), Some(tty)) = (&mut self.link.tab, self.stdio.tty()) {
            tab.read_keys(self.link.is_paused);
            tab.flush(tty);
        }
    }

    pub(super) fn fit_tab(&mut self) {
        let size = self.link.tab.as_ref().zip(self.stdio.tty()).and_then(|(tab, tty)| tab.fit(tty));
        if let Some(size) = size.filter(|&size| size != self.report.tab_size) {
            (self.report.tab_size, self.report.resized_at) = (size, self.report.log_end);
            self.clients.iter_mut().for_each(|client| client.needs_report = true);
        }
    }

    /// Lets go of a tab that has been closed, or that has all the output of a command that has exited.
    pub(super) fn tend_tab(&mut self) {
        let (Some(tab), Some(tty)) = (&mut self.link.tab, self.stdio.tty()) else { return };
        tab.flush(tty);
        let is_closed = tab.is_closed || !self.clients.iter().any(|client| client.is_tab && !client.closed);
        let is_over = self.report.exited_at != 0 || self.report.ended_at != 0;
        if !is_closed && (!is_over || tab.has_unsent()) {
            return;
        }
        (self.link.tab, self.report.has_tab) = (None, false);
        if !is_over && !self.link.is_kept {
            match Pid::from_raw(self.report.command_pid as i32) {
                // It is a child that has not been reaped, so its pid is still its own.
                Some(command) => hang_up(|signal| process::kill_process(command, signal), self.link.is_paused),
                None => return self.end(),
            }
            tty.type_end_of_input();
        }
        self.publish();
    }

    pub(super) fn finish_tab(&mut self) {
        while self.link.tab.is_some() {
            let tabs_client = self.clients.iter_mut().find(|client| client.is_tab);
            sleep(tabs_client.iter().map(|client| client.fd()), self.link.blocked(&self.stdio));
            drop(tabs_client.map(Client::receive));
            self.tend_tab();
            self.update_clients();
        }
    }

    pub(super) fn hang_up_after_command(&self) {
        if let Some(tty) = self.stdio.tty().filter(|_| !self.spec.tab.is_empty() && !self.link.is_kept) {
            tty.hang_up_foreground(self.link.is_paused);
        }
    }

    /// A job that outlived its shell and has stopped for want of the terminal would wait for ever.
    pub(super) fn hang_up_if_stranded(&self, orphan: Pid, status: WaitStatus) {
        let wants_terminal = matches!(status.stopping_signal(), Some(libc::SIGTTIN | libc::SIGTTOU | libc::SIGTSTP));
        if wants_terminal
            && !self.spec.tab.is_empty()
            && self.report.exited_at != 0
            && let Ok(group) = process::getpgid(Some(orphan))
        {
            hang_up(|signal| process::kill_process_group(group, signal), self.link.is_paused);
        }
    }
}
