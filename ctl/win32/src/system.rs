//! The calls of Win32.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{
    ERROR_INVALID_PARAMETER, FILETIME, HANDLE, HWND, INVALID_HANDLE_VALUE, LPARAM, WAIT_TIMEOUT,
};
use windows_sys::Win32::System::Console::{
    AttachConsole, CTRL_C_EVENT, FreeConsole, GenerateConsoleCtrlEvent, GetConsoleProcessList, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::SystemInformation::GetSystemTimePreciseAsFileTime;
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE,
    QueryFullProcessImageNameW, TerminateProcess, WaitForSingleObject,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    EnumWindows, GetClassNameW, GetWindowThreadProcessId, IsWindowVisible, PostMessageW, WM_CLOSE,
};
use windows_sys::core::BOOL;

/// The pid of the process `System`.
pub const KERNEL: u32 = 4;
/// The exit code of a process that has been terminated.
const TERMINATED: u32 = 1;
const PROCESS_BREAK_ON_TERMINATION: u32 = 29;

#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtQueryInformationProcess(process: HANDLE, class: u32, value: *mut u32, size: u32, written: *mut u32) -> i32;
}

pub struct ProcessRow {
    pub pid: u32,
    pub parent: u32,
    /// It may be empty while the process starts.
    pub name: String,
}

pub struct Process {
    pid: u32,
    handle: OwnedHandle,
    created: u64,
}

fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle has just been opened, and has no other owner.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn succeeded(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn text(units: &[u16]) -> String {
    String::from_utf16_lossy(units.split(|&unit| unit == 0).next().unwrap_or_default())
}

fn ticks(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

/// On the clock of [`Process::created`].
pub fn now() -> u64 {
    let mut time = FILETIME::default();
    // SAFETY: it writes one FILETIME.
    unsafe { GetSystemTimePreciseAsFileTime(&mut time) };
    ticks(time)
}

pub fn snapshot() -> io::Result<Vec<ProcessRow>> {
    let mut entry = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
    let mut entries = Vec::new();
    // SAFETY: the snapshot stays open, and the entry has the size that it states.
    unsafe {
        let snapshot = owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0))?;
        succeeded(Process32FirstW(snapshot.as_raw_handle(), &mut entry))?;
        loop {
            entries.push(ProcessRow {
                pid: entry.th32ProcessID,
                parent: entry.th32ParentProcessID,
                name: text(&entry.szExeFile),
            });
            if Process32NextW(snapshot.as_raw_handle(), &mut entry) == 0 {
                return Ok(entries);
            }
        }
    }
}

/// Whether a process could not be opened because there is none.
pub fn is_gone(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32)
}

pub fn refusal(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::PermissionDenied => "permission denied: it is elevated, protected or another user's".into(),
        _ => format!("it could not be terminated: {error}"),
    }
}

impl Process {
    pub fn open(pid: u32) -> io::Result<Self> {
        // SAFETY: it takes no pointer.
        let handle = owned(unsafe { OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE, 0, pid) })?;
        let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: it writes four FILETIMEs.
        succeeded(unsafe {
            GetProcessTimes(handle.as_raw_handle(), &mut created, &mut exited, &mut kernel, &mut user)
        })?;
        Ok(Self { pid, handle, created: ticks(created) })
    }

    pub fn created(&self) -> u64 {
        self.created
    }

    pub fn is_alive(&self) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.handle.as_raw_handle(), 0) == WAIT_TIMEOUT }
    }

    pub fn path(&self) -> Option<String> {
        let (mut path, mut length) = ([0; 1024], 1024);
        // SAFETY: the buffer has the length that is passed with it.
        let result =
            unsafe { QueryFullProcessImageNameW(self.handle.as_raw_handle(), 0, path.as_mut_ptr(), &mut length) };
        Some(text(&path)).filter(|path| result != 0 && !path.is_empty())
    }

    /// If that cannot be told, it may be.
    pub fn is_in_windows_folder(&self) -> bool {
        let folder = std::env::var("SystemRoot").unwrap_or(r"C:\Windows".into()).to_lowercase() + r"\";
        self.path().is_none_or(|path| path.to_lowercase().starts_with(&folder))
    }

    /// Whether its end would bring Windows down. This is what `IsProcessCritical` asks, which Wine 8 lacks.
    pub fn is_critical(&self) -> bool {
        let (handle, mut flag) = (self.handle.as_raw_handle(), 0);
        // SAFETY: the value has the size that is passed with it.
        let status = unsafe {
            NtQueryInformationProcess(handle, PROCESS_BREAK_ON_TERMINATION, &mut flag, 4, std::ptr::null_mut())
        };
        status == 0 && flag != 0
    }

    /// The handle that is held keeps the pid from meaning another process.
    pub fn terminate(&self) -> io::Result<()> {
        // SAFETY: neither call takes a pointer, and the new handle is open.
        unsafe {
            succeeded(TerminateProcess(owned(OpenProcess(PROCESS_TERMINATE, 0, self.pid))?.as_raw_handle(), TERMINATED))
        }
    }
}

/// Asks the visible windows of these processes to close, and says whether there were any.
pub fn close_windows(pids: &[u32]) -> bool {
    unsafe extern "system" fn collect(window: HWND, windows: LPARAM) -> BOOL {
        // SAFETY: the parameter is the vector below, which outlives the enumeration.
        unsafe { (*(windows as *mut Vec<HWND>)).push(window) };
        1
    }
    let mut windows = Vec::<HWND>::new();
    // SAFETY: `collect` gets the pointer that it expects.
    unsafe { EnumWindows(Some(collect), &raw mut windows as LPARAM) };
    let close = |&window: &HWND| {
        let (mut pid, mut class) = (0, [0; 64]);
        // SAFETY: each buffer has the size that is passed with it, and a window that has gone just fails.
        unsafe {
            GetWindowThreadProcessId(window, &mut pid);
            GetClassNameW(window, class.as_mut_ptr(), class.len() as i32);
            // A console's window claims to be its first client's, but closing it ends all of them.
            let is_own = pids.contains(&pid) && !text(&class).contains("Console");
            is_own && IsWindowVisible(window) != 0 && PostMessageW(window, WM_CLOSE, 0, 0) != 0
        }
    };
    windows.iter().filter(|window| close(window)).count() > 0
}

/// Presses Ctrl-C once on each console of these processes, unless it would reach a stranger. The caller must have no console.
pub fn interrupt_console(pids: &[u32]) -> bool {
    let (mut visited, mut was_pressed) = (HashSet::new(), false);
    for &pid in pids {
        let mut clients = [0; 1024];
        // SAFETY: the list has the length that is passed with it, and no other call takes a pointer.
        unsafe {
            if visited.contains(&pid) || AttachConsole(pid) == 0 {
                continue;
            }
            SetConsoleCtrlHandler(None, 1);
            let count = GetConsoleProcessList(clients.as_mut_ptr(), clients.len() as u32) as usize;
            let clients = clients.get(..count).unwrap_or_default();
            visited.extend(clients.iter().copied());
            if count > 0
                && clients.len() == count
                && clients.iter().all(|client| pids.contains(client) || *client == std::process::id())
            {
                was_pressed |= GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) != 0;
            }
            FreeConsole();
        }
    }
    was_pressed
}
