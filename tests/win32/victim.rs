//! A process to be killed: `victim FOLDER ROLE...`. It starts itself with the rest of the roles, and then plays the first.
//!
//! Each makes a file in the folder that is named after its pid and role.

#[cfg(not(windows))]
fn main() {}

#[cfg(windows)]
fn main() {
    use std::process::Command;
    use std::time::Duration;

    let words: Vec<_> = std::env::args().skip(1).collect();
    let (folder, role, rest) = (&words[0], &*words[1], &words[2..]);
    let start = |roles: &[String]| drop(Command::new(std::env::current_exe().unwrap()).arg(folder).args(roles).spawn());
    if role == "killer" {
        let status = Command::new(&rest[0]).args(["kill-tree", &std::process::id().to_string()]).status().unwrap();
        std::process::exit(status.code().unwrap());
    }
    if !rest.is_empty() {
        start(rest);
    }
    roles::prepare(role);
    std::fs::write(format!("{folder}/{}-{role}", std::process::id()), "").unwrap();
    // It gives up after two minutes, so that a failed test leaves nothing behind for long.
    for _ in 0..1200 {
        if roles::was_asked_to_end() {
            return std::fs::write(format!("{folder}/clean"), "").unwrap();
        } else if role == "breeder" && std::fs::read_dir(folder).unwrap().count() < 30 {
            start(&["plain".into()]);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[cfg(windows)]
#[allow(unsafe_code)]
mod roles {
    use std::ptr::{null, null_mut};
    use std::sync::atomic::{AtomicBool, Ordering};

    use windows_sys::Win32::Security::*;
    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
    use windows_sys::Win32::System::Threading::*;
    use windows_sys::Win32::UI::WindowsAndMessaging::*;
    use windows_sys::core::{BOOL, w};

    static INTERRUPTED: AtomicBool = AtomicBool::new(false);

    unsafe extern "system" fn note(_: u32) -> BOOL {
        INTERRUPTED.store(true, Ordering::Relaxed);
        1
    }

    pub fn prepare(role: &str) {
        // SAFETY: each pointer is null where that is allowed, or to a value that outlives the call.
        unsafe {
            SetConsoleCtrlHandler(None, (role == "stubborn").into());
            match role {
                "polite" => assert_ne!(SetConsoleCtrlHandler(Some(note), 1), 0),
                "window" => {
                    let (class, style) = (w!("STATIC"), WS_OVERLAPPEDWINDOW | WS_VISIBLE);
                    assert!(
                        !CreateWindowExW(
                            0,
                            class,
                            class,
                            style,
                            0,
                            0,
                            9,
                            9,
                            null_mut(),
                            null_mut(),
                            null_mut(),
                            null()
                        )
                        .is_null()
                    );
                }
                "protected" => forbid_terminating(),
                _ => {}
            }
        }
    }

    /// Leaves everybody the right to look at this process, and no other.
    unsafe fn forbid_terminating() {
        let (mut list, mut everybody, mut descriptor) = ([0u32; 64], [0u32; 17], SECURITY_DESCRIPTOR::default());
        let (list, everybody, descriptor) =
            (list.as_mut_ptr().cast(), everybody.as_mut_ptr().cast(), (&raw mut descriptor).cast());
        // SAFETY: each buffer has the size that is passed with it.
        unsafe {
            CreateWellKnownSid(WinWorldSid, null_mut(), everybody, &mut 68);
            InitializeAcl(list, 256, ACL_REVISION);
            AddAccessAllowedAce(list, ACL_REVISION, PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE, everybody);
            InitializeSecurityDescriptor(descriptor, 1);
            SetSecurityDescriptorDacl(descriptor, 1, list, 0);
            assert_ne!(SetKernelObjectSecurity(GetCurrentProcess(), DACL_SECURITY_INFORMATION, descriptor), 0);
        }
    }

    pub fn was_asked_to_end() -> bool {
        // SAFETY: it writes one message.
        let is_closed = unsafe { PeekMessageW(&mut MSG::default(), null_mut(), WM_CLOSE, WM_CLOSE, PM_REMOVE) } != 0;
        is_closed || INTERRUPTED.load(Ordering::Relaxed)
    }
}
